"""A fresh cluster for each measurement, and what can be read off it."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from dev.cluster import LocalCluster
from dev.deploy import NAMESPACE, deploy
from dev.shell import REPOSITORY
from userruntime.api.schema import Json
from userruntime.api.times import parse_time
from userruntime.kube.api import Api
from userruntime.kube.credentials import Credentials
from userruntime.kube.resources import PODS

Results = dict[str, dict[str, list[float]]]
"""Samples, by measure and then by who was measured."""


def record(results: Results, measure: str, who: str, value: float) -> None:
    results.setdefault(measure, {}).setdefault(who, []).append(value)


class Writes:
    """Follows the audit log, which times each write at the API server and costs it no watch."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = path.stat().st_size
        self.pods_created: dict[str, float] = {}
        self.ours: list[Json] = []

    def read(self) -> None:
        with self._path.open("rb") as log:
            log.seek(self._offset)
            lines = log.read().split(b"\n")[:-1]
        self._offset += sum(map(len, lines)) + len(lines)
        for entry in map(json.loads, lines):
            target = entry["objectRef"]
            if target.get("namespace") == NAMESPACE:
                continue  # the Lease, and the operator's own pods
            if f":{NAMESPACE}:" in entry["user"]["username"]:
                self.ours.append({**target, "verb": entry["verb"]})
            is_pod = target["resource"] == "pods" and "subresource" not in target
            made = entry["responseStatus"]["code"] == 201 and "dryRun" not in entry["requestURI"]
            if is_pod and made:
                self.pods_created[target["name"]] = parse_time(entry["stageTimestamp"])

    async def until(self, holds: Callable[[], object]) -> None:
        async with asyncio.timeout(1200):
            while not holds():
                await asyncio.sleep(0.25)
                self.read()

    async def until_quiet(self) -> None:
        count = -1
        while count != len(self.ours):
            count = len(self.ours)
            await asyncio.sleep(4)
            self.read()


@dataclass(frozen=True)
class Site:
    cluster: LocalCluster
    api: Api

    def writes(self) -> Writes:
        return Writes(self.cluster.audit_log)

    async def pod_of(self, part: str) -> str:
        selector = f"app.kubernetes.io/component={part}"
        fields = "spec.nodeName=node-1" if part == "agent" else ""
        listed = self.api.list(PODS.path(NAMESPACE), labelSelector=selector, fieldSelector=fields)
        pods = [pod async for pod in listed]
        return str(
            next(p for p in pods if "deletionTimestamp" not in p["metadata"])["metadata"]["name"]
        )

    async def usage(self, part: str) -> tuple[float, float, float]:
        """The program's resident MiB, its CPU seconds, and when it started."""
        script = "print(open('/proc/1/stat').read(), open('/proc/uptime').read(), time.time())"
        command = ("exec", "-n", NAMESPACE, await self.pod_of(part), "--", "python3", "-c")
        output = self.cluster.kubectl(*command, f"import time; {script}")
        fields = re.sub(r"\(.*\)", "name", output).split()
        uptime, now = float(fields[-3]), float(fields[-1])
        cpu = (int(fields[13]) + int(fields[14])) / 100
        return int(fields[23]) * 4096 / 2**20, cpu, now - uptime + int(fields[21]) / 100


@asynccontextmanager
async def fresh_site(*, install: bool, nodes: int = 1) -> AsyncIterator[Site]:
    cluster = LocalCluster(REPOSITORY / ".cluster-bench")
    cluster.down()
    try:
        cluster.up(nodes=nodes)
        if install:
            # One replica, as the controller manager and KubeSpawner have here.
            deploy(cluster, "--set=operator.replicas=1")
        await asyncio.sleep(3)
        async with Api(await Credentials.load(str(cluster.kubeconfig)), agent="bench") as api:
            yield Site(cluster, api)
    finally:
        cluster.down()
