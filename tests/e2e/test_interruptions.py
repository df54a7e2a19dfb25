"""Work under a drain, a stop and a replacement, and a user's place on a full node."""

import asyncio
import re

import pytest

from tests.e2e.calls import until
from tests.support.backend import accepted_profile, backend_kubeconfig
from tests.support.kube import NAMESPACE
from tests.support.system import wait_for_our_pods
from tests.support.waiting import consistently, eventually
from tests.support.world import IMAGE, template
from userruntime import Client, errors


@pytest.fixture
async def client(kube, tmp_path):
    async with Client(kubeconfig=backend_kubeconfig(kube, tmp_path)) as client:
        yield client


KILL_MAIN = """kill $(ps -o pid,args | awk '$3 == "infinity" {print $1}')"""
ENDINGS = {
    "Suspended": lambda world, name: world.edit(name, suspend=True),
    "SpecChanged": lambda world, name: world.edit(name, env=[{"name": "A"}]),
    "PodDeleted": lambda world, name: world.kube.delete("Pod", name),
    "PodEnded": lambda world, name: world.exec(name, KILL_MAIN, check=False),
    "Deleted": lambda world, name: world.kube.delete("UserRuntime", name),
}


@pytest.mark.parametrize("reason", ENDINGS)
async def test_a_call_that_is_cut_short_raises_and_names_the_cause(world, client, reason):
    accepted_profile(world)
    runtime = await client.runtime(world.runtime())
    script = "echo begun; touch /tmp/$0; sleep 600"

    async def endless():
        yield b"x" * 100_000
        await asyncio.Future()

    async def in_a_terminal():
        async with runtime.stream(["sh", "-c", script, "terminal"], tty=True) as command:
            await command.wait()

    calls = asyncio.gather(
        client.exec(runtime.user, ["sh", "-c", script, "shell"]),
        runtime.exec(["sh", "-c", script, "plain"], kill=False),
        in_a_terminal(),
        runtime.write_file(f"{world.uploads()}/big", endless()),
        return_exceptions=True,
    )

    async def all_have_begun():
        staged = await runtime.list_dir(world.uploads())
        assert all(re.fullmatch(r"\.userruntime-[0-9a-f]{32}", one.name) for one in staged)  # swept
        return staged and len(await runtime.glob("/tmp/*")) == 3

    await until(all_have_begun)
    await asyncio.to_thread(ENDINGS[reason], world, runtime.name)
    outcomes = await asyncio.wait_for(calls, 60)
    assert [type(outcome) for outcome in outcomes] == [errors.Interrupted] * 4, outcomes
    assert {outcome.reason for outcome in outcomes} == {reason}
    assert outcomes[0].stdout == b"begun\n"


async def test_a_command_that_is_killed_in_a_healthy_pod_is_a_result(world, client):
    accepted_profile(world)
    runtime = await client.runtime(world.runtime())
    for script in ("kill -9 $$", "kill -9 0", "exit 137"):
        assert (await runtime.exec(["sh", "-c", script])).exit_code == 137


async def test_short_calls_cost_no_write_to_the_pod(world, client):
    accepted_profile(world)
    runtime = await client.runtime(world.runtime())
    versions = set()
    for _ in range(20):
        await runtime.exec(["true"])
        versions.add(world.pod(runtime.name)["metadata"]["resourceVersion"])
        await asyncio.sleep(0.1)
    assert len(versions) < 5  # on a busy machine one may take long enough to count


@pytest.mark.disruptive
async def test_a_drain_waits_for_a_job_until_the_deadline_and_not_for_the_idle(
    world, client, disks
):
    node = disks.nodes[1]
    accepted_profile(world, node=node, rollout={"busyDeadline": "15s"})
    short, endless, idle = [await client.runtime(world.runtime(n)) for n in ("a", "b", "c")]
    await idle.exec(["true"])
    jobs = asyncio.gather(
        short.exec(["sh", "-c", "until [ -e /tmp/go ]; do sleep 0.1; done; echo done"]),
        endless.exec(["sleep", "600"]),
        return_exceptions=True,
    )

    async def both_are_guarded():
        selector = f"userruntime.dev/held,userruntime.dev/profile={world.id}"
        return len(world.kube.list("Pod", labelSelector=selector)) == 2

    await until(both_are_guarded)
    arguments = ("drain", node, f"--pod-selector=userruntime.dev/profile={world.id}")
    try:
        drain = asyncio.create_task(asyncio.to_thread(world.kube.kubectl, *arguments))
        await asyncio.to_thread(world.reason, idle.name, "Unschedulable")
        await short.write_file("/tmp/go", "")
        finished, cut_short = await jobs
        assert "disruption budget" in (await drain).stderr
    finally:
        world.kube.kubectl("uncordon", node)
    assert finished == (0, b"done\n", b"")
    assert isinstance(cut_short, errors.Interrupted)
    assert "Eviction" in cut_short.message


@pytest.mark.disruptive  # the waiting pod would give way to every other test's replacement too
@pytest.mark.parametrize("pinned", [True, False])
def test_a_replaced_runtime_keeps_its_place_on_a_full_node(world, disks, pinned):
    node, seat = disks.nodes[0], f"example.org/{world.id}"

    def offer(seats):
        amounts = {"capacity": {seat: seats}, "allocatable": {seat: seats}}
        world.kube.patch("Node", node, {"status": amounts}, sub="status")

    def seated(image):
        return template(image=image, resources={"limits": {seat: 1}})

    offer("2")
    try:
        where = {"node": node} if pinned else {}
        world.profile(template=seated("busybox:stable"), rollout={"maxUnavailable": 1}, **where)
        uids = dict(world.start(label) for label in "ab")
        waiting = world.runtime("waiting")
        assert "Insufficient" in world.reason(waiting, "Unschedulable")
        world.edit_profile(template=seated("busybox:alt"))
        for name, uid in uids.items():
            world.ready(name, other_than=uid)
        world.rollout("Complete")
        eventually(lambda: world.pod(waiting))
        consistently(lambda: "nodeName" not in world.pod(waiting)["spec"], seconds=1)
        world.edit(min(uids), suspend=True)
        world.ready(waiting)
    finally:
        offer(None)


@pytest.mark.disruptive
@pytest.mark.slow
async def test_on_shared_storage_no_pod_follows_one_that_was_cut_off(world, client, local_cluster):
    prefers = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-2"]}]}
    rules = {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": prefers}]
    }
    pod = {"affinity": {"nodeAffinity": rules}, "terminationGracePeriodSeconds": 1}
    mounts = [world.own_mount("uploads")]
    accepted_profile(world, storage="Shared", mounts=mounts, template=template(pod))
    runtime = await client.runtime(world.runtime())
    assert runtime.node == "node-2"
    async with runtime.stream(["sleep", "600"]) as command:
        local_cluster.set_cable("node-2", connected=False)
        try:
            await asyncio.to_thread(world.reason, runtime.name, "NodeUnavailable", timeout=90)
            world.kube.delete("Pod", runtime.name, gracePeriodSeconds=0)
            with pytest.raises(errors.Interrupted, match="PodDeleted"):
                await asyncio.wait_for(command.wait(), 20)  # its connection is only silent
            assert "node-2" in world.reason(runtime.name, "WaitingForPreviousPod")
            consistently(lambda: world.pod(runtime.name) is None, seconds=8)
        finally:
            local_cluster.set_cable("node-2", connected=True)
            local_cluster.wait_until_ready()
    eventually(lambda: world.pod(runtime.name), timeout=90)
    wait_for_our_pods(world.kube)


def test_a_pod_that_loses_its_sandbox_half_way_through_its_start_is_made_again(world, cluster):
    """As in a reboot. The missing Secret keeps the pod at that point."""
    first = {"name": "first", "image": IMAGE, "command": ["true"]}
    pod = template({"initContainers": [first]}, envFrom=[{"secretRef": {"name": world.id}}])
    world.profile(template=pod)
    name = world.runtime()
    world.reason(name, "ContainerNotStarted")
    uid, node = world.pod_uid(name), world.pod(name)["spec"]["nodeName"]
    ctr = ["ctr", "--namespace=k8s.io"]
    its_own = f'labels."io.kubernetes.pod.uid"=={uid},labels."io.cri-containerd.kind"==sandbox'
    sandbox = cluster.run_on_node(node, [*ctr, "containers", "list", "--quiet", its_own]).strip()
    cluster.run_on_node(node, [*ctr, "tasks", "kill", "--signal=KILL", sandbox])
    replacement = eventually(lambda: world.status(name).get("replacement"))
    assert "lost its containers" in replacement["message"]

    metadata = {"name": world.id, "namespace": NAMESPACE}
    world.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    world.ready(name, other_than=uid)
