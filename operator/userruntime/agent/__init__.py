"""The node agent: prepares and verifies a pod's directories before the kubelet may start it."""
