"""The real controllers, loop and executor, against a cluster in memory and a virtual clock."""
