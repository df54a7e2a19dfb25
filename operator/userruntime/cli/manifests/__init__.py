"""The commands that check manifests: `validate` and `plan`."""
