"""Measures what the profiles' directories take up on this node. It follows no symlink."""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from userruntime.agent.roots import Roots
from userruntime.api.profile import MountLayout
from userruntime.files.walk import (
    skipping_errors,
    walk_tree,
)
from userruntime.mounts import paths

_BLOCK_BYTES = 512


class Space(NamedTuple):
    """A filesystem's size and free space."""

    size: int
    free: int
    """What a user other than root can still write."""
    inodes: int
    free_inodes: int


@dataclass(slots=True)
class Usage:
    """Bytes on disk, as `du` counts them: no holes, and a hard-linked file once for each owner."""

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
    roots: Roots, layouts: Iterable[MountLayout], *, pace: Callable[[], None] = lambda: None
) -> Usage:
    """Blocks. `layouts` are the profiles' `status.accepted`; `pace` is called for each file."""
    usage = Usage(disks=free_space(roots))
    linked: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
    for pattern, reserved in _owned_patterns(layouts).items():
        for names, directory in roots.matching(pattern, reserved, usage.skip):
            pace()
            if pattern[-1].variable == paths.USER:
                totals, owner = usage.users, names[-1].removeprefix(pattern[-1].prefix)
            else:
                totals, owner = usage.shared, paths.show(pattern)
            totals[owner] += _bytes_in(directory, linked[owner], pace, usage)
    return usage


def free_space(roots: Roots) -> dict[str, Space]:
    found = {root.path: os.statvfs(root.mounted_at) for root in roots.data}
    return {
        path: Space(fs.f_blocks * fs.f_frsize, fs.f_bavail * fs.f_frsize, fs.f_files, fs.f_favail)
        for path, fs in found.items()
    }


def _owned_patterns(layouts: Iterable[MountLayout]) -> dict[paths.Pattern, set[str]]:
    """Each pattern once, cut off after {user}, with the names that it does not match."""
    patterns: defaultdict[paths.Pattern, set[str]] = defaultdict(set)
    for layout in layouts:
        for accepted in layout.paths:
            pattern = paths.parse_pattern(accepted.path)
            patterns[paths.up_to_user(pattern) or pattern].update(layout.reserved_names)
    return patterns


def _bytes_in(
    directory: int, linked: set[tuple[int, int]], pace: Callable[[], None], usage: Usage
) -> int:
    """`linked` has the owner's hard-linked files that were already counted."""
    blocks = os.fstat(directory).st_blocks
    with skipping_errors(usage.skip):
        for _, found in walk_tree(directory, on_skip=usage.skip):
            pace()
            if found.st_nlink > 1 and not stat.S_ISDIR(found.st_mode):
                if (found.st_dev, found.st_ino) in linked:
                    continue
                linked.add((found.st_dev, found.st_ino))
            blocks += found.st_blocks
    return blocks * _BLOCK_BYTES
