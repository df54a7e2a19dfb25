"""The Pod that a runtime should have, the Pod that it has, and how they differ. Pure."""
