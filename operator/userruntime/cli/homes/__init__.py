"""The commands about where users' directories are."""
