"""Replacement with real containers: one writer, real causes, and rollouts that stop."""

import itertools

import pytest

from tests.support.waiting import consistently, eventually
from tests.support.world import in_seconds, template


def slow_writer(world):
    """Logs its pod's UID ten times a second, and goes on for three seconds after SIGTERM."""
    write = f"echo $POD >> {world.root}/uploads/{{user}}/log; sleep 0.1"
    script = f"trap 'for i in $(seq 30); do {write}; done; exit' TERM; while :; do {write}; done"
    uid = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}
    return template(command=["sh", "-c", script], env=[uid])


@pytest.mark.parametrize("how", ["drift", "force-delete"])
def test_the_new_container_starts_only_after_the_old_one_has_ended(world, how):
    world.profile(template=slow_writer(world))
    name, old = world.start()
    if how == "drift":
        world.annotate(name, "restart-at", "1")
    else:
        world.kube.delete("Pod", name, gracePeriodSeconds=0)
    new = world.ready(name, other_than=old)
    log = world.exec(name, f"sleep 1; cat {world.uploads()}/log").stdout.split()
    assert [uid for uid, _ in itertools.groupby(log)] == [old, new]


def test_an_image_edited_on_the_pod_and_a_missing_annotation_are_each_replaced_once(world):
    world.profile()
    (edited, edited_uid), (stripped, stripped_uid) = world.start("a"), world.start("b")
    world.kube.kubectl("set", "image", "-n", "userruntime", f"pod/{edited}", "runtime=busybox:alt")
    world.kube.kubectl(
        "annotate", "-n", "userruntime", "pod", stripped, "userruntime.dev/mount-fingerprint-"
    )
    world.replaced_once(edited, edited_uid, "PodTampered")
    world.replaced_once(stripped, stripped_uid, "PodTampered")


def test_a_drained_pod_comes_back_with_the_cause(world):
    world.profile()
    name, uid = world.start()
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    world.kube.request("POST", world.kube.path("Pod", name) + "/eviction", eviction)
    assert "Eviction" in world.replaced_once(name, uid, "PodDeleted")


def test_a_held_runtime_keeps_its_pod_until_the_hold_ends_unless_access_goes(world):
    world.profile(mounts=world.mounts(world.own_mount("notes")))
    name, uid = world.start(annotations={"userruntime.dev/busy-until": in_seconds(3600)})
    world.edit_profile(template=template(image="busybox:alt"))
    eventually(lambda: "waits for its hold" in world.reason(name, "ProfileChanged", "UpToDate"))
    world.rollout("Held")
    world.keeps_pod(name, uid)
    world.annotate(name, "busy-until", in_seconds(1))
    world.replaced_once(name, uid, "ProfileChanged")

    uid = world.ready(name)
    world.annotate(name, "busy-until", in_seconds(3600))
    world.edit_profile(mounts=world.mounts())
    world.ready(name, other_than=uid)
    assert world.events(name)[1:] == [("AccessRevoked", "Replacing the pod: mount notes removed")]


def test_an_idle_runtime_stops_and_wakes_with_its_files(world):
    world.profile(lifecycle={"idleTimeout": "2s"})
    name, uid = world.start(annotations={"userruntime.dev/busy-until": in_seconds(3600)})
    world.exec(name, f"echo kept > {world.uploads()}/f")
    world.keeps_pod(name, uid, seconds=3)
    world.annotate(name, "busy-until", None)
    world.reason(name, "Idle")
    assert world.pod(name) is None
    world.edit_profile(lifecycle=None)
    world.annotate(name, "last-active", in_seconds(0))
    world.ready(name)
    assert world.exec(name, f"cat {world.uploads()}/f").stdout == "kept\n"
    assert world.events(name) == []


def test_a_first_image_that_cannot_be_pulled_is_named(world):
    # With this policy the kubelet asks no registry, so the test sends nothing anywhere.
    world.profile(template=template(image="missing:1", imagePullPolicy="Never"))
    assert "missing:1" in world.reason(world.runtime(), "ImagePullFailed")


def test_a_bad_edit_with_no_way_back_stops_at_the_budget_and_a_revert_heals(world):
    command = ["sh", "-c", '[ "$KEY" ] && exec sleep infinity; sleep 1; echo my last words; exit 3']
    good = template(command=command, env=[{"name": "KEY", "value": "never restored"}])
    world.profile(template=good, rollout={"maxUnavailable": 1, "minReadySeconds": 10})
    first, *others = names = [world.runtime(label) for label in "abc"]
    uids = [world.ready(name) for name in names]
    world.edit_profile(template=template(command=command))
    assert first in world.rollout("Halted")
    assert "exited with code 3" in world.reason(first, "CrashLoop")
    assert world.status(first)["lastExit"]["message"] == "my last words"
    consistently(lambda: [world.pod_uid(name) for name in others] == uids[1:], seconds=4)

    world.edit_profile(template=good, rollout={"minReadySeconds": 0})
    world.ready(first)
    world.rollout("Complete")
    assert [world.pod_uid(name) for name in others] == uids[1:]


def test_the_schedulers_words_are_shown_and_mending_the_node_heals(world, disks):
    world.profile(template=template({"nodeSelector": {world.id: "yes"}}))
    name = world.runtime()
    assert "didn't match Pod's node affinity/selector" in world.reason(name, "Unschedulable")
    world.kube.patch("Node", disks.nodes[0], {"metadata": {"labels": {world.id: "yes"}}})
    world.ready(name)
    world.kube.patch("Node", disks.nodes[0], {"metadata": {"labels": {world.id: None}}})


def test_a_missing_secret_is_named_and_creating_it_heals(world):
    world.profile(template=template(envFrom=[{"secretRef": {"name": "token-{user}"}}]))
    name = world.runtime()
    assert f'secret "token-{name}" not found' in world.reason(name, "ContainerNotStarted")
    metadata = {"name": f"token-{name}", "namespace": "userruntime"}
    world.create({"kind": "Secret", "metadata": metadata, "stringData": {"TOKEN": "t"}})
    world.ready(name)
    assert world.exec(name, "echo $TOKEN").stdout == "t\n"
