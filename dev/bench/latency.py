"""One user at a time, with real containers. Ours ends at the UserRuntime's Ready, not the Pod's."""

import asyncio
import json
import random
import time
from collections.abc import Awaitable, Callable

import aiohttp

from dev.bench.peers import BarePod, KubeSpawner, Peer, StatefulSet, UserRuntime
from dev.bench.sites import Results, Site, record
from dev.shell import say
from userruntime.api.schema import Json
from userruntime.kube.resources import PODS, RUNTIMES


class Sightings:
    """When each stage of each pod was first seen on a watch."""

    def __init__(self, site: Site) -> None:
        self._api = site.api
        self._changed = asyncio.Condition()
        self.pods: dict[str, str] = {}
        self.stages: dict[str, dict[str, float]] = {}

    async def follow(self, path: str) -> None:
        url, timeout = self._api.credentials.server + path, aiohttp.ClientTimeout()
        # With no version, a watch of a kind that has been quiet can fail as it starts.
        params = {"watch": "true", "resourceVersion": "0", "timeoutSeconds": "7200"}
        while True:  # in a burst the API server ends watches that fall behind
            async with self._api.session.get(url, params=params, timeout=timeout) as response:
                async for line in response.content:
                    event = json.loads(line)
                    params["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]
                    async with self._changed:
                        self._note(event["type"], event["object"])
                        self._changed.notify_all()

    def _note(self, event: str, body: Json) -> None:
        now, metadata, status = time.time(), body["metadata"], body.get("status", {})
        conditions = status.get("conditions", ())
        ready = any(one["type"] == "Ready" and one["status"] == "True" for one in conditions)
        if body["kind"] == "UserRuntime":
            if ready:
                self.stages.setdefault(status["podUID"], {}).setdefault("runtime ready", now)
            return
        self.pods[metadata["name"]] = metadata["uid"]
        reached = {
            "pod object": True,
            "scheduled": "nodeName" in body["spec"],
            "pod ready": ready,
            "gone": event == "DELETED",
        }
        for stage in filter(reached.get, reached):
            self.stages.setdefault(metadata["uid"], {}).setdefault(stage, now)

    async def until(
        self, name: str, stage: str, other_than: str | None = None, patience: float = 120
    ) -> dict[str, float]:
        def reached() -> bool:
            uid = self.pods.get(name, other_than)
            return uid != other_than and stage in self.stages[str(uid)]

        async with asyncio.timeout(patience), self._changed:
            await self._changed.wait_for(reached)
        return self.stages[self.pods[name]]


class Rounds:
    def __init__(self, results: Results, site: Site, sightings: Sightings) -> None:
        self._results = results
        self._site = site
        self._sightings = sightings

    async def _time(
        self, measure: str, peer: Peer, name: str, act: Callable[[str], Awaitable[None]]
    ) -> None:
        pod = peer.pod_name(name)
        await asyncio.sleep(random.uniform(0.3, 1.3))  # the kubelet polls once a second
        old, began = self._sightings.pods.get(pod), time.time()
        await act(name)
        last = "runtime ready" if isinstance(peer, UserRuntime) else "pod ready"
        stages = await self._sightings.until(pod, last, other_than=old)
        record(self._results, measure, peer.label, stages[last] - began)
        started = self._site.cluster.data_directory("node-1") / f"bench/uploads/{name}/started"
        if started.exists() and started.stat().st_mtime > began:
            stages = {**stages, "process": started.stat().st_mtime}
        if old and measure == "drift":
            stages = {**stages, "old pod gone": self._sightings.stages[old]["gone"]}
        for stage, at in stages.items():
            record(self._results, f"{measure}: {stage}", peer.label, at - began)

    async def run(self, number: int, peers: list[Peer]) -> None:
        users = {
            peer: f"{peer.label[0].lower()}{number}" for peer in random.sample(peers, len(peers))
        }
        for peer, name in users.items():
            await self._time("start", peer, name, peer.create)
        await self._stop(users)
        for peer, name in users.items():
            await self._time("wake", peer, name, peer.wake)
        for peer, name in users.items():
            if isinstance(peer, StatefulSet | UserRuntime):
                await self._time("drift", peer, name, peer.drift)
        await self._stop(users)

    async def _stop(self, users: dict[Peer, str]) -> None:
        await asyncio.gather(*(peer.stop(name) for peer, name in users.items()))
        for peer, name in users.items():
            await self._sightings.until(peer.pod_name(name), "gone")


async def measure(results: Results, site: Site, *, samples: int) -> None:
    ours, spawner = UserRuntime(site.api, scheduled=True), KubeSpawner(site.api, scheduled=True)
    peers = [
        BarePod(site.api, scheduled=True),
        ours,
        StatefulSet(site.api, scheduled=True),
        spawner,
    ]
    sightings = Sightings(site)
    watches = [asyncio.create_task(sightings.follow(kind.path())) for kind in (PODS, RUNTIMES)]
    async with spawner.running(site.cluster.kubeconfig):
        await Rounds({}, site, sightings).run(samples, peers)  # to warm every cache
        for number in range(samples):
            say(f"Latency, round {number + 1} of {samples}")
            await Rounds(results, site, sightings).run(number, peers)
    for watch in watches:
        watch.cancel()


async def count_writes(results: Results, site: Site, *, samples: int) -> None:
    ours = UserRuntime(site.api, scheduled=True)
    for number in range(samples):
        name = f"counted{number}"
        for measure, act in (("first start", ours.create), ("wake", ours.wake)):
            writes = site.writes()
            await act(name)
            await writes.until_quiet()
            count = sum(name in one["name"] for one in writes.ours)
            record(results, f"writes per {measure}", ours.label, count)
            await ours.stop(name)
            await writes.until_quiet()
