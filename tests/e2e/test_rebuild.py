"""The cluster's objects are lost, and its disks are kept. It has a cluster of its own."""

import json
import os
import time

import pytest
import yaml

from dev.cluster import LocalCluster
from dev.shell import REPOSITORY, run
from tests.support.kube import Kube, condition
from tests.support.plugin import Plugin
from tests.support.waiting import consistently, eventually
from tests.support.world import API_VERSION

pytestmark = [
    pytest.mark.own_cluster,
    pytest.mark.skipif(not os.environ.get("E2E_LOCAL_CLUSTER"), reason="not on the local cluster"),
]

INSTALL = REPOSITORY / "manifests/install.yaml"
NODES = ("node-1", "node-2")
USERS = [f"u{number}" for number in range(20)]


@pytest.fixture
def cluster(tmp_path):
    cluster = LocalCluster(tmp_path / "cluster")
    yield cluster
    cluster.down()


def boot(cluster):
    cluster.up(nodes=2)
    cluster.load_product()
    return Kube(cluster.kubeconfig)


def install(kube):
    kube.kubectl("apply", "--filename", INSTALL)
    kube.kubectl("wait", "--for=condition=Established", "crd", "--all")


def runtime(user):
    """Each start notes how many it has seen before it, so an empty start would say 0."""
    script = 'cd "$MAO_UPLOAD_DIR/$0"; n=$(ls | wc -l); touch "start-$n"; exec sleep infinity'
    return {
        "apiVersion": API_VERSION,
        "kind": "UserRuntime",
        "metadata": {"name": user, "namespace": "userruntime"},
        "spec": {"user": user, "command": ["sh", "-c", script, user]},
    }


def ready_reasons(kube):
    found = {one["metadata"]["name"]: condition(one, "Ready") for one in kube.list("UserRuntime")}
    return {name: ready and ready["reason"] for name, ready in found.items()}


def starts(cluster):
    """By user and node, from the disks."""
    return {
        (home.name, node): len(list(home.iterdir()))
        for node in NODES
        for home in cluster.data_directory(node).glob("uploads/*")
    }


def test_nobody_starts_empty_after_a_reinstall_a_restore_or_a_rebuild(cluster, tmp_path):
    def everybody_has_started(times):
        eventually(lambda: ready_reasons(kube) == dict.fromkeys(USERS, "Running"), timeout=240)
        eventually(lambda: min(starts(cluster).values()) >= times)
        assert starts(cluster).keys() == homes

    def uninstall():
        kube.kubectl("delete", "--filename", INSTALL)
        assert not kube.request("GET", "/api/v1/pods")["items"]

    kube = boot(cluster)
    install(kube)
    kube.apply(*map(runtime, USERS))
    eventually(lambda: len(starts(cluster)) == len(USERS), timeout=240)
    homes = set(starts(cluster))
    assert {node for _, node in homes} == set(NODES)
    everybody_has_started(1)
    backup = kube.kubectl("get", "ur,rp,uh,dn", "--all-namespaces", "--output=json").stdout

    # Delete and apply install.yaml, and restore the full backup, runtimes first.
    uninstall()
    install(kube)
    restored = json.loads(backup)["items"]
    for body in restored:
        del body["metadata"]["resourceVersion"], body["metadata"]["uid"]
    kube.kubectl(
        "apply", "--server-side", "--force-conflicts", "-f-", stdin=yaml.safe_dump_all(restored)
    )
    everybody_has_started(2)

    # A new cluster on the same disks, with only what Git holds. One node joins a minute late.
    for node in NODES:
        cluster.stop_node(node)
        run("cp", "--archive", cluster.data_directory(node), tmp_path / node)
    cluster.down()
    kube = boot(cluster)
    cluster.stop_node("node-2")
    kube.delete("Node", "node-2")
    for node in NODES:
        run("cp", "--archive", f"{tmp_path / node}/.", cluster.data_directory(node))
    install(kube)
    kube.apply(*map(runtime, USERS))
    joins_at = time.monotonic() + 60
    waiting = {user: "Running" if n == "node-1" else "WaitingForDataNodes" for user, n in homes}
    eventually(lambda: ready_reasons(kube) == waiting, timeout=240)
    late = next(user for user, node in homes if node == "node-2")
    assert "node-2 had a disk" in condition(kube.get("UserRuntime", late), "Ready")["message"]
    consistently(lambda: starts(cluster).keys() == homes, joins_at - time.monotonic(), interval=2)
    cluster.start_node("node-2")
    everybody_has_started(3)

    # It dies for good, and its report is lost. New users wait until it is retired.
    cluster.stop_node("node-2")
    for kind in ("Node", "DataNode"):
        kube.delete(kind, "node-2")
    kube.apply(runtime("new"))
    eventually(lambda: ready_reasons(kube)["new"] == "WaitingForDataNodes", timeout=120)
    assert late in Plugin(cluster.kubeconfig).json("retire", "node-2")["stranded"]
    eventually(lambda: ready_reasons(kube)["new"] == "Running")
    assert starts(cluster).keys() == homes | {("new", "node-1")}
