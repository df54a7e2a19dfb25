"""Thousands of users at once, with pods left unscheduled so that only the control plane counts."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack

from dev.bench.cpu import CpuMeter
from dev.bench.peers import BarePod, KubeSpawner, Peer, StatefulSet, UserRuntime, WithoutPolicy
from dev.bench.sites import Results, Site, Writes, fresh_site, record
from dev.deploy import NAMESPACE
from dev.shell import say
from userruntime.kube.resources import PODS, PROFILES, RUNTIMES

PEERS: tuple[type[Peer], ...] = (BarePod, UserRuntime, WithoutPolicy, StatefulSet, KubeSpawner)
_IN_FLIGHT = 32
_SLEEPER = "sleeper"
_REST_SECONDS = 45


async def measure(results: Results, *, sizes: list[int], runs: int, only: str | None) -> None:
    for size in sizes:
        for _ in range(runs):
            for kind in random.sample(PEERS, len(PEERS)):
                if only in (None, kind.label):
                    await _one_run(results, kind, size, is_largest=size == max(sizes))


async def _one_run(results: Results, kind: type[Peer], size: int, *, is_largest: bool) -> None:
    install = issubclass(kind, UserRuntime)
    async with fresh_site(install=install) as site, AsyncExitStack() as stack:
        if kind is WithoutPolicy:
            site.cluster.kubectl("delete", "validatingadmissionpolicybinding", "userruntime-pods")
        peer = kind(site.api, scheduled=False)
        if isinstance(peer, KubeSpawner):
            await stack.enter_async_context(peer.running(site.cluster.kubeconfig))
        if isinstance(peer, UserRuntime):
            await peer.add_profile()
            await peer.add_profile(_SLEEPER, lifecycle={"idleTimeout": "1s"})
            await peer.create(_SLEEPER, _SLEEPER)
            await peer.until_idle(_SLEEPER)
            record(results, f"memory empty {size}", peer.label, (await site.usage("operator"))[0])

        writes, cpu, began = site.writes(), CpuMeter(), time.time()
        names = [f"u{number}" for number in range(size)]
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(for_all(peer.create, names))
            if isinstance(peer, UserRuntime):
                await writes.until(lambda: len(writes.pods_created) > size / 4)
                record(results, f"wake in burst {size}", peer.label, await _wake(peer, writes))
        rate = size / (await _last_pod(writes, size) - began)
        record(results, f"rate {size}", peer.label, rate)
        if is_largest:
            cpu.record(results, f"{size:,} unscheduled: {peer.label}", size)
        say(f"{peer.label}: {size} at {rate:.0f} a second")
        if isinstance(peer, UserRuntime) and kind is UserRuntime and is_largest:
            await _at_scale(results, site, peer, writes, size)


async def for_all(request: Callable[[str], Awaitable[None]], names: Iterable[str]) -> None:
    remaining = iter(names)

    async def work() -> None:
        for name in remaining:
            await request(name)

    await asyncio.gather(*(work() for _ in range(_IN_FLIGHT)))


async def _last_pod(writes: Writes, size: int) -> float:
    created = writes.pods_created
    await writes.until(lambda: len(created) - (_SLEEPER in created) == size)
    return max(at for name, at in created.items() if name != _SLEEPER)


async def _wake(peer: UserRuntime, writes: Writes) -> float:
    began = time.time()
    await peer.wake(_SLEEPER)
    await writes.until(lambda: writes.pods_created.get(_SLEEPER, 0) > began)
    return writes.pods_created[_SLEEPER] - began


async def _at_scale(
    results: Results, site: Site, peer: UserRuntime, writes: Writes, size: int
) -> None:
    def note(measure: str, value: float) -> None:
        say(f"{measure}, with {size}: {value:.3f}")
        record(results, f"{measure} {size}", peer.label, value)

    await writes.until_quiet()
    at_rest, (memory, cpu, _) = site.writes(), await site.usage("operator")
    note("memory", memory)
    await asyncio.sleep(_REST_SECONDS)
    note("cpu at rest", ((await site.usage("operator"))[1] - cpu) / _REST_SECONDS * 100)
    at_rest.read()
    note("writes at rest", len(at_rest.ours))

    began = time.time()
    for resource in (RUNTIMES, PODS):
        async for _ in site.api.list(resource.path(peer.namespace)):
            pass
    note("plain list", time.time() - began)

    restart = site.writes()
    scale = ("scale", "-n", NAMESPACE, "deployment/userruntime-operator")
    site.cluster.kubectl(*scale, "--replicas=0")
    await asyncio.sleep(3)
    await peer.wake(_SLEEPER)
    site.cluster.kubectl(*scale, "--replicas=1")
    await restart.until(lambda: restart.pods_created)
    await restart.until_quiet()
    memory, _, started_at = await site.usage("operator")
    note("restart", restart.pods_created[_SLEEPER] - started_at)
    note("memory after restart", memory)
    note("writes on restart", sum(_SLEEPER not in one["name"] for one in restart.ours))

    rollout, began = site.writes(), time.time()
    edit = {"spec": {"template": {"metadata": {"labels": {"edited": "yes"}}}}}
    await peer.patch(PROFILES, "bench", edit)
    await rollout.until(lambda: len(rollout.ours) > size / 4)
    note("wake in rollout", await _wake(peer, rollout))
    note("rollout rate", size / (await _last_pod(rollout, size) - began))
    note("memory after rollout", (await site.usage("operator"))[0])
