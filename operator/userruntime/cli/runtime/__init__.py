"""The commands about one user or one runtime."""
