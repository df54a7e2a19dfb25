"""What the cluster says about users' directories, read once for a command."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from userruntime.api import names
from userruntime.api.data_node import NodeReport
from userruntime.api.home import Home, HomeIndex, read_home
from userruntime.api.node import Node, read_node
from userruntime.api.profile import AcceptedPath, MountLayout, RuntimeProfile
from userruntime.api.runtime import UserRuntime
from userruntime.api.settings import Settings
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.client import state
from userruntime.kube.homes import read_reports
from userruntime.kube.resources import HOMES, NODES, PODS, RUNTIMES
from userruntime.mounts import paths
from userruntime.mounts.inventory import Inventory, Patterns, split_patterns
from userruntime.mounts.overlap import find_conflict, names_to_reserve
from userruntime.mounts.profiles import assume_valid
from userruntime.pod.observed import read_pod


@dataclass(frozen=True, kw_only=True)
class Survey:
    """The profiles, the homes and the nodes' reports."""

    settings: Settings
    profiles: Sequence[RuntimeProfile]
    homes: Sequence[Home]
    reports: Mapping[str, NodeReport]
    nodes: Mapping[str, Node]

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.reports, self.nodes, self.settings)

    @cached_property
    def home_index(self) -> HomeIndex:
        return HomeIndex(self.homes)

    def users_of(self, node: str) -> list[str]:
        """Those who live there, or have a directory there."""
        homes = (self.home_index.get(home.user) for home in self.homes)
        report = self.reports.get(node)
        found = report.users if report and report.counts else frozenset()
        return sorted({home.user for home in homes if home and home.node == node} | found)

    def pinned_to(self, node: str) -> list[RuntimeProfile]:
        return [
            profile
            for profile in self.profiles
            if profile.spec.storage == "NodeLocal" and assume_valid(profile).node == node
        ]

    def own_patterns(self, *, node_local_only: bool) -> Patterns:
        """Of users' own directories, also under paths that no profile mounts any more."""
        layouts = {p.metadata.name: p.status.accepted for p in self.profiles if p.status.accepted}
        shared_storage = {p.metadata.name for p in self.profiles if p.spec.storage == "Shared"}
        chosen = [
            layout
            for name, layout in layouts.items()
            if not (node_local_only and name in shared_storage)
        ]
        current, _ = split_patterns(layouts.values(), self.settings)
        disks = (disk for report in self.reports.values() for disk in report.status.disks)
        held = {
            p for disk in disks for p in (disk.occupied if node_local_only else disk.user_paths)
        }
        known = [*held, *(mounted.path for layout in layouts.values() for mounted in layout.paths)]
        past = [_former_layout(path, known) for path in sorted(held - current.keys())]
        # A former path that collides with another may not be users' any longer.
        everything = [*layouts.values(), *past]
        chosen += [old for old in past if not any(find_conflict(old, o) for o in everything)]
        return split_patterns(chosen, self.settings)[0]


def _former_layout(path: str, others: Iterable[str]) -> MountLayout:
    """Its reserved names went with its profile, so they are worked out again."""
    reserved = list(filter(paths.is_identity, names_to_reserve([path], others)))
    return MountLayout(paths=[AcceptedPath(path=path, writable=True)], reserved_names=reserved)


async def take_survey(cluster: Cluster) -> Survey:
    api, settings = cluster.api, await cluster.settings()
    return Survey(
        settings=settings,
        profiles=await cluster.profiles(),
        homes=[read_home(body) async for body in api.list(HOMES.path())],
        reports=await read_reports(api),
        nodes={
            body["metadata"]["name"]: read_node(body, settings)
            async for body in api.list(NODES.path())
        },
    )


async def runtimes_of(cluster: Cluster, users: Collection[str]) -> list[UserRuntime]:
    """In every namespace."""
    selector = {"fieldSelector": f"spec.user={min(users)}"} if len(users) == 1 else {}
    listed = cluster.api.list(RUNTIMES.path(), **selector)
    return [state.read_runtime(body) async for body in listed if body["spec"]["user"] in users]


async def pods_of_users(
    cluster: Cluster,
    users: Collection[str],
    profiles: Collection[str] = (),
    *,
    node_local_only: bool,
) -> list[str]:
    """The names of these users' pods, and of these profiles' pods."""
    selector = names.HOME_LABEL
    if len(users) == 1 and not profiles:
        selector += f"={names.home_name(min(users))}"
    wanted = set(map(names.home_name, users))
    return [
        pod["metadata"]["name"]
        for namespace in (await cluster.settings()).runtime_namespaces
        async for pod in cluster.api.list(PODS.path(namespace), labelSelector=selector)
        if pod["metadata"]["labels"][names.HOME_LABEL] in wanted
        or pod["metadata"]["labels"].get(names.PROFILE_LABEL) in profiles
        if not node_local_only or read_pod(pod).node_local
    ]


def require_user_name(user: str) -> None:
    if not paths.is_identity(user):
        raise Problem(f"{user!r} cannot be a user's name")


async def wait_until_none(
    find: Callable[[], Awaitable[list[str]]], timeout: float | None, problem: str
) -> None:
    """Polls quickly at first, since users may be stopped meanwhile."""
    began = time.monotonic()
    while found := await find():
        waited = time.monotonic() - began
        if timeout and waited > timeout:
            raise Problem(f"{found[0]} {problem} after {timeout:g} s; run this again")
        await asyncio.sleep(min(0.05 + waited / 20, 2))
