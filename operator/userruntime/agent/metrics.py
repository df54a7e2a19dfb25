"""The node agent's Prometheus metrics. Threads measure; a scrape never touches a disk."""

import asyncio
import functools
import logging
import operator
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from io import BufferedReader

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from userruntime.agent.roots import Roots
from userruntime.agent.shares import both_ends, summarize
from userruntime.agent.threads import in_own_thread
from userruntime.agent.usage import free_space, measure
from userruntime.api.profile import RuntimeProfile
from userruntime.api.stored import read_stored
from userruntime.kube.api import Api
from userruntime.kube.resources import PROFILES
from userruntime.mounts.inventory import replicated_shares

log = logging.getLogger(__name__)

_SPACE_SECONDS = 15
_ABANDONED_SECONDS = 3600
_SPACE_GAUGES = {
    "size": ("disk_size_bytes", "The size of a data root's filesystem."),
    "free": ("disk_free_bytes", "What users other than root can still write there."),
    "inodes": ("disk_inodes", "How many files it can hold; 0 if there is no such limit."),
    "free_inodes": ("disk_free_inodes", "How many more files it can hold."),
}
_BURSTS_PER_SECOND = 20


def throttle(per_second: int, sleep: Callable[[float], None] = time.sleep) -> Callable[[], None]:
    """A function that returns at most so many times a second."""
    burst, calls = max(1, per_second // _BURSTS_PER_SECOND), 0

    def pace() -> None:
        nonlocal calls
        calls += 1
        if calls % burst == 0:
            sleep(burst / per_second)

    return pace


class DiskMetrics(Collector):
    """Measures free space and users' bytes in the background, and reports the last result."""

    def __init__(self, api: Api, roots: Roots, node: str) -> None:
        self._api = api
        self._roots = roots
        self._node = node
        self._gauges: dict[str, Metric] = {}

    def collect(self) -> Iterator[Metric]:
        yield from self._gauges.values()

    async def run(self, *, interval: float, files_per_second: int) -> None:
        """`interval` is the rest between two walks over the users' files. 0 means no walks."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._repeat("space", self._measure_space, _SPACE_SECONDS))
            if interval:
                walk = partial(self._measure_usage, throttle(files_per_second))
                tasks.create_task(self._repeat("usage", walk, interval))

    async def _repeat(self, name: str, job: Callable[[], Awaitable[None]], rest: float) -> None:
        """One job at a time, so a hung filesystem costs one thread, and shows as an old time."""
        gauge = f"{name}_measured_timestamp_seconds"
        meaning = f"When {name} was last measured, or else when the agent started."
        self._set(gauge, meaning, time.time())
        while True:
            try:
                await job()
                self._set(gauge, meaning, time.time())
            except Exception as error:  # no fault here may keep pods from starting
                log.warning("cannot measure %s: %r", name, error)
            await asyncio.sleep(rest)

    async def _measure_space(self) -> None:
        disks = await in_own_thread(partial(free_space, self._roots))
        for field, (name, meaning) in _SPACE_GAUGES.items():
            values = {root: getattr(space, field) for root, space in disks.items()}
            self._set_each(name, meaning, "root", values)

    async def _measure_usage(self, pace: Callable[[], None]) -> None:
        listed = self._api.list(PROFILES.path())
        profiles = [read_stored(RuntimeProfile, body) async for body in listed]
        layouts = [profile.status.accepted for profile in profiles if profile.status.accepted]
        long_ago = time.time() - _ABANDONED_SECONDS
        walk = partial(measure, self._roots, layouts, pace=pace, sweep_before=long_ago)
        usage = await in_own_thread(walk)
        self._set_each("user_bytes", "What a user's directories take up.", "user", usage.users)
        self._set_each("shared_bytes", "What a shared mount takes up.", "path", usage.shared)
        self._set("usage_skipped_directories", "Unreadable or too deep to count.", usage.skipped)

        def sample(file: BufferedReader) -> bytes:
            pace()
            return both_ends(file)

        patterns = replicated_shares(profiles, self._roots.settings)
        shares = await in_own_thread(partial(summarize, self._roots, patterns, sample))
        digests = {
            pattern: functools.reduce(operator.xor, (share.digest for share in found.values()), 0)
            for pattern, found in shares.items()
        }
        self._set_each("share_digest", "Equal on nodes whose copies are equal.", "path", digests)

    def _set(self, name: str, meaning: str, value: float) -> None:
        self._new_gauge(name, meaning).add_metric([self._node], value)

    def _set_each(self, name: str, meaning: str, label: str, values: Mapping[str, int]) -> None:
        gauge = self._new_gauge(name, meaning, label)
        for key, value in values.items():
            gauge.add_metric([self._node, key], value)

    def _new_gauge(self, name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        gauge = GaugeMetricFamily(f"userruntime_{name}", meaning, labels=["node", *labels])
        self._gauges[name] = gauge
        return gauge
