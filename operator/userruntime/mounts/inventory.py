"""Where users' directories are, according to the node agents' reports."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from userruntime.api.data_node import KnownDisk, NodeReport
from userruntime.api.node import Node
from userruntime.api.profile import MountLayout, RuntimeProfile
from userruntime.api.settings import Settings
from userruntime.mounts import paths
from userruntime.mounts.profiles import ValidProfile

Patterns = dict[str, frozenset[str]]
"""Path patterns, each with the reserved names that it does not match."""

_DISK_IS_MISSING = "had a disk with users that is missing"


def split_patterns(layouts: Iterable[MountLayout], settings: Settings) -> tuple[Patterns, Patterns]:
    """The paths in data roots: those of users' own directories, up to {user}, and shared ones."""
    own: Patterns = {}
    shared: Patterns = {}
    for layout in layouts:
        for mounted in layout.paths:
            if data_root_of(mounted.path, settings):
                to_user = paths.up_to_user(paths.parse_pattern(mounted.path))
                found, path = (own, paths.show(to_user)) if to_user else (shared, mounted.path)
                # A name is somebody's as long as one profile gives it out.
                reserved = frozenset(layout.reserved_names)
                found[path] = found.get(path, reserved) & reserved
    return own, shared


def replicated_shares(profiles: Iterable[RuntimeProfile], settings: Settings) -> Patterns:
    """The shared mounts of which every data node needs its own, equal copy."""
    layouts = (
        profile.status.accepted
        for profile in profiles
        if profile.status.accepted and profile.spec.storage == "NodeLocal" and not profile.spec.node
    )
    return split_patterns(layouts, settings)[1]


def data_root_of(path: str, settings: Settings) -> str | None:
    """None if the innermost root that holds the path is read-only, or there is none."""
    roots = [paths.normalize(root) for root in (*settings.data_roots, *settings.read_only_roots)]
    holding = [root for root in roots if paths.relative_to(path, root) is not None]
    innermost = max(holding, key=len, default=None)
    return innermost if innermost in roots[: len(settings.data_roots)] else None


class Inventory:
    """Answers who holds a user, and whether every node that might has been heard from."""

    def __init__(
        self,
        reports: Mapping[str, NodeReport],
        nodes: Mapping[str, Node],
        settings: Settings,
        *,
        scans_are_instant: bool = False,
    ) -> None:
        """`scans_are_instant` is for a forecast, in which no agent can search a new path."""
        self._scans_are_instant = scans_are_instant
        self._all_reports = reports
        self._reports = {name: report for name, report in sorted(reports.items()) if report.counts}
        self._nodes = {name: node for name, node in nodes.items() if node.is_data_node}
        self._settings = settings
        self._profiles: dict[str, tuple[MountLayout, Patterns, Patterns]] = {}

    def holders(self, user: str) -> list[str]:
        """The nodes on which the user has a directory."""
        return [name for name, report in self._reports.items() if user in report.users]

    def users(self) -> set[str]:
        return {user for report in self._reports.values() for user in report.users}

    def strays(self, user: str, home: str) -> list[str]:
        """The other nodes that hold the user. One that mounts the very same disk has no copy."""
        at_home = self._disks_of(user, home)
        return [
            name
            for name in self.holders(user)
            if name != home and not self._disks_of(user, name) & at_home
        ]

    def awaited(self, profile: ValidProfile, target: str | None = None) -> dict[str, str]:
        """The nodes that may hold users whom no report lists, each with the reason.

        `target`, the node that a pod will run on, need not have searched the profile's paths: if
        the user's directories are there, the pod gets them.
        """
        if target is None and len(self._nodes) == 1:
            (target,) = self._nodes
        own = {} if self._scans_are_instant else self._patterns(profile)[0]
        awaited = dict(self.unheard)
        for name, report in self._reports.items():
            disks = report.status.disks
            unscanned = own.keys() - {path for disk in disks for path in disk.scanned}
            if name not in self._nodes or not self._nodes[name].ready:
                # It cannot search until it is back. Wait only if its disks say there are users.
                unscanned &= {path for disk in disks for path in disk.occupied}
            # A record that cannot be read may name other disks, so the target is not exempt then.
            if unscanned and (name != target or any(disk.id is None for disk in disks)):
                problem = next((f": {disk.problem}" for disk in disks if disk.problem), "")
                awaited.setdefault(name, f"has not searched {min(unscanned)} yet{problem}")
        return awaited

    def awaited_for_copy(self, profile: ValidProfile, user: str, holder: str) -> dict[str, str]:
        """The same for a user who has been found. A missing disk matters if it had them too."""
        disks = self._reports[holder].status.disks
        had_copy = any(user in disk.users_with_copies for disk in disks)
        awaited = self.awaited(profile, holder).items()
        return {name: why for name, why in awaited if had_copy or why != _DISK_IS_MISSING}

    def closed_to_new_users(self, profile: ValidProfile) -> list[str]:
        closed = {name for name, node in self._nodes.items() if node.cordoned or node.repels_pods}
        closed.update(self.without_share(profile))
        is_free = profile.spec.storage == "NodeLocal" and not profile.node
        return sorted(closed) if is_free and closed < self._nodes.keys() else []

    def without_share(self, profile: ValidProfile) -> tuple[str, ...]:
        """The nodes on which one of the profile's shares is empty, but not empty elsewhere."""
        _, shared = self._patterns(profile)
        filled = {
            name: shared.keys() & report.status.filled_shares
            for name, report in self._reports.items()
        }
        everything = set().union(*filled.values())
        present = [name for name in filled if name in self._nodes]
        lacking = tuple(name for name in present if filled[name] != everything)
        return () if len(lacking) == len(present) else lacking

    @cached_property
    def user_paths(self) -> frozenset[str]:
        disks = (disk for report in self._reports.values() for disk in report.status.disks)
        return frozenset(path for disk in disks for path in disk.user_paths)

    @cached_property
    def missing_disks(self) -> list[KnownDisk]:
        """Those that some disk remembers as holding users, and that no node has now."""
        accounted_for = {
            *(disk.id for report in self._reports.values() for disk in report.status.disks),
            *(id_ for report in self._all_reports.values() for id_ in report.spec.retired_disks),
        }
        known = (disk for report in self._reports.values() for disk in report.status.known_disks)
        return [disk for disk in known if disk.id not in accounted_for]

    @cached_property
    def unheard(self) -> dict[str, str]:
        """The part of `awaited` that is the same for every profile."""
        retired = {name for name, report in self._all_reports.items() if report.retired}
        silent = self._nodes.keys() - self._reports.keys() - retired
        lost = {disk.node: _DISK_IS_MISSING for disk in self.missing_disks}
        return lost | dict.fromkeys(silent, "has not reported its disks yet")

    def _disks_of(self, user: str, node: str) -> set[tuple[str, str | None]]:
        report = self._reports.get(node)
        disks = report.status.disks if report and user in report.users else ()
        return {(disk.id, disk.stamp) for disk in disks if disk.id and disk.users}

    def _patterns(self, profile: ValidProfile) -> tuple[Patterns, Patterns]:
        cached = self._profiles.get(profile.name)
        if cached is None or cached[0] is not profile.layout:
            cached = (profile.layout, *split_patterns([profile.layout], self._settings))
            self._profiles[profile.name] = cached
        return cached[1:]


def describe_awaited(awaited: Mapping[str, str]) -> str:
    shown = [f"{name} {why}" for name, why in sorted(awaited.items())[:5]]
    more = [f"and {len(awaited) - len(shown)} more"] if len(awaited) > len(shown) else []
    advice = "if a node is gone for good, run `kubectl userruntime retire NODE`"
    return "; ".join([*shown, *more, advice])


def conflict_message(user: str, holders: Sequence[str]) -> str:
    return (
        f"user {user} has directories on {' and '.join(holders)}, and no UserHome says which count;"
        f" keep one copy with `kubectl userruntime move {user} --from NODE --to NODE`"
    )
