"""What the plugin asks of a node agent, by running `userruntime-agent-rpc` in its pod."""
