"""What an admin feels: many users at once on real nodes, and then a rollout over them."""

import asyncio
import random
import time
from contextlib import AsyncExitStack

from dev.bench.latency import Sightings
from dev.bench.peers import KubeSpawner, Peer, StatefulSet, UserRuntime
from dev.bench.sites import Results, fresh_site, record
from dev.bench.throughput import PEERS, for_all
from dev.shell import say
from userruntime.kube.resources import PODS, PROFILES, RUNTIMES

_PATIENCE_SECONDS = 900


async def measure(results: Results, *, users: int, runs: int) -> None:
    for _ in range(runs):
        for kind in random.sample(PEERS, len(PEERS)):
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

        async def until_all_are_ready(measure: str, began: float, old: dict[str, str]) -> None:
            stage, last = "runtime ready" if is_ours else "pod ready", began
            for pod in map(peer.pod_name, names):
                stages = await sightings.until(pod, stage, old.get(pod), _PATIENCE_SECONDS)
                last = max(last, stages[stage])
            record(results, f"{len(names)} users {measure}", peer.label, last - began)
            say(f"{peer.label}: {len(names)} users {measure} in {last - began:.1f} s")

        began = time.time()
        await for_all(peer.create, names)
        await until_all_are_ready("applied at once, until all are Ready", began, {})
        if not isinstance(peer, StatefulSet | UserRuntime):
            return
        await asyncio.sleep(5)
        old, began = dict(sightings.pods), time.time()
        if isinstance(peer, StatefulSet):
            await for_all(peer.drift, names)
        else:
            aliases = {"hostAliases": [{"ip": "127.0.0.2", "hostnames": ["backend"]}]}
            await peer.patch(PROFILES, "bench", {"spec": {"template": {"spec": aliases}}})
        await until_all_are_ready("in a rollout", began, old)
