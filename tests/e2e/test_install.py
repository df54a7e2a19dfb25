"""Each way to install ends in a running container. The other tests use helm's defaults."""

import pytest

from dev.shell import REPOSITORY
from tests.support.chart import Release
from tests.support.kube import NAMESPACE, SYSTEM_NAMESPACE, Kube
from tests.support.waiting import eventually
from tests.support.world import API_VERSION

pytestmark = pytest.mark.own_cluster

MANIFESTS = REPOSITORY / "manifests"
SOURCES = {
    "install.yaml": ("--filename", MANIFESTS / "install.yaml"),
    "kustomize": ("--server-side", "--kustomize", MANIFESTS),
}


@pytest.fixture
def empty(cluster, tmp_path):
    empty = type(cluster)(tmp_path / "cluster")
    try:
        empty.up(nodes=1)
        empty.load_product()
        yield empty
    finally:
        empty.down()


def start(kube, user, namespace):
    metadata = {"name": f"user-{user}", "namespace": namespace}
    body = {"apiVersion": API_VERSION, "kind": "UserRuntime", "metadata": metadata}
    kube.kubectl("wait", "--for=condition=Established", "crd", "--all")
    kube.create({**body, "spec": {"user": user}})
    kube.kubectl(
        "wait", "-n", namespace, f"ur/user-{user}", "--for=condition=Ready", "--timeout=3m"
    )


def shell(kube, namespace, script):
    return kube.kubectl("exec", "-n", namespace, "user-7", "--", "sh", "-c", script, check=False)


def assert_works(cluster, namespace, root):
    kube = Kube(cluster.kubeconfig)
    start(kube, "7", namespace)
    shell(kube, namespace, 'echo mine >"$MAO_UPLOAD_DIR/7/note"')
    assert cluster.run_on_node(1, ["cat", f"{root}/uploads/7/note"]) == "mine\n"
    assert "Read-only file system" in shell(kube, namespace, f"touch '{root}/share/a'").stderr


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_kubectl_apply(empty, source):
    kube = Kube(empty.kubeconfig)
    kube.kubectl("apply", *source)
    assert_works(empty, NAMESPACE, "/opt/mao-data")
    for workload in ("deploy/userruntime-operator", "ds/userruntime-agent"):
        kube.kubectl("rollout", "status", "-n", SYSTEM_NAMESPACE, workload)
    difference = kube.kubectl("diff", *source, check=False)
    assert (difference.returncode, difference.stdout) == (0, "")


def test_helm_with_other_roots_and_namespaces_then_an_upgrade_and_an_uninstall(empty):
    kube, release = Kube(empty.kubeconfig), Release(empty.kubeconfig, "platform")
    values = {"dataRoots": ["/opt/my files/"], "runtimeNamespaces": ["team-a", "team-b"]}
    release.install(**values)
    assert_works(empty, "team-b", "/opt/my files")

    def identities(namespace):
        return {
            (pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["containerID"])
            for pod in kube.list("Pod", namespace)
            if "deletionTimestamp" not in pod["metadata"]
        }

    runtime, programs = identities("team-b"), identities("platform")
    values["dataRoots"].append("/opt/more")
    # The new agent begins a walk of over half an hour, for which no start may wait.
    shell(kube, "team-b", 'cd "$MAO_UPLOAD_DIR/7" && touch $(seq 2000)')
    release.install("--wait", **values, agent={"usage": {"filesPerSecond": 1}})
    start(kube, "8", "team-a")
    (agent,) = kube.list(
        "Pod",
        "platform",
        labelSelector="app.kubernetes.io/component=agent",
        fieldSelector="spec.nodeName=node-1",
    )
    path = kube.path("Pod", f"{agent['metadata']['name']}:8080", "platform")
    metrics = kube.kubectl("get", f"--raw={path}/proxy/metrics").stdout
    assert "userruntime_disk_free_bytes" in metrics
    assert "userruntime_user_bytes" not in metrics
    assert not programs & identities("platform")
    assert identities("team-b") == runtime

    release.uninstall("--wait", "--cascade=foreground")
    eventually(lambda: kube.list("Pod", "platform") == [])
    assert identities("team-b") == runtime
    assert shell(kube, "team-b", 'cat "$MAO_UPLOAD_DIR/7/note"').stdout == "mine\n"
    assert kube.get("UserRuntime", "user-7", "team-b")
    assert len(kube.list("UserHome")) == 2
