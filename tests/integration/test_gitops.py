"""What a GitOps tool sees: no diff, no child to prune, and health that is true."""

import signal

import pytest
import yaml

from tests.support.health import GITOPS, argo_health, health
from tests.support.kubelet import MISSING_IMAGE
from tests.support.waiting import consistently, eventually
from tests.support.world import API_VERSION, in_seconds, template

TRACKING = {
    "labels": {"app.kubernetes.io/instance": "platform", "kustomize.toolkit.fluxcd.io/name": "a"},
    "annotations": {"argocd.argoproj.io/tracking-id": "platform:userruntime.dev/UserRuntime:a/b"},
}
APPLY_STYLES = {"client-side": (), "server-side": ("--server-side", "--field-manager=gitops")}


def runtime_health(world, name):
    return health(world.kube.get("UserRuntime", name))


def profile_health(world):
    return health(world.kube.get("RuntimeProfile", world.id))


@pytest.mark.parametrize("style", APPLY_STYLES.values(), ids=APPLY_STYLES)
def test_applying_again_changes_nothing_through_a_rollout_and_an_idle_stop(
    world, kubelet, style, tmp_path, request
):
    kube, name, repository = world.kube, world.user(), tmp_path / "platform.yaml"
    spec = {"mounts": world.mounts(), "template": template(), "rollout": {"minReadySeconds": 0}}
    own = {
        "user": name,
        "profileName": world.id,
        "env": [{"name": "EMPTY"}, {"name": "A", "value": "1"}],
        "resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}},
    }
    documents = [
        {
            "kind": "UserRuntime",
            "metadata": {"name": name, "namespace": "userruntime", **TRACKING},
            "spec": own,
        },
        {"kind": "RuntimeProfile", "metadata": {"name": world.id, **TRACKING}, "spec": spec},
    ]
    request.addfinalizer(lambda: kube.kubectl("delete", "--filename", repository))

    def diff():
        return kube.kubectl("diff", *style, "--filename", repository, check=False)

    def commit(**changes):
        spec.update(changes)
        repository.write_text(
            yaml.safe_dump_all({"apiVersion": API_VERSION, **one} for one in documents)
        )
        assert diff().returncode == 1
        kube.kubectl("apply", *style, "--filename", repository)

    def assert_in_sync():
        # kubectl reads and dry-runs in two requests, so let status come to rest before this.
        result = diff()
        assert (result.returncode, result.stdout) == (0, "")

    def settled(state):
        eventually(lambda: kube.get("RuntimeProfile", world.id)["status"][state] == 1)

    commit()
    first = world.ready(name)
    settled("updated")
    assert_in_sync()
    metadata = world.pod(name)["metadata"]
    for field, marks in TRACKING.items():
        assert not marks.keys() & metadata[field].keys(), "the tool would prune the pod"
    version = kube.get("UserRuntime", name)["metadata"]["resourceVersion"]
    kube.kubectl("apply", *style, "--filename", repository)
    assert kube.get("UserRuntime", name)["metadata"]["resourceVersion"] == version

    kubelet.frozen.add(name)
    commit(mounts=world.mounts(world.own_mount("notes")))
    world.rollout("Progressing")
    settled("updating")
    assert_in_sync()
    kubelet.frozen.clear()
    kubelet.end(world.pod(name))
    world.ready(name, other_than=first)
    world.rollout("Complete")
    settled("updated")
    assert_in_sync()

    world.annotate(name, "last-active", in_seconds(0))  # as a backend does
    commit(lifecycle={"idleTimeout": "1s"})
    world.reason(name, "Idle")
    settled("stopped")
    assert_in_sync()
    kube.kubectl("apply", *style, "--filename", repository)
    consistently(lambda: world.status(name)["phase"] == "Idle", seconds=0.5)
    assert (runtime_health(world, name), profile_health(world)) == ("Healthy", "Healthy")


def test_a_label_that_is_removed_from_git_goes(world):
    def apply(kind, name, spec, **metadata):
        body = {"apiVersion": API_VERSION, "kind": kind, "spec": spec}
        document = yaml.safe_dump({**body, "metadata": {"name": name, **metadata}})
        world.kube.kubectl("apply", "--server-side", "-n", "userruntime", "-f-", stdin=document)

    name = world.user()
    objects = [
        ("RuntimeProfile", world.id, {"template": template()}),
        ("UserRuntime", name, {"user": name, "profileName": world.id}),
    ]
    for one in objects:
        apply(*one, **TRACKING)
    world.ready(name)
    world.rollout("Complete")
    for kind, name, spec in objects:
        apply(kind, name, spec)
        assert not world.kube.get(kind, name)["metadata"].keys() & TRACKING.keys()
        world.kube.delete(kind, name)


def test_a_runtime_may_come_before_its_profile(world, kubelet):
    name = world.runtime()
    world.reason(name, "ProfileNotFound")
    assert runtime_health(world, name) == "Progressing"
    kubelet.frozen.add(name)
    world.profile()
    world.reason(name, "Starting")
    assert runtime_health(world, name) == "Progressing"
    kubelet.frozen.clear()
    world.kube.patch("Pod", name, {"metadata": {"labels": {"thawed": "yes"}}})
    world.ready(name)
    assert runtime_health(world, name) == "Healthy"


def test_health_waits_for_the_current_generation(world, operator):
    world.profile()
    name, _ = world.start()
    world.rollout("Complete")
    assert (runtime_health(world, name), profile_health(world)) == ("Healthy", "Healthy")
    operator.signal(signal.SIGSTOP)
    try:
        unseen = [
            world.edit(name, image=MISSING_IMAGE),
            world.edit_profile(reservedNames=["nobody"]),
            world.kube.get("UserRuntime", world.runtime("new")),
        ]
    finally:
        operator.signal(signal.SIGCONT)
    assert [health(body) for body in unseen] == ["Progressing"] * 3

    world.reason(name, "ImagePullFailed")
    assert runtime_health(world, name) == "Degraded"
    assert f"{MISSING_IMAGE}: not found" in argo_health(world.kube.get("UserRuntime", name))[1]
    world.edit(name, suspend=True)
    world.reason(name, "Suspended")
    assert runtime_health(world, name) == "Healthy"


def test_only_a_moving_rollout_holds_a_sync_up_and_a_halted_one_fails_it(world, kubelet):
    world.profile(rollout={"paused": True})
    name, _ = world.start()
    world.edit_profile(template=template(image="busybox:alt"))
    world.rollout("Paused")
    world.reason(name, "ProfileChanged", "UpToDate")
    assert (runtime_health(world, name), profile_health(world)) == ("Healthy", "Healthy")
    assert argo_health(world.kube.get("UserRuntime", name))[1].startswith("ProfileChanged")

    world.annotate(name, "busy-until", in_seconds(600))
    eventually(lambda: world.status(name).get("busyUntil"))
    world.edit_profile(rollout={"paused": False})
    world.rollout("Held")
    assert (runtime_health(world, name), profile_health(world)) == ("Healthy", "Healthy")

    kubelet.frozen.add(name)
    world.annotate(name, "busy-until", None)
    world.rollout("Progressing")
    eventually(lambda: "deletionTimestamp" in world.pod(name)["metadata"])
    assert (runtime_health(world, name), profile_health(world)) == ("Progressing", "Progressing")

    kubelet.frozen.clear()
    kubelet.end(world.pod(name))
    world.rollout("Complete")
    world.edit_profile(template=template(image=MISSING_IMAGE))
    world.rollout("Halted")
    assert profile_health(world) == "Degraded"


def test_an_invalid_profile_is_degraded(world):
    world.profile(mounts=[{"name": "etc", "hostPath": "/etc", "readOnly": True}])
    world.rollout("InvalidProfile")
    assert profile_health(world) == "Degraded"


def test_the_example_repository_becomes_healthy(world, request):
    kustomization = ("--kustomize", GITOPS / "platform")
    request.addfinalizer(lambda: world.kube.kubectl("delete", *kustomization))
    world.kube.kubectl("apply", "--server-side", *kustomization)

    def healths():
        applied = yaml.safe_load(world.kube.kubectl("get", "--output=json", *kustomization).stdout)
        return [health(body) for body in applied["items"]]

    eventually(lambda: healths() == ["Healthy"] * 3)
