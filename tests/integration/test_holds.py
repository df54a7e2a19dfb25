"""The client's holds against the real operator, and the real eviction API."""

import asyncio
import time
from contextlib import AsyncExitStack, contextmanager

import pytest

from tests.support.backend import (
    accepted_profile,
    backend_kubeconfig,
    delete_runtimes,
    workspace_rules,
)
from tests.support.kube import NAMESPACE, Refused
from tests.support.kubelet import NODE
from tests.support.operator import Operator
from tests.support.plugin import Plugin
from tests.support.waiting import eventually
from userruntime import BlockingClient, Client, errors

# Far beyond any wait below, so that nothing passes because a hold has lapsed.
FOREVER = 3600


@pytest.fixture(scope="module")
def kubeconfig(kube, tmp_path_factory):
    return backend_kubeconfig(kube, tmp_path_factory.mktemp("backend"))


@pytest.fixture
def client(world, kubeconfig, monkeypatch):
    monkeypatch.setattr("userruntime.client.holds._LINGER_SECONDS", FOREVER)
    with BlockingClient(kubeconfig=kubeconfig, hold_seconds=FOREVER) as client:
        yield client
    delete_runtimes(world)


@pytest.fixture
def runtime(world, client):
    accepted_profile(world, workspaces=workspace_rules(world))
    return client.ensure(world.user(), profile=world.id)


def holds(world, name):
    annotations = world.kube.get("UserRuntime", name)["metadata"]["annotations"]
    return {key: value for key, value in annotations.items() if key.startswith("hold.")}


def can_be_evicted(world, name, **options):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    try:
        world.kube.request("POST", f"{world.kube.path('Pod', name)}/eviction", body, **options)
    except Refused as refused:
        if refused.code != 429:
            raise
        return False
    return True


def test_a_restart_waits_for_the_block_and_not_for_what_lingers_after_it(world, runtime):
    with runtime.hold():
        world.annotate(runtime.name, "restart-at", "1")
        world.reason(runtime.name, "RestartRequested", "UpToDate")
        world.keeps_pod(runtime.name, runtime.pod_uid, seconds=1)
    world.ready(runtime.name, other_than=runtime.pod_uid, timeout=20)
    eventually(lambda: not holds(world, runtime.name))


def test_closing_the_client_ends_its_holds(world, runtime, kubeconfig):
    with BlockingClient(kubeconfig=kubeconfig) as own, own.ensure(runtime.user).hold():
        assert holds(world, runtime.name)
    assert not holds(world, runtime.name)


async def test_a_block_that_outlives_its_client_ends_quietly(world, runtime, kubeconfig):
    async with AsyncExitStack() as stack, Client(kubeconfig=kubeconfig) as own:
        await stack.enter_async_context((await own.ensure(runtime.user)).hold())
    assert not holds(world, runtime.name)


def test_restart_now_does_not_wait_and_the_holder_is_told(world, runtime):
    def hold_through_a_restart():
        with runtime.hold() as holding:
            assert holding.lost is None
            Plugin(world.kube.kubeconfig)("restart", runtime.name, "--now", "--wait")
            assert holding.until_lost().reason == holding.lost.reason == "RestartRequested"

    with pytest.raises(errors.HoldLost, match="RestartRequested: a restart was requested"):
        hold_through_a_restart()


@pytest.mark.parametrize("skew", [-45, 3600])
def test_the_callers_clock_does_not_matter(world, runtime, monkeypatch, skew):
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + skew)
    with runtime.hold():
        world.annotate(runtime.name, "restart-at", "1")
        world.keeps_pod(runtime.name, runtime.pod_uid)
    world.ready(runtime.name, other_than=runtime.pod_uid, timeout=20)


def test_an_eviction_waits_for_a_hold_and_for_nothing_else(world, runtime):
    assert can_be_evicted(world, runtime.name, dryRun="All")
    with runtime.hold():
        eventually(lambda: not can_be_evicted(world, runtime.name, dryRun="All"))
    eventually(lambda: can_be_evicted(world, runtime.name), timeout=20)
    world.replaced_once(runtime.name, runtime.pod_uid, "PodDeleted")


@pytest.mark.parametrize("change", ["workspaces", "profile"])
async def test_ensure_waits_for_held_work_and_says_so(world, runtime, kubeconfig, change):
    accepted_profile(world, name=f"{world.id}-other")
    wish = {"workspaces": [f"a/private-{runtime.user}"], "profile": f"{world.id}-other"}
    wish, said = {change: wish[change]}, []
    async with Client(kubeconfig=kubeconfig) as other:
        with runtime.hold():
            with pytest.raises(errors.TimedOut, match="waits for held work"):
                await other.ensure(runtime.user, timeout=1, **wish)
            with pytest.raises(errors.TimedOut, match="is as it was"):
                await other.prewarm(runtime.user, **wish)
            assert world.kube.get("UserRuntime", runtime.name)["metadata"]["generation"] == 1
            waiting = asyncio.create_task(
                other.ensure(runtime.user, on_progress=said.append, **wish)
            )
            await asyncio.sleep(0.5)
        assert (await asyncio.wait_for(waiting, 20)).pod_uid != runtime.pod_uid
    assert "waits for held work" in said[0]


def test_ensure_now_does_not_wait(world, client, runtime):
    def hold_through_a_change():
        with runtime.hold():
            client.ensure(runtime.user, workspaces=[f"a/private-{runtime.user}"], now=True)

    with pytest.raises(errors.HoldLost, match="SpecChanged"):
        hold_through_a_change()


def test_a_dead_holders_annotation_is_cleared_away_by_the_next(world, runtime):
    dead = f'{{"podUID": "{runtime.pod_uid}", "seconds": 1, "renewal": 1}}'
    annotations = {"hold.userruntime.dev/dead": dead, "hold.userruntime.dev/odd": "{"}
    world.kube.patch("UserRuntime", runtime.name, {"metadata": {"annotations": annotations}})
    eventually(lambda: world.status(runtime.name).get("lapsedHolds") == ["dead/1"])
    with runtime.hold():
        pass
    world.annotate(runtime.name, "restart-at", "1")
    eventually(lambda: "hold.userruntime.dev/dead" not in holds(world, runtime.name), timeout=20)


def test_a_hold_is_renewed_through_an_outage_of_the_node(world, runtime, kubeconfig):
    def set_node_ready(status):
        conditions = [{"type": "Ready", "status": status}]
        world.kube.patch("Node", NODE, {"status": {"conditions": conditions}}, sub="status")

    with (
        BlockingClient(kubeconfig=kubeconfig, hold_seconds=2) as own,
        own.ensure(runtime.user).hold(),
    ):
        set_node_ready("Unknown")
        try:
            world.reason(runtime.name, "NodeUnavailable")
            for _ in range(3):
                seen = holds(world, runtime.name)
                eventually(lambda seen=seen: holds(world, runtime.name) not in ({}, seen))
        finally:
            set_node_ready("True")


@pytest.fixture
def through_proxy(kube, kubeconfig, proxy, tmp_path):
    account = next(a for a in kube.list("ServiceAccount") if "backend-" in a["metadata"]["name"])
    return kube.kubeconfig_as(
        account["metadata"]["name"], tmp_path / "backend", NAMESPACE, proxy.url
    )


@contextmanager
def outage(proxy):
    proxy.fault = lambda _: "drop"
    proxy.cut_watches()
    try:
        yield
    finally:
        proxy.fault = lambda _: None


def test_holds_last_through_an_outage_that_is_longer_than_they_are(
    world, shared_operator, through_proxy, proxy, tmp_path
):
    shared_operator.stop()
    operator = Operator(world.kube, tmp_path, server=proxy.url).start()
    accepted_profile(world)
    name, uid = world.start()
    try:
        with (
            BlockingClient(kubeconfig=through_proxy, hold_seconds=8) as own,
            own.runtime(name).hold(),
        ):
            world.annotate(name, "restart-at", "1")
            world.reason(name, "RestartRequested", "UpToDate")
            with outage(proxy):
                eventually(lambda: not operator.leads)
                proxy.fault = lambda request: (
                    None if "operator" in request.headers["User-Agent"] else "drop"
                )
                eventually(lambda: operator.leads)  # it is back before the holder is
                world.keeps_pod(name, uid, seconds=1)
            world.keeps_pod(name, uid, seconds=9)
        world.ready(name, other_than=uid)
    finally:
        operator.stop()


def test_a_holder_who_is_cut_off_never_believes_that_the_hold_lasted(
    world, runtime, through_proxy, proxy
):
    def hold_while_cut_off():
        with (
            BlockingClient(kubeconfig=through_proxy, hold_seconds=1) as own,
            own.ensure(runtime.user).hold(),
        ):
            proxy.fault, proxy.stalled = lambda _: "drop", True
            world.annotate(runtime.name, "restart-at", "1")
            world.ready(runtime.name, other_than=runtime.pod_uid)

    with pytest.raises(errors.ClusterError, match="cannot reach the API server"):
        hold_while_cut_off()
