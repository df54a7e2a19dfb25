"""What an admin feels: many users at once on real nodes, and then a rollout over them."""

import asyncio
import random
import time
from collections.abc import Awaitable
from contextlib import AsyncExitStack

from dev.bench import commands
from dev.bench.cpu import CpuMeter
from dev.bench.latency import Sightings
from dev.bench.peers import BarePod, KubeSpawner, Peer, StatefulSet, UserRuntime
from dev.bench.sites import Results, Site, fresh_site, record
from dev.bench.throughput import for_all
from dev.shell import say
from userruntime.kube.resources import DATA_NODES, PODS, PROFILES, RUNTIMES

_PEERS: tuple[type[Peer], ...] = (BarePod, UserRuntime, StatefulSet, KubeSpawner)
_PATIENCE_SECONDS = 900
_HOMES = 10_000
# The test clusters' agents rest 15 s between two walks, and take 5 s for that many homes.
_WALK_SECONDS = 25


async def measure(results: Results, *, users: int, runs: int) -> None:
    for _ in range(runs):
        for kind in random.sample(_PEERS, len(_PEERS)):
            await _one_run(results, kind, [f"u{number}" for number in range(users)])


async def _one_run(results: Results, kind: type[Peer], names: list[str]) -> None:
    is_ours = kind is UserRuntime
    async with fresh_site(install=is_ours, nodes=2) as site, AsyncExitStack() as stack:
        peer, sightings = kind(site.api, scheduled=True), Sightings(site)
        for resource in (PODS, RUNTIMES) if is_ours else (PODS,):
            watch = asyncio.create_task(sightings.follow(resource.path(peer.namespace)))
            stack.callback(watch.cancel)
        if isinstance(peer, KubeSpawner):
            await stack.enter_async_context(peer.running(site.cluster.kubeconfig))
        if isinstance(peer, UserRuntime):
            # Unpaced, as one StatefulSet for each user is.
            await peer.add_profile(rollout={"maxUnavailable": "100%", "minReadySeconds": 0})
            await asyncio.sleep(2)  # for the node agents to search the new paths

        async def until_all_are_ready(measure: str, act: Awaitable[object]) -> None:
            old, cpu, began = dict(sightings.pods), CpuMeter(), time.time()
            await act
            stage, last = "runtime ready" if is_ours else "pod ready", began
            for pod in map(peer.pod_name, names):
                stages = await sightings.until(pod, stage, old.get(pod), _PATIENCE_SECONDS)
                last = max(last, stages[stage])
            record(results, f"fleet: {measure}", peer.label, last - began)
            cpu.record(results, f"{measure}: {peer.label}", len(names))
            say(f"{peer.label}: {measure} in {last - began:.1f} s")

        await until_all_are_ready(f"{len(names)} at once", for_all(peer.create, names))
        if isinstance(peer, KubeSpawner):
            return  # it has no rollout
        await asyncio.sleep(5)
        await until_all_are_ready(f"{len(names)} in a rollout", _roll_out(peer, sightings, names))
        if is_ours:
            await _with_many_homes(results, site, names)


async def _roll_out(peer: Peer, sightings: Sightings, names: list[str]) -> None:
    async def make_again(name: str) -> None:
        await sightings.until(name, "gone", patience=_PATIENCE_SECONDS)
        await peer.create(name)

    if isinstance(peer, StatefulSet):
        await for_all(peer.drift, names)
    elif isinstance(peer, UserRuntime):
        aliases = {"hostAliases": [{"ip": "127.0.0.2", "hostnames": ["backend"]}]}
        await peer.patch(PROFILES, "bench", {"spec": {"template": {"spec": aliases}}})
    else:
        await asyncio.gather(for_all(peer.stop, names), *map(make_again, names))


async def _with_many_homes(results: Results, site: Site, names: list[str]) -> None:
    record(results, "agent memory", UserRuntime.label, (await site.usage("agent"))[0])
    for number in range(_HOMES):
        (site.cluster.data_directory("node-1") / f"bench/uploads/absent{number}").mkdir()
    await asyncio.sleep(_WALK_SECONDS)
    report = await site.api.request("GET", DATA_NODES.path(name="node-1"))
    assert report["status"]["userCount"] > _HOMES
    record(results, "agent memory, many homes", UserRuntime.label, (await site.usage("agent"))[0])
    size = f"{len(names)} users running, {_HOMES:,} more on disk"
    await commands.on_cluster(results, site, names[0], size, runs=1)
