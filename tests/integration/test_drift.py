"""Each kind of drift gives one replacement. Everything else gives none, and no write."""

import time

import pytest

from tests.support.waiting import eventually
from tests.support.world import template

POD_EDITS = {
    "mount fingerprint missing": {"annotations": {"userruntime.dev/mount-fingerprint": None}},
    "mount fingerprint wrong": {"annotations": {"userruntime.dev/mount-fingerprint": "v1:0"}},
    "runtime fingerprint missing": {"annotations": {"userruntime.dev/runtime-fingerprint": None}},
    "profile fingerprint missing": {"annotations": {"userruntime.dev/profile-fingerprint": None}},
    "brief unreadable": {"annotations": {"userruntime.dev/brief": "{"}},
    "label missing": {"labels": {"app.kubernetes.io/managed-by": None}},
}


@pytest.mark.parametrize("metadata", POD_EDITS.values(), ids=POD_EDITS)
def test_a_tampered_pod_is_replaced_once(world, metadata):
    world.profile()
    name, uid = world.start()
    world.kube.patch("Pod", name, {"metadata": metadata})
    world.replaced_once(name, uid, "PodTampered")


def test_an_image_edited_on_the_pod_is_replaced_once(world):
    world.profile()
    name, uid = world.start()
    world.kube.kubectl("set", "image", "-n", "userruntime", f"pod/{name}", "runtime=busybox:alt")
    assert "image was edited" in world.replaced_once(name, uid, "PodTampered")
    assert world.pod(name)["spec"]["containers"][0]["image"] == "busybox:stable"


def test_volumes_that_differ_behind_a_forged_fingerprint_are_replaced_once(world):
    world.profile(rollout={"paused": True})
    name, uid = world.start()
    world.edit_profile(mounts=world.mounts(world.own_mount("notes")))
    world.reason(name, "ProfileChanged", "UpToDate")
    twin, _ = world.start("twin", user=world.user())
    current = world.status(twin)["mountFingerprint"]
    forged = {"annotations": {"userruntime.dev/mount-fingerprint": current}}
    world.kube.patch("Pod", name, {"metadata": forged})
    world.replaced_once(name, uid, "PodTampered")


@pytest.mark.parametrize(
    "spec",
    [
        {"image": "busybox:alt"},
        {"env": [{"name": "A", "value": "1"}]},
        {"resources": {"limits": {"memory": "64Mi"}}},
        {"hostAliases": [{"ip": "127.0.0.2", "hostnames": ["backend"]}]},
    ],
    ids=lambda spec: next(iter(spec)),
)
def test_a_spec_edit_is_replaced_once(world, spec):
    world.profile()
    name, uid = world.start()
    world.edit(name, **spec)
    world.replaced_once(name, uid, "SpecChanged")


def test_a_new_workspace_is_named_in_the_event(world):
    world.profile(workspaces={"root": f"{world.root}/chats", "allow": [{"path": "*/p-{user}"}]})
    name, uid = world.start()
    world.edit(name, workspaces=[f"a/p-{name}"])
    message = world.replaced_once(name, uid, "SpecChanged")
    assert message.endswith(f"workspace {world.root}/chats/a/p-{name} added")


def test_a_template_edit_is_replaced_once(world):
    world.profile()
    name, uid = world.start()
    world.edit_profile(template=template(image="busybox:alt"))
    world.replaced_once(name, uid, "ProfileChanged")


def test_a_restart_request_is_replaced_once_and_echoed(world):
    world.profile()
    name, uid = world.start()
    world.annotate(name, "restart-at", "now, please")
    world.replaced_once(name, uid, "RestartRequested")
    assert world.status(name)["restartAt"] == "now, please"


def test_on_shared_storage_a_pod_with_no_node_is_replaced_at_once(world):
    world.profile(storage="Shared")
    name = world.runtime()
    uid = eventually(lambda: world.pod(name))["metadata"]["uid"]
    world.edit(name, env=[{"name": "A", "value": "new"}])
    within_fence = 45  # a pod that may still run is waited for a minute
    eventually(lambda: (pod := world.pod(name)) and pod["metadata"]["uid"] != uid, within_fence)


def test_a_deleted_pod_comes_back(world):
    world.profile()
    name, uid = world.start()
    world.kube.delete("Pod", name, gracePeriodSeconds=0)
    world.replaced_once(name, uid, "PodDeleted")


def test_reordered_mounts_and_stray_slashes_change_nothing(world, audit):
    world.profile()
    name, uid = world.start()
    writes = audit()
    uploads, share = world.mounts()
    uploads["hostPath"] += "/"
    share["hostPath"] = share["hostPath"].replace("/share", "//share")
    world.edit_profile(mounts=[share, uploads])
    world.rollout("Complete")
    world.keeps_pod(name, uid)
    assert writes.writes(containing=name) == []
    # The profile has a new generation, and its own status has to say that it has seen it.
    assert set(writes.writes(containing=world.id)) == {"patch runtimeprofiles/status"}


def test_a_profile_edit_that_the_runtime_overrides_changes_nothing(world):
    world.profile()
    name, uid = world.start(image="busybox:alt")
    world.edit_profile(template=template(image="busybox:newer"))
    world.rollout("Complete")
    world.keeps_pod(name, uid)


def test_a_restart_of_the_operator_writes_nothing(world, operator, audit):
    world.profile()
    name, uid = world.start()
    world.reason(world.runtime("off", suspend=True), "Suspended")
    world.reason(world.runtime("lost", profileName="nowhere"), "ProfileNotFound")
    time.sleep(3)  # the profile's counts follow a moment later
    writes = audit()
    operator.stop()
    operator.start()
    world.keeps_pod(name, uid, seconds=4)
    assert writes.writes() == []


def test_a_start_takes_at_most_four_writes_and_one_for_the_home(world, audit):
    world.profile()
    world.rollout("Complete")
    writes = audit()
    name, uid = world.start()
    world.keeps_pod(name, uid)
    ours = writes.writes(containing=name)
    assert ours.count("create pods") == ours.count("create userhomes") == 1
    assert len(ours) <= 5, ours
