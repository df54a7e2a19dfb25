"""The reconciler that keeps this node's DataNode, and its disks' records, current."""

import time
from functools import partial
from typing import Any

from userruntime.agent.profiles import read_agent_profile
from userruntime.agent.report import DiskScan, next_report
from userruntime.agent.roots import Roots
from userruntime.agent.scans import FoundUsers, RecordKeeper, UserScan
from userruntime.agent.shares import holds_a_file
from userruntime.agent.threads import Poller
from userruntime.api.data_node import (
    DataNodeStatus,
    DiskRecord,
    NodeReport,
    new_data_node,
    read_report,
)
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.kube.api import MERGE_PATCH, Api
from userruntime.kube.resources import DATA_NODES, NODES
from userruntime.manager.cache import Cache, Key
from userruntime.manager.controller import Controller, Requeue
from userruntime.manager.queue import Backoff, WorkQueue
from userruntime.mounts.inventory import data_root_of, split_patterns

_USERS_SECONDS = 0.2
_SHARES_SECONDS = 1
_RECORD_SECONDS = 0.5
_OTHER_PATHS_SECONDS = 2
# A scan that takes longer, as on a hung filesystem, is left out of the report until it ends.
_FIRST_SCAN_SECONDS = 2
# A report lists every user, so a node with many writes it less often.
_SECONDS_PER_USER = 0.0002

_Path = tuple[str, frozenset[str]]
"""A path pattern and its reserved names."""


class DataNodeReconciler:
    """Reports which users have directories on this node. It writes only when that changes."""

    def __init__(self, api: Api, settings: Settings, node: str, roots: Roots) -> None:
        self._api = api
        self._settings = settings
        self._node = node
        self._roots = roots
        self._queue: WorkQueue[str] = WorkQueue()
        self.profiles = Cache(read_agent_profile, self._enqueue)
        self.reports = Cache(read_report, self._enqueue)
        self._keepers = {root.path: RecordKeeper(roots, root, node) for root in roots.data}
        self._records: dict[str, Poller[DiskRecord]] = {}
        self._users: dict[_Path, Poller[FoundUsers]] = {}
        self._shares: dict[_Path, Poller[bool]] = {}
        self._home_paths: set[str] = set()
        self._next_write_at = 0.0

    async def run(self) -> None:
        for path, keeper in self._keepers.items():
            self._records[path] = Poller(keeper, self._enqueue, _RECORD_SECONDS)
        self._enqueue()
        backoff = Backoff(first=0.2, longest=10)
        try:
            await Controller("dataNode", self._queue, self.reconcile, backoff=backoff).run()
        finally:
            for poller in self._pollers():
                poller.stop()

    async def reconcile(self, name: str) -> Requeue | None:
        self._follow_profiles()
        first_scans = [p.started_at + _FIRST_SCAN_SECONDS for p in self._pollers() if not p.has_run]
        if (wait := max([self._next_write_at, *first_scans]) - time.monotonic()) > 0:
            return Requeue(wait)

        if self.reports.get(Key("", name)) is None:
            self.reports.put(
                await self._api.request("POST", DATA_NODES.path(), new_data_node(name))
            )
        reports = {key.name: report for key, report in self.reports.records.items()}
        own = reports[name]
        # While a share cannot be read, what we last reported of it stands.
        filled = [
            path
            for (path, _), poller in self._shares.items()
            if (path in own.status.filled_shares if poller.result is None else poller.result)
        ]
        scans = [self._scan(root) for root in self._keepers]
        if None in scans:
            return None  # the scan that is behind enqueues us when it has caught up
        status = next_report(name, list(filter(None, scans)), filled, reports)
        for disk in status.disks:
            self._keepers[disk.root].wanted = DiskRecord(
                id=disk.id or "",
                node=name,
                occupied=disk.occupied,
                user_paths=disk.user_paths,
                users_with_copies=disk.users_with_copies,
                known_disks=status.known_disks,
            )

        if status != own.status:
            path = DATA_NODES.path(name=name, sub="status")
            patch: list[Json] = [{"op": "add", "path": "/status", "value": status.as_json()}]
            self.reports.put(await self._api.json_patch(path, patch))
            self._next_write_at = time.monotonic() + status.user_count * _SECONDS_PER_USER
        await self._withdraw_retirement(name, own, status)
        is_empty = not any(disk.occupied for disk in status.disks)
        if own.has_owner != is_empty:
            await self._set_owner(name, owned=is_empty)
        return None

    async def _withdraw_retirement(
        self, name: str, own: NodeReport, status: DataNodeStatus
    ) -> None:
        """Or a backup of this DataNode would retire a node and disks that are in use."""
        present = {disk.id for disk in status.disks}
        lost = [disk for disk in own.spec.retired_disks if disk not in present]
        if own.spec.retired_at is not None or lost != own.spec.retired_disks:
            patch: list[Json] = [
                {"op": "test", "path": "/metadata/generation", "value": own.generation},
                {"op": "add", "path": "/spec", "value": {"retiredDisks": lost} if lost else {}},
            ]
            self.reports.put(await self._api.json_patch(DATA_NODES.path(name=name), patch))

    async def _set_owner(self, name: str, *, owned: bool) -> None:
        """An empty node's report is garbage collected with its Node. One with users must stay."""
        owners = []
        if owned:
            uid = (await self._api.request("GET", NODES.path(name=name)))["metadata"]["uid"]
            owners.append({"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid})
        path, patch = DATA_NODES.path(name=name), {"metadata": {"ownerReferences": owners}}
        self.reports.put(await self._api.request("PATCH", path, patch, content_type=MERGE_PATCH))

    def _follow_profiles(self) -> None:
        profiles = self.profiles.records.values()
        layouts = [profile.layout for profile in profiles if profile.layout and profile.node_local]
        own, shared = split_patterns(layouts, self._settings)
        self._home_paths = set(own)
        # The paths of Shared profiles, and of none any longer, are only checked for being empty.
        everybodys, _ = split_patterns(filter(None, (p.layout for p in profiles)), self._settings)
        records = filter(None, (poller.result for poller in self._records.values()))
        former = (path for record in records for path in (*record.occupied, *record.user_paths))
        own = dict.fromkeys(former, frozenset[str]()) | everybodys | own
        for path in own.items() - self._users.keys():
            self._users[path] = Poller(UserScan(self._roots, *path), self._enqueue, _USERS_SECONDS)
        for (path_text, _), poller in self._users.items():
            is_home_path = path_text in self._home_paths
            poller.interval = _USERS_SECONDS if is_home_path else _OTHER_PATHS_SECONDS
        for path in shared.items() - self._shares.keys():
            job = partial(holds_a_file, self._roots, *path)
            self._shares[path] = Poller(job, self._enqueue, _SHARES_SECONDS)
        for path in self._users.keys() - own.items():
            self._users.pop(path).stop()
        for path in self._shares.keys() - shared.items():
            self._shares.pop(path).stop()

    def _scan(self, root: str) -> DiskScan | None:
        """None just after another disk has appeared there, until every scan has seen it."""
        record = self._records[root]
        scans = {
            path: poller
            for (path, _), poller in self._users.items()
            if data_root_of(path, self._settings) == root
        }
        disk_id = record.result and record.result.id
        found = {path: scan.result for path, scan in scans.items() if scan.result}
        users = {path: result.users for path, result in found.items() if result.disk_id == disk_id}
        behind = (found.keys() - users.keys()) & self._home_paths
        if record.result and any(not scans[path].problem for path in behind):
            return None
        pollers: list[Poller[Any]] = [record, *(scans[p] for p in scans if p in self._home_paths)]
        problems = (p.problem if p.has_run else f"{root} does not answer" for p in pollers)
        others = {path: bool(users.pop(path)) for path in users.keys() - self._home_paths}
        problem = next(filter(None, problems), None)
        return DiskScan(root, record.result, users, problem, others, self._keepers[root].stamp)

    def _pollers(self) -> list[Poller[Any]]:
        return [*self._records.values(), *self._users.values(), *self._shares.values()]

    def _enqueue(self, *_: object) -> None:
        self._queue.add(self._node)
