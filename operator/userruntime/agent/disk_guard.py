"""The reconciler that measures running users, and asks for a pod that writes too much to stop.

Walking a user's files is slow, so it happens only when free space has fallen by enough to matter.
"""

import logging
import math
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from userruntime.agent.filesystems import Filesystem
from userruntime.agent.pods import LocalPod, set_condition
from userruntime.agent.profiles import AgentProfile
from userruntime.agent.roots import Roots
from userruntime.agent.threads import in_own_thread
from userruntime.agent.usage import UserUse, measure_user
from userruntime.agent.walk_queues import WalkQueues
from userruntime.api.names import DISK_CONDITION
from userruntime.api.reasons import ConditionReason, Reason
from userruntime.api.sizes import format_size, parse_size
from userruntime.kube.api import Api
from userruntime.manager.cache import Cache, Key
from userruntime.manager.controller import Controller, Requeue
from userruntime.manager.queue import Backoff, WorkQueue
from userruntime.mounts.inventory import split_patterns
from userruntime.mounts.quota import (
    SLACK,
    Amount,
    ReserveUse,
    bytes_to_next_level,
    is_news,
    keeps_growing,
    quota_level,
)
from userruntime.pod.observed import ObservedPod

log = logging.getLogger(__name__)

_WORKERS = 1000  # so that a hung filesystem holds up only the pods that use it
# Only a fall in free space prompts a walk, and deletions can hide one. So walk on a timer too.
_ROUTINE_SECONDS = 60
_OVER_QUOTA_SECONDS = 2
# Each user is walked for at most this part of the time.
_WALK_SHARE = 0.2
_MEASURED = "Measured"


@dataclass(kw_only=True)
class _Watched:
    """What we remember of one running pod between two walks."""

    uid: str
    directories: Mapping[int, Path]
    """One for each filesystem that it writes to, by device."""
    written_at_walk: Mapping[int, Amount] = field(default_factory=dict)
    bytes_to_next_walk: float = math.inf
    next_walk_at: float = 0
    routine_walk_at: float = 0
    files_walked: int = 0
    is_growing: bool = False
    limit: str | None = None
    found: Mapping[int, Amount] = field(default_factory=dict)
    unseen: dict[int, Amount] = field(default_factory=dict)
    """What may have gone into directories that cannot be walked."""
    least_while_over: int | None = None
    while_full: dict[int, ReserveUse] = field(default_factory=dict)


class DiskGuard:
    """Enforces each user's quota, and the reserve that keeps one user from filling a disk."""

    def __init__(
        self,
        api: Api,
        roots: Roots,
        pods: Mapping[str, Cache[LocalPod]],
        profiles: Cache[AgentProfile],
    ) -> None:
        self._api = api
        self._roots = roots
        self._pods = pods
        self._profiles = profiles
        self._queue: WorkQueue[Key] = WorkQueue()
        self._watched: dict[Key, _Watched] = {}
        self._filesystems: dict[int, Filesystem] = {}
        self._walks = WalkQueues()
        for cache in pods.values():
            cache.subscribe(lambda key, *_: self._queue.add(key))
        profiles.subscribe(self._profile_changed)

    async def run(self) -> None:
        backoff = Backoff(first=0.5, longest=30)
        await Controller(
            "pod", self._queue, self.reconcile, backoff=backoff, workers=_WORKERS
        ).run()

    async def reconcile(self, key: Key) -> Requeue | None:
        local = self._pods[key.namespace].get(key)
        pod = local.observed if local else None
        stopping = pod and (pod.terminating or pod.terminal or (pod.disk and not pod.disk.is_true))
        if pod is None or pod.user is None or not pod.started or stopping:
            self._forget(key)
            return None
        watched = self._watched.get(key)
        if watched is None or watched.uid != pod.uid:
            watched = await self._watch(key, pod)

        profile = self._profiles.get(Key("", pod.profile_name or ""))
        limit = profile.quota.limit_for(pod.user) if profile and profile.quota else None
        now, is_urgent = time.monotonic(), limit != watched.limit or self._has_fallen(watched)
        if not is_urgent and limit is None:
            return None
        if (due_at := watched.next_walk_at if is_urgent else watched.routine_walk_at) > now:
            return Requeue(due_at - now)

        watched.limit = limit
        by_device = await self._walk(pod.user, watched)
        used = sum(amount.bytes for amount in by_device.values())
        stop = self._check_quota(watched, used) or self._check_reserve(watched, by_device)
        if limit and (stop or is_news(pod.disk.message if pod.disk else None, used, limit)):
            await self._report(key, pod, ConditionReason(_MEASURED, format_size(used)))
        if stop:
            log.warning(stop.message, extra={"pod": str(key), "reason": stop.reason})
            await self._report(key, pod, stop)
        return Requeue(0)

    async def _watch(self, key: Key, pod: ObservedPod) -> _Watched:
        def find_filesystems() -> dict[int, Path]:
            writable = (mount.host_path for mount in pod.host_mounts if not mount.read_only)
            found = {}
            for path in writable:
                root = self._roots.holding(path)
                with suppress(OSError), root.open(path) as directory:
                    found[os.fstat(directory).st_dev] = root.in_container(path)
            return found

        directories = await in_own_thread(find_filesystems)
        watched = self._watched[key] = _Watched(uid=pod.uid, directories=directories)
        for device, directory in directories.items():
            if device not in self._filesystems:
                changed = partial(self._filesystem_changed, device)
                self._filesystems[device] = Filesystem(device, directory, changed)
        watched.written_at_walk = self._written(watched)
        return watched

    def _forget(self, key: Key) -> None:
        gone = self._watched.pop(key, None)
        for device in gone.directories if gone else ():
            users = (
                w.directories[device] for w in self._watched.values() if device in w.directories
            )
            if directory := next(users, None):
                self._filesystems[device].directory = directory
            else:
                self._filesystems.pop(device).poller.stop()

    def _has_fallen(self, watched: _Watched) -> bool:
        """Whether this user could have reached a limit since their last walk."""
        total = 0
        for device, written in self._written(watched).items():
            fall = written.above(watched.written_at_walk[device])
            if self._filesystems[device].is_nearly_full and any(fall.above(SLACK)):
                return True
            total += fall.bytes
        return total >= watched.bytes_to_next_walk

    async def _walk(self, user: str, watched: _Watched) -> dict[int, Amount]:
        layouts = filter(None, (profile.layout for profile in self._profiles.records.values()))
        patterns, _ = split_patterns(layouts, self._roots.settings)

        def walk(count: Callable[[], None]) -> tuple[dict[int, Amount], UserUse]:
            return self._written(watched), measure_user(self._roots, patterns, user, count)

        (written, use), watched.files_walked, seconds = await self._walks.run(
            walk, expected_files=watched.files_walked, is_growing=watched.is_growing
        )
        began, rest = time.monotonic() - seconds, seconds / _WALK_SHARE
        watched.next_walk_at = began + rest
        watched.routine_walk_at = began + max(_ROUTINE_SECONDS, 20 * rest)
        watched.is_growing = any(
            any(use.by_device.get(device, Amount()).above(before.plus(SLACK)))
            for device, before in watched.found.items()
        )

        # Or a user could hide a file by nesting it too deep.
        for device, now in written.items():
            fall = now.above(watched.written_at_walk[device])
            unseen = watched.unseen.get(device, Amount()).plus(fall)
            watched.unseen[device] = Amount() if use.is_complete else unseen
        watched.written_at_walk = written
        # What a walk could not read is still there, and must not count as growth later.
        known = {} if use.is_complete else watched.found
        watched.found = {
            device: use.by_device.get(device, Amount()).most(known.get(device, Amount()))
            for device in {*use.by_device, *written, *known}
        }
        return {d: seen.plus(watched.unseen.get(d, Amount())) for d, seen in watched.found.items()}

    def _check_quota(self, watched: _Watched, used: int) -> ConditionReason | None:
        limit, least = watched.limit, watched.least_while_over
        watched.bytes_to_next_walk = (
            bytes_to_next_level(used, parse_size(limit)) if limit else math.inf
        )
        if not limit or quota_level(format_size(used), limit) is not Reason.OVER_QUOTA:
            watched.least_while_over = None
            return None
        watched.least_while_over = min(used, least or used)
        # They may be deleting files, and their writes are refused until we have seen that.
        watched.routine_walk_at = max(watched.next_walk_at, time.monotonic() + _OVER_QUOTA_SECONDS)
        if least is None:
            watched.next_walk_at = 0  # the next walk decides, so it must not wait out a long rest
        if not keeps_growing(used, least):
            return None
        message = f"the user went on writing at {format_size(used)}, over their quota of {limit}"
        return ConditionReason(Reason.QUOTA_EXCEEDED, message)

    def _check_reserve(
        self, watched: _Watched, by_device: Mapping[int, Amount]
    ) -> ConditionReason | None:
        for device in watched.directories:
            disk, used = self._filesystems[device], by_device[device]
            before = watched.while_full.pop(device, ReserveUse(used, used))
            if not disk.is_nearly_full:
                continue
            if after := before.after(used, disk.free, disk.shortage):
                watched.while_full[device] = after
                continue
            growth = used.above(before.least)
            return ConditionReason(
                Reason.DISK_FULL,
                f"the disk has only {format_size(disk.free.bytes)} and {disk.free.files} files"
                f" left, and the user added {format_size(growth.bytes)} and {growth.files} files"
                " after it was nearly full",
            )
        return None

    def _written(self, watched: _Watched) -> dict[int, Amount]:
        return {device: self._filesystems[device].written for device in watched.directories}

    async def _report(self, key: Key, pod: ObservedPod, what: ConditionReason) -> None:
        is_fine = what.reason == _MEASURED
        updated = await set_condition(self._api, key, pod.uid, DISK_CONDITION, is_fine, *what)
        self._pods[key.namespace].put(updated)

    def _filesystem_changed(self, device: int) -> None:
        if disk := self._filesystems.get(device):
            for key, watched in self._watched.items():
                if not disk.is_nearly_full:
                    watched.while_full.pop(device, None)
                if device in watched.directories and self._has_fallen(watched):
                    self._queue.add(key)

    def _profile_changed(self, _: Key, old: AgentProfile | None, new: AgentProfile | None) -> None:
        if (old and old.quota) != (new and new.quota):
            for key in self._watched:
                self._queue.add(key)
