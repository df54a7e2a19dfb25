"""What a node can do only with containerd 2, or another runtime as recent."""

import pytest

from tests.support.world import template


def node_with(feature, kube, disks):
    node = disks.nodes[0]
    handlers = kube.get("Node", node)["status"].get("runtimeHandlers", ())
    if not any(not handler["name"] and handler["features"][feature] for handler in handlers):
        pytest.skip(f"the node's container runtime has no {feature}")
    return node


def test_a_filesystem_mounted_beneath_a_share_is_read_only_too(world, kube, disks, cluster):
    node, inner = node_with("recursiveReadOnlyMounts", kube, disks), f"{world.root}/share/models"
    script = f"mkdir -p {inner}; mount -t tmpfs -o mode=1777 tmpfs {inner}; echo seen >{inner}/f"
    cluster.run_on_node(node, ["sh", "-ec", script])
    try:
        world.profile(node=node)
        name, _ = world.start()
        assert world.exec(name, f"cat {inner}/f").stdout == "seen\n"
        assert "Read-only file system" in world.exec(name, f"touch {inner}/g", check=False).stderr
    finally:
        cluster.run_on_node(node, ["umount", "-l", inner])


@pytest.mark.parametrize("uid", [1000, 0])
def test_in_a_user_namespace_files_keep_their_owner_on_the_node(world, kube, disks, uid):
    node, file = node_with("userNamespaces", kube, disks), f"{world.uploads()}/f"
    pod = {"hostUsers": False, "securityContext": {"runAsUser": uid, "runAsGroup": uid}}
    world.profile(node=node, template=template(pod))
    name, pod_uid = world.start()
    inside, on_node, _ = world.exec(name, "cat /proc/self/uid_map").stdout.split()
    assert inside == "0" != on_node
    assert world.exec(name, f"echo mine >{file}; stat -c %u {file}").stdout == f"{uid}\n"
    assert disks.run(node, f"stat -c %u:%g {file}") == f"{uid}:{uid}"
    share = world.exec(name, f"touch {world.root}/share/f", check=False)
    assert "Read-only file system" in share.stderr

    # The next pod gets another range of uids.
    world.annotate(name, "restart-at", "1")
    world.ready(name, other_than=pod_uid)
    assert world.exec(name, f"echo still >>{file}; cat {file}").stdout == "mine\nstill\n"
