"""The operator, the agent, a disk or a whole node goes away."""

import subprocess

import pytest

from tests.support.audit import Audit
from tests.support.backend import accepted_profile
from tests.support.kube import condition
from tests.support.system import stopped, wait_for_our_pods
from tests.support.waiting import consistently, eventually

pytestmark = pytest.mark.disruptive


def test_a_runtime_deleted_while_we_are_down_goes_and_our_return_writes_nothing(
    world, disks, cluster
):
    node = disks.nodes[0]
    world.profile(node=node)
    (deleted, _), (kept, uid) = world.start("7"), world.start("8")
    world.exec(deleted, f"echo kept > {world.uploads('7')}/f")
    with stopped(world.kube, "operator", "agent"):
        world.kube.delete("UserRuntime", deleted)
        eventually(lambda: world.pod(deleted) is None)
        world.exec(kept, f"touch {world.uploads('8')}/f")
        audit = Audit(cluster.audit_log)
    assert disks.run(node, f"cat {world.uploads('7')}/f") == "kept"
    eventually(lambda: world.kube.get("RuntimeProfile", world.id)["status"]["runtimes"] == 1)
    world.keeps_pod(kept, uid)
    assert audit.writes(containing=kept) == []


def test_no_agent_means_no_start_and_a_late_one_starts_the_pod_afresh(world):
    accepted_profile(world)
    # An agent that stops before it has searched the profile's paths holds up every new user.
    eventually(
        lambda: not condition(world.kube.get("RuntimeProfile", world.id), "DataNodesReported")
    )
    with stopped(world.kube, "agent"):
        name = world.runtime()
        assert "check that one runs on" in world.reason(name, "WaitingForNodeAgent")
        consistently(lambda: world.pod(name)["status"]["phase"] == "Pending", seconds=6)
        uid = world.pod_uid(name)
    world.replaced_once(name, uid, "ClearedLate")


def test_a_dead_node_keeps_its_pod_and_an_unmounted_disk_starts_nothing(world, local_cluster):
    node, disk = "node-2", local_cluster.directory / "node-2/opt/other-data"
    world.root = f"/opt/other-data/{world.id}"
    world.profile(node=node)
    name, uid = world.start()
    world.exec(name, f"echo kept > {world.uploads()}/f")

    local_cluster.stop_node(node)
    try:
        disk.rename(disk.with_name("unmounted"))
        assert world.reason(name, "NodeUnavailable", timeout=90) == "node node-2 is not ready"
        world.keeps_pod(name, uid, seconds=5)
    finally:
        local_cluster.start_node(node)
    try:
        assert "not mounted" in world.reason(name, "DataMissing", timeout=120)
        assert list(disk.iterdir()) == []
    finally:
        for entry in disk.with_name("unmounted").iterdir():
            entry.rename(disk / entry.name)
    world.ready(name, other_than=uid, timeout=120)
    assert world.exec(name, f"cat {world.uploads()}/f").stdout == "kept\n"
    assert (
        "PodEnded",
        f"Replacing the pod: node {node} was rebooted, or lost its containers",
    ) in world.events(name)
    wait_for_our_pods(world.kube)


def test_a_full_disk_does_not_stop_a_user_and_a_hung_one_stops_nobody_else(world, cluster):
    def on_node(script):
        cluster.run_on_node("node-1", ["sh", "-ec", script])

    world.profile(node="node-1")
    full, hung = f"{world.root}/uploads", f"{world.root}/frozen"
    on_node(f"mkdir -p {full} {hung}; mount -t tmpfs -o size=1m,nr_inodes=16 tmpfs {full}")
    name, uid = world.start()
    script = f"cd {world.uploads()}; yes > big || :; for n in $(seq 20); do touch $n; done"
    assert "No space left" in world.exec(name, script, check=False).stderr

    # A FUSE mount whose server never answers: every call beneath it blocks.
    mount = f"mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other hung {hung}"
    script = f"exec 3<>/dev/fuse; {mount}; echo mounted; read -r _ || :"
    command = cluster.node_command("node-1", ["sh", "-ec", script])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"mounted\n"
        world.profile(f"{world.id}-hung", node="node-1", mounts=[world.own_mount("frozen")])
        stuck = world.runtime("stuck", profileName=f"{world.id}-hung")
        assert "does not answer" in world.reason(stuck, "DirectoryNotWritable")

        world.annotate(name, "restart-at", "1")
        world.ready(name, other_than=uid)
        world.exec(name, f"cd {world.uploads()}; rm *; echo room > f")
    on_node(f"umount -l {hung} {full}")
