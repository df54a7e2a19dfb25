"""Measures what the profiles' directories take up on this node. It follows no symlink."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from userruntime.agent.roots import Roots
from userruntime.api.profile import MountLayout
from userruntime.files.staging import remove_if_abandoned
from userruntime.files.walk import Found, space_taken
from userruntime.mounts import paths
from userruntime.mounts.quota import Amount, own_pattern


class Space(NamedTuple):
    """A filesystem's size and free space."""

    size: int
    free: int
    """What a user other than root can still write."""
    inodes: int
    free_inodes: int


@dataclass(slots=True)
class Usage:
    """Bytes on disk, as `du` counts them: no holes, and a file with several hard links once."""

    users: Counter[str] = field(default_factory=Counter)
    shared: Counter[str] = field(default_factory=Counter)
    """By the mount's host path or the workspace's pattern, as the profile has it."""
    disks: dict[str, Space] = field(default_factory=dict)
    """By data root."""
    skipped: int = 0
    """Directories that could not be read, or lie too deep. The sums leave them out."""

    def skip(self) -> None:
        self.skipped += 1


def measure(
    roots: Roots,
    layouts: Iterable[MountLayout],
    *,
    pace: Callable[[], None] = lambda: None,
    sweep_before: float = 0,
) -> Usage:
    """Blocks. `layouts` are the profiles' `status.accepted`; `pace` is called for each file.

    On its way it removes our own temporary files that were last touched before `sweep_before`.
    """

    def visit(top: int, found: Found) -> None:
        pace()
        remove_if_abandoned(top, found, before=sweep_before)

    usage = Usage(disks=free_space(roots))
    for pattern, reserved in _owned_patterns(layouts).items():
        for names, directory in roots.matching(pattern, reserved, usage.skip):
            pace()
            if pattern[-1].variable == paths.USER:
                totals, owner = usage.users, names[-1].removeprefix(pattern[-1].prefix)
            else:
                totals, owner = usage.shared, paths.show(pattern)
            totals[owner] += space_taken(directory, usage.skip, partial(visit, directory)).bytes
    return usage


class UserUse(NamedTuple):
    """What one user's own directories take up."""

    by_device: Mapping[int, Amount]
    is_complete: bool
    """False if a directory could not be read, or lies too deep."""


def measure_user(
    roots: Roots, patterns: Mapping[str, Collection[str]], user: str, on_file: Callable[[], None]
) -> UserUse:
    """Blocks, and is not paced: a disk may be filling."""
    usage, by_device = Usage(), defaultdict[int, Amount](Amount)
    for path, reserved in patterns.items():
        if own := own_pattern(path, user, reserved):
            for _, directory in roots.matching(own, reserved, usage.skip):
                device = os.fstat(directory).st_dev
                taken = space_taken(directory, usage.skip, lambda _: on_file())
                by_device[device] = by_device[device].plus(taken)
    return UserUse(by_device, is_complete=not usage.skipped)


def free_space(roots: Roots) -> dict[str, Space]:
    found = {root.path: os.statvfs(root.mounted_at) for root in roots.data}
    return {
        path: Space(fs.f_blocks * fs.f_frsize, fs.f_bavail * fs.f_frsize, fs.f_files, fs.f_favail)
        for path, fs in found.items()
    }


def _owned_patterns(layouts: Iterable[MountLayout]) -> dict[paths.Pattern, set[str]]:
    """Each pattern once, cut off after {user}, with the names that no profile gives out."""
    patterns: dict[paths.Pattern, set[str]] = {}
    for layout in layouts:
        for accepted in layout.paths:
            pattern = paths.parse_pattern(accepted.path)
            pattern, reserved = paths.up_to_user(pattern) or pattern, set(layout.reserved_names)
            patterns[pattern] = patterns.get(pattern, reserved) & reserved
    return patterns
