"""The commands about a profile's rollout."""
