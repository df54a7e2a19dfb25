"""What the operator and the node agent run on: informers, caches, the work queue and its loop."""
