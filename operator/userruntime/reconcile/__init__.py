"""What to do about one runtime, as pure functions. Start reading at `decide`."""
