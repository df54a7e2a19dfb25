"""Lets the test's own process use a node's disk, as a backend on that node does."""

import os

from tests.support.world import template

# Such a backend is root, or has the pods' uid.
POD_UID = os.getuid() or 1000


def template_for_our_uid():
    return template({"securityContext": {"runAsUser": POD_UID}})


def host_roots(cluster, world, node):
    """A client's `host_roots`. The world's uploads root becomes ours."""
    script = f"mkdir -p {world.root}/uploads; chown {os.getuid()} {world.root}/uploads"
    cluster.run_on_node(node, ["sh", "-ec", script])
    return {"/opt/mao-data": cluster.data_directory(node)}
