"""An admin's edit takes nobody down: real pulls from a real registry, and real crashes."""

import asyncio
from itertools import pairwise

import pytest

from tests.support.backend import accepted_profile
from tests.support.registry import Registry
from tests.support.waiting import eventually
from tests.support.world import IMAGE, template
from userruntime import Client


@pytest.fixture
def registry(world, cluster, disks):
    return Registry(world, cluster, disks.nodes[0])


def beating(world, **container):
    """Its pods write the node's uptime, ten times a second."""
    script = f"while :; do cat /proc/uptime >> {world.root}/uploads/{{user}}/beats; sleep 0.1; done"
    return template(**{"command": ["sh", "-c", script], **container})


def longest_gap(world, name):
    lines = world.exec(name, f"cat {world.root}/uploads/{name}/beats").stdout.splitlines()
    return max(b - a for a, b in pairwise(float(line.split()[0]) for line in lines))


def pulls(world):
    return world.kube.list("Pod", labelSelector=f"userruntime.dev/pulls-for={world.id}")


def has_working_template(world):
    return "workingTemplate" in world.kube.get("RuntimeProfile", world.id)["status"]


def test_the_old_pod_runs_on_through_a_slow_pull(world, disks, registry, record_property):
    image = registry.push("slow", pull_seconds=30)
    world.profile(node=disks.nodes[0], template=beating(world))
    name, uid = world.start()
    world.edit_profile(template=beating(world, image=image))
    eventually(lambda: "pull the new image" in world.reason(name, "ProfileChanged", "UpToDate"))
    world.keeps_pod(name, uid, seconds=25)
    new = world.ready(name, other_than=uid, timeout=120)
    (pulled,) = world.kube.list("Event", fieldSelector=f"involvedObject.uid={new},reason=Pulled")
    assert f'"{image}" already present' in pulled["message"]
    world.rollout("Complete")
    eventually(lambda: not pulls(world))
    record_property("seconds down", longest_gap(world, name))


@pytest.mark.disruptive
async def test_a_mistyped_tag_leaves_twenty_running_and_twenty_waking_users_usable(
    world, disks, registry
):
    accepted_profile(
        world,
        node=disks.nodes[0],
        lifecycle={"startOnFirstUse": True},
        rollout={"maxUnavailable": 1},
    )
    names = [world.runtime(str(number)) for number in range(40)]
    async with Client(kubeconfig=world.kube.kubeconfig) as client:

        async def use(users):
            runtimes = await asyncio.gather(*map(client.ensure, users))
            results = await asyncio.gather(*(runtime.exec(["true"]) for runtime in runtimes))
            assert set(results) == {(0, b"", b"")}
            return [runtime.pod_uid for runtime in runtimes]

        running = await use(names[:20])
        eventually(lambda: has_working_template(world))
        world.edit_profile(template=template(image=f"{registry.host}/runtime:tpyo"))
        await use(names[20:30])  # before the operator can know that the tag is wrong
        assert "not found" in world.rollout("Halted")
        assert (await use(names))[:20] == running
    for name in names:
        world.reason(name, "TemplateFailed", "UpToDate")
    assert [world.events(name) for name in (*names[:20], *names[30:])] == [[]] * 30


SIDECAR = {"name": "proxy", "image": IMAGE, "restartPolicy": "Always"}
SIDECAR |= {"command": ["sh", "-c", "echo no config; exit 3"]}
SIDECAR |= {"startupProbe": {"exec": {"command": ["false"]}, "periodSeconds": 1}}
BAD_EDITS = {
    "boom": {"image": "busybox:alt", "command": ["sh", "-c", "echo boom; exit 1"]},
    "no config": {"pod": {"initContainers": [SIDECAR]}},
    '"typo" not found': {"envFrom": [{"secretRef": {"name": "typo"}}]},
    "FailedMount": {
        "pod": {"volumes": [{"name": "keys", "secret": {"secretName": "typo"}}]},
        "volumeMounts": [{"name": "keys", "mountPath": "/keys"}],
    },
    "Insufficient memory": {"resources": {"requests": {"memory": "100Ti"}}},
}


@pytest.mark.parametrize("cause", BAD_EDITS)
def test_a_pod_that_fails_on_an_edit_goes_back_and_the_rollout_halts(world, cause, record_property):
    world.profile(template=beating(world), rollout={"maxUnavailable": 1, "minReadySeconds": 10})
    uids = dict(world.start(label) for label in "ab")
    eventually(lambda: has_working_template(world))
    world.edit_profile(template=beating(world, **BAD_EDITS[cause]))
    eventually(lambda: "last template that worked" in world.rollout("Halted"))
    (first,) = (name for name, uid in uids.items() if world.ready(name) != uid)
    assert cause in world.reason(first, "TemplateFailed", "UpToDate")
    assert len(world.events(first)) == 2  # one pod that failed, and the one that went back
    record_property("seconds down", longest_gap(world, first))


def test_with_nothing_to_go_back_to_a_crashing_sidecar_is_named(world):
    world.profile(template=template({"initContainers": [SIDECAR]}))
    message = world.reason(world.runtime(), "CrashLoop")
    assert message == "sidecar proxy keeps exiting with code 3\nno config"


def test_a_sandbox_that_cannot_be_made_is_named(world):
    handler = {"metadata": {"name": world.id}, "handler": "not-installed"}
    world.create({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", **handler})
    world.profile(template=template({"runtimeClassName": world.id}))
    message = world.reason(world.runtime(), "SetupFailed")
    assert "FailedCreatePodSandBox" in message
    assert "not-installed" in message
