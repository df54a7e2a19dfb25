"""ensure and hold against the real operator, with only the backend's roles."""

import asyncio
import socket
from contextlib import aclosing

import pytest
import yaml

from tests.support.backend import (
    accepted_profile,
    backend_kubeconfig,
    delete_runtimes,
    workspace_rules,
)
from tests.support.kubelet import MISSING_IMAGE, NODE
from tests.support.waiting import eventually
from tests.support.world import in_seconds, template
from userruntime import BlockingClient, Client, errors, runtime_name
from userruntime.api.names import BUSY_UNTIL, LAST_ACTIVE
from userruntime.kube.api import Api, ApiError
from userruntime.kube.follow import follow
from userruntime.kube.resources import RUNTIMES


@pytest.fixture(scope="module")
def kubeconfig(kube, tmp_path_factory):
    return backend_kubeconfig(kube, tmp_path_factory.mktemp("backend"))


@pytest.fixture
async def client(world, kubeconfig):
    async with Client(kubeconfig=kubeconfig) as client:
        yield client
    delete_runtimes(world)


def annotation(world, name, key):
    return world.kube.get("UserRuntime", name)["metadata"].get("annotations", {}).get(key)


def count_requests(client):
    sent = []
    client.api.before_request = lambda: sent.append(1)
    return sent


async def test_ensure_creates_once_and_then_costs_one_request(world, client):
    accepted_profile(world, workspaces=workspace_rules(world))
    user = world.user()
    arguments = {"profile": world.id, "workspaces": [f"a/private-{user}"]}
    first = await asyncio.gather(*(client.ensure(user, **arguments) for _ in range(8)))
    assert {(one.name, one.pod_uid) for one in first} == {
        (f"user-{user}", world.pod_uid(f"user-{user}"))
    }

    sent = count_requests(client)
    again = await client.ensure(user, **arguments)
    assert (len(sent), again.pod_uid) == (1, first[0].pod_uid)


async def test_many_ensures_at_once_share_a_request(world, client):
    accepted_profile(world)
    first = await client.ensure(world.user(), profile=world.id)
    sent = count_requests(client)
    runtimes = await asyncio.gather(*(client.ensure(world.user()) for _ in range(200)))
    assert (len(sent), {runtime.pod_uid for runtime in runtimes}) == (1, {first.pod_uid})


async def test_a_handle_that_is_in_use_learns_of_a_suspension(world, client):
    accepted_profile(world)
    runtime = await client.ensure(world.user(), profile=world.id)

    async def keep_holding():
        while True:
            async with runtime.hold():
                await asyncio.sleep(0.05)

    async def suspend_and_go_on():
        async with runtime.hold():
            world.edit(runtime.name, suspend=True)
            await asyncio.wait_for(keep_holding(), 8)  # before any renewal could show it

    with pytest.raises((errors.RuntimeSuspended, errors.HoldLost), match=r"[sS]uspended"):
        await suspend_and_go_on()


async def test_callers_who_add_workspaces_at_once_get_one_pod_with_all(world, client, kubeconfig):
    accepted_profile(world, workspaces=workspace_rules(world))
    user = world.user()
    await client.ensure(user, profile=world.id)
    wanted = [f"chat-{number}/private-{user}" for number in range(6)]

    async def add(workspace):
        async with Client(kubeconfig=kubeconfig) as own:
            return await own.ensure(user, workspaces=[workspace])

    name = (await asyncio.gather(*map(add, wanted)))[0].name
    final = await client.ensure(user)
    mounted = {mount.host_path for mount in await final.mounts() if mount.is_workspace}
    assert mounted == {f"{world.root}/projects/{path}" for path in wanted}
    assert final.pod_uid == world.pod_uid(name)


async def test_a_refused_wish_leaves_the_runtime_as_it_was(world, client):
    accepted_profile(world, workspaces=workspace_rules(world))
    user = world.user()
    runtime = await client.ensure(user, profile=world.id)
    with pytest.raises(errors.RuntimeFailed, match=r"InvalidMounts: .*a/private-8 is not allowed"):
        await client.ensure(user, workspaces=["a/private-8"])
    with pytest.raises(errors.RuntimeFailed, match="ProfileNotFound"):
        await client.ensure(user, profile="typo")
    with pytest.raises(errors.RuntimeFailed, match="ProfileNotFound"):
        await client.ensure(world.user("8"), profile="typo")
    assert world.kube.get("UserRuntime", runtime.name)["metadata"]["generation"] == 1
    assert world.kube.get("UserRuntime", runtime_name(world.user("8"))) is None


async def test_a_final_reason_fails_at_once_but_not_the_next_generation(world, client):
    accepted_profile(world, template=template(image=MISSING_IMAGE))
    accepted_profile(world, name=f"{world.id}-good")
    with pytest.raises(errors.RuntimeFailed, match="missing:1: not found") as failure:
        await client.ensure(world.user(), profile=world.id)
    assert failure.value.reason == "ImagePullFailed"
    assert await client.ensure(world.user(), profile=f"{world.id}-good")


async def test_a_time_out_says_how_far_the_runtime_came(world, client, kubelet):
    accepted_profile(world)
    kubelet.frozen.add(runtime_name(world.user()))
    name = await client.prewarm(world.user(), profile=world.id)
    world.reason(name, "Starting")
    with pytest.raises(errors.TimedOut, match="not ready after 2 s: Starting"):
        await client.runtime(name, timeout=2)


async def test_a_suspended_runtime_stays_so(world, client):
    accepted_profile(world)
    runtime = await client.ensure(world.user(), profile=world.id)
    world.edit(runtime.name, suspend=True)
    for call in (client.ensure, client.prewarm):
        with pytest.raises(errors.RuntimeSuspended):
            await call(world.user())
    with pytest.raises(errors.RuntimeSuspended):
        await runtime.exec(["true"])
    world.reason(runtime.name, "Suspended")


async def test_a_runtime_under_another_name_is_used(world, client):
    accepted_profile(world)
    name, uid = world.start()
    world.start("with-agent", user=name, agent="a")
    runtime = await client.ensure(name)
    assert (runtime.name, runtime.pod_uid) == (name, uid)
    sent = count_requests(client)
    await client.ensure(name)
    assert len(sent) == 1
    assert (await client.ensure(name, "a")).name == world.user("with-agent")

    world.kube.delete("UserRuntime", name)
    assert (await client.ensure(name, profile=world.id)).name == f"user-{name}"
    with pytest.raises(errors.RuntimeNotFound):
        await client.runtime(name)


@pytest.mark.parametrize("other", [{"user": "somebody"}, {"agent": "a"}])
async def test_another_users_runtime_with_our_name_is_not_touched(world, client, other):
    name = runtime_name(world.user())
    spec = {"user": world.user(), "profileName": world.id, **other}
    kind = {"apiVersion": "userruntime.dev/v1alpha1", "kind": "UserRuntime"}
    world.create({**kind, "metadata": {"name": name}, "spec": spec})
    with pytest.raises(errors.RuntimeFailed, match=r"NameConflict: .* belongs to user"):
        await client.ensure(world.user())
    assert annotation(world, name, LAST_ACTIVE) is None


async def test_an_old_handle_never_reaches_the_next_pod(world, client):
    accepted_profile(world)
    old = await client.ensure(world.user(), profile=world.id)
    world.annotate(old.name, "restart-at", "now")
    new = await client.ensure(world.user())
    assert old.pod_uid != new.pod_uid == world.pod_uid(old.name)
    with pytest.raises(errors.PodGone):
        await old.exec(["true"])
    world.annotate(old.name, "restart-at", "again")  # nor does it hold that pod
    world.ready(old.name, other_than=new.pod_uid, timeout=20)


def test_a_blocking_hold_outlasts_the_idle_timeout_and_ensure_wakes(world, kubeconfig):
    accepted_profile(world)
    name = world.runtime()
    with BlockingClient(kubeconfig=kubeconfig, hold_seconds=4) as client:
        runtime = client.ensure(name)
        with runtime.hold():
            world.edit_profile(lifecycle={"idleTimeout": "1s"})
            world.keeps_pod(name, runtime.pod_uid, seconds=7)
        world.reason(name, "Idle")
        world.edit_profile(lifecycle=None)
        assert runtime.pod_uid != client.ensure(name).pod_uid == world.pod_uid(name)


async def test_a_held_runtime_is_usable_while_a_restart_waits(world, client):
    accepted_profile(world)
    name, uid = world.start(annotations={BUSY_UNTIL: in_seconds(600)})
    world.annotate(name, "restart-at", "now")
    assert (await client.runtime(name)).pod_uid == uid


async def test_a_watch_that_cannot_resume_reads_again_and_ends_with_the_object(world, client):
    name = world.runtime()
    body = world.kube.get("UserRuntime", name)
    body["metadata"]["resourceVersion"] = "1"
    world.edit(name, suspend=True)
    async with asyncio.timeout(60), aclosing(follow(client.api, RUNTIMES, body)) as states:
        async for state in states:
            if state["spec"]["suspend"]:
                world.kube.delete("UserRuntime", name)
    eventually(lambda: world.kube.get("UserRuntime", name) is None)


async def test_a_quiet_object_is_watched_although_its_version_has_expired(world, client):
    name, asked = world.runtime(suspend=True), []
    world.reason(name, "Suspended")
    quiet = world.kube.get("UserRuntime", name)
    world.home(world.user("other"), NODE)  # the cluster's version gets ahead of any runtime's

    async def expire(request, send):
        asked.append("watch" if "watch" in request.url.query else "get")
        if request.url.query.get("resourceVersion") == quiet["metadata"]["resourceVersion"]:
            raise ApiError(410, "too old resource version")
        response = await send(request)
        if asked[-1] == "watch":
            world.kube.delete("UserRuntime", name)
        return response

    async with Api(client.api.credentials, middlewares=[expire]) as api, asyncio.timeout(60):
        seen = [body async for body in follow(api, RUNTIMES, quiet)]
    assert asked == ["watch", "get", "watch"], "the second watch sees the deletion"
    assert seen == [quiet, quiet], "as given, and as read again"


async def test_cluster_errors_name_their_cause(kubeconfig, tmp_path):
    async with Client("second", kubeconfig) as client:
        with pytest.raises(errors.ClusterError, match="cannot patch resource") as refused:
            await client.ensure("7")
    assert refused.value.code == 403

    with pytest.raises(errors.ClusterError, match="cannot load the cluster's credentials"):
        await Client(kubeconfig=tmp_path / "missing").__aenter__()

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        document = yaml.safe_load(kubeconfig.read_text())
        document["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        (tmp_path / "deaf").write_text(yaml.safe_dump(document))
        async with Client(kubeconfig=tmp_path / "deaf") as client:
            with pytest.raises(errors.ClusterError, match="cannot reach the API server"):
                await client.ensure("7")
