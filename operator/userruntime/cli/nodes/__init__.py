"""The commands that reach the nodes' disks, through the node agents."""
