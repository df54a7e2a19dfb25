"""The local cluster keeps its own promises. These tests start a second one and break it."""

import json
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from dev.cluster import LocalCluster
from dev.cluster.layout import CLUSTER_DOMAIN
from dev.shell import Failure, wait_for

pytestmark = [
    pytest.mark.own_cluster,
    pytest.mark.skipif(not os.environ.get("E2E_LOCAL_CLUSTER"), reason="not on the local cluster"),
]


def machine_settings():
    names = ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward")
    return {name: Path("/proc/sys", name).read_text() for name in names}


@pytest.fixture(scope="module")
def own_cluster(tmp_path_factory):
    before = machine_settings()
    # Longer than a unix socket's path may be.
    cluster = LocalCluster(tmp_path_factory.mktemp("cluster") / ("long name " * 12).strip())
    try:
        cluster.up(nodes=2)
        yield cluster
    finally:
        cluster.down()
    assert machine_settings() == before


def create(cluster, manifest):
    path = cluster.directory / "manifest.json"
    path.write_text(json.dumps(manifest))
    cluster.kubectl("create", "--filename", path)


def start_pod(cluster, node, **container):
    name = f"pod-{uuid.uuid4().hex[:6]}"
    defaults = {"name": "main", "image": "busybox:stable", "command": ["sleep", "3600"]}
    spec = {"nodeName": node, "containers": [defaults | container]}
    metadata = {"name": name, "labels": {"pod": name}}
    create(cluster, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    cluster.kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=60s")
    return name


def error_of(call, *arguments):
    try:
        call(*arguments)
    except Failure as failure:
        return str(failure)
    return ""


def processes_of(cluster):
    root = cluster.layout.read_state().cgroup.directories[0]
    return [pid for file in root.rglob("cgroup.procs") for pid in file.read_text().split()]


def test_up_leaves_a_running_cluster_alone(own_cluster):
    supervisor = own_cluster.supervisor_pid()
    own_cluster.up()
    assert own_cluster.supervisor_pid() == supervisor


def test_each_node_has_its_own_disks(own_cluster):
    own_cluster.run_on_node(1, ["sh", "-c", "echo one >/opt/mao-data/file; echo two >/opt/file"])
    assert (own_cluster.directory / "node-1/data/file").read_text() == "one\n"
    assert (own_cluster.directory / "node-1/opt/file").read_text() == "two\n"
    assert own_cluster.run_on_node(2, ["ls", "/opt/mao-data"]) == ""


def test_the_hub_has_no_route_out(own_cluster):
    hub = own_cluster.layout.read_state().cgroup.child("control-plane").pids()[0]
    routes = Path(f"/proc/{hub}/net/route").read_text().splitlines()[1:]
    assert {route.split()[0] for route in routes} == {"hub"}
    assert "00000000" not in [route.split()[1] for route in routes]


def test_a_kubelet_may_change_only_its_own_node(own_cluster):
    as_node = f"--kubeconfig={own_cluster.directory}/node-1/config/kubelet.kubeconfig"
    server = json.loads(own_cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    patch = (as_node, f"--server={server}", "patch", "node", '--patch={"spec":{}}')
    own_cluster.kubectl(*patch, "node-1")
    with pytest.raises(Failure, match="node-1"):
        own_cluster.kubectl(*patch, "node-2")


def test_a_kubelet_refuses_strangers(own_cluster):
    kubectl = own_cluster.layout.bin / "kubectl"
    request = [kubectl, "--kubeconfig=/dev/null", "--server=https://10.245.0.2:10250"]
    request += ["--insecure-skip-tls-verify", "--token=none", "get", "--raw=/pods"]
    hub = own_cluster.layout.read_state().cgroup.child("control-plane").pids()[0]
    result = subprocess.run(["nsenter", f"--target={hub}", "--net", *request], capture_output=True)
    assert b"logged in" in result.stderr


def test_exec_streams_through_the_forwarder(own_cluster):
    pod = start_pod(own_cluster, "node-1", image="mirror.example/library/busybox:stable")
    size = 32 << 20
    output = own_cluster.kubectl("exec", pod, "--", "head", "-c", str(size), "/dev/zero")
    assert len(output) == size


def test_dns_knows_the_clusters_services_and_nothing_else(own_cluster):
    pod = start_pod(own_cluster, "node-2")
    look_up = ("exec", pod, "--", "sh", "-c", 'nslookup -type=a "$0" || true')
    assert "10.96.0.1\n" in own_cluster.kubectl(
        *look_up, f"kubernetes.default.svc.{CLUSTER_DOMAIN}"
    )
    for unknown in (f"nothing.default.svc.{CLUSTER_DOMAIN}", "example.org"):
        assert "NXDOMAIN" in own_cluster.kubectl(*look_up, unknown)


def test_pods_outlive_a_killed_kubelet_and_api_server(own_cluster):
    pod = start_pod(own_cluster, "node-1", image="busybox:alt")
    own_cluster.kubectl("exec", pod, "--", "touch", "/tmp/before")
    own_cluster.kill("kubelet", "node-1")
    own_cluster.compact_etcd()
    own_cluster.kill("apiserver")
    own_cluster.wait_until_ready()
    look = ("exec", pod, "--", "ls", "/tmp")
    wait_for("the kubelet", lambda: not error_of(own_cluster.kubectl, *look))
    assert own_cluster.kubectl(*look) == "before\n"


def test_a_reboot_keeps_the_disks_and_empties_run(own_cluster):
    own_cluster.run_on_node(2, ["touch", "/run/mark", "/var/lib/mark", "/opt/mao-data/mark"])
    own_cluster.stop_node(2)
    with pytest.raises(Failure, match="node-2 is not running"):
        own_cluster.run_on_node(2, ["true"])
    own_cluster.start_node(2)
    found = own_cluster.run_on_node(2, ["sh", "-c", "ls /*/mark /*/*/mark 2>/dev/null; true"])
    assert found.split() == ["/opt/mao-data/mark", "/var/lib/mark"]
    pod = start_pod(own_cluster, "node-2")
    assert own_cluster.kubectl("exec", pod, "--", "hostname") == f"{pod}\n"


def test_nothing_is_left_after_the_supervisor_is_killed(own_cluster):
    cgroup = own_cluster.layout.read_state().cgroup
    assert processes_of(own_cluster)
    os.kill(own_cluster.supervisor_pid(), signal.SIGKILL)
    wait_for("every process to die", lambda: not processes_of(own_cluster))
    assert str(own_cluster.directory.parent) not in Path("/proc/self/mountinfo").read_text()
    own_cluster.down()
    assert not cgroup.exists()
    assert not list(own_cluster.directory.glob("node-*"))
