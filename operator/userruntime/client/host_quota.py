"""Refuses a write on this host for a user over their quota, and seldom walks their files for it."""

import asyncio
import itertools
import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from userruntime.api.reasons import Reason
from userruntime.api.runtime import Phase, RuntimeSpec
from userruntime.api.sizes import format_size, parse_size
from userruntime.client import state
from userruntime.client.failures import as_client_errors
from userruntime.client.names import runtime_name
from userruntime.errors import OverQuota
from userruntime.files.disk import Disk
from userruntime.files.walk import closing_fd, find_matching
from userruntime.kube.api import Api
from userruntime.kube.homes import read_reports
from userruntime.kube.resources import RUNTIMES
from userruntime.mounts import paths
from userruntime.mounts.quota import own_pattern, quota_level

# A walk is trusted for this many times as long as it took, so that of a small home expires at once.
_TRUST_FACTOR = 100
_LONGEST_TRUST_SECONDS = 300
_REPORT_LAG_SECONDS = 30
_PATTERNS_SECONDS = 10
_BLOCK_BYTES = 4096


@dataclass
class _Estimate:
    used: int
    """At the last walk or report, plus all that this client has written since."""
    expires_at: float


class HostQuota:
    """Counts as the node agent does: all of a user's own directories, in every profile."""

    def __init__(self, api: Api, namespace: str, disk: Disk) -> None:
        self._api = api
        self._namespace = namespace
        self._disk = disk
        self._estimates: dict[str, _Estimate] = {}
        self._patterns: Collection[str] = ()
        self._patterns_read_at = -math.inf

    async def require_room(self, spec: RuntimeSpec, mounted: Collection[str], limit: str) -> None:
        """`mounted` are own directories of the user, which no node may have reported yet."""
        with as_client_errors():
            used = await self._reported(spec)
            if not (used and _is_over(used, limit)):
                if used:
                    most = max(parse_size(used), self._estimate(spec.user) or 0)
                    self._remember(spec.user, most, _REPORT_LAG_SECONDS)
                used = await self._measured(spec.user, mounted, limit)
        if _is_over(used, limit):
            raise OverQuota(used, limit)

    def count_write(self, user: str, size: int) -> None:
        if estimate := self._estimates.get(user):
            estimate.used += size + _BLOCK_BYTES

    async def _reported(self, spec: RuntimeSpec) -> str | None:
        """The node agent keeps this figure current only while a pod runs."""
        path = RUNTIMES.path(self._namespace, runtime_name(spec.user, spec.agent))
        if not (body := await self._api.find(path)) or body["spec"]["user"] != spec.user:
            return None
        status = state.read_runtime(body).status
        return status.disk.used if status.disk and status.phase is Phase.RUNNING else None

    async def _measured(self, user: str, mounted: Collection[str], limit: str) -> str:
        """An estimate never refuses a write: it misses what was replaced or removed."""
        used = self._estimate(user)
        if used is None or _is_over(format_size(used), limit):
            directories = itertools.chain(mounted, self._find(await self._user_paths(), user))
            began = time.monotonic()
            used = await asyncio.to_thread(lambda: self._disk.space_taken(set(directories)))
            trusted = (time.monotonic() - began) * _TRUST_FACTOR
            self._remember(user, used, min(trusted, _LONGEST_TRUST_SECONDS))
        return format_size(used)

    def _estimate(self, user: str) -> int | None:
        estimate = self._estimates.get(user)
        return estimate.used if estimate and time.monotonic() < estimate.expires_at else None

    def _remember(self, user: str, used: int, seconds: float) -> None:
        now = time.monotonic()
        self._estimates = {u: old for u, old in self._estimates.items() if old.expires_at > now}
        self._estimates[user] = _Estimate(used, now + seconds)

    async def _user_paths(self) -> Collection[str]:
        """A backend may not list the profiles, but the nodes report every path that has users."""
        if time.monotonic() > self._patterns_read_at + _PATTERNS_SECONDS:
            reports = (await read_reports(self._api)).values()
            disks = (disk for report in reports for disk in report.status.disks)
            self._patterns = {path for disk in disks for path in disk.user_paths}
            self._patterns_read_at = time.monotonic()
        return self._patterns

    def _find(self, user_paths: Collection[str], user: str) -> Iterator[str]:
        for pattern in filter(None, (own_pattern(path, user, ()) for path in user_paths)):
            literal = itertools.takewhile(lambda segment: not segment.variable, pattern[:-1])
            top = tuple(segment.prefix for segment in literal)
            with suppress(OSError), closing_fd(self._disk.open(paths.join(top))) as directory:
                for names, _ in find_matching(directory, top, pattern, (), lambda: None):
                    yield paths.join(names)


def _is_over(used: str, limit: str) -> bool:
    return quota_level(used, limit) is Reason.OVER_QUOTA
