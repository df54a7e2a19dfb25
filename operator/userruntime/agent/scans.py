"""What the agent looks for on its disks, again and again. Each of these may block."""

import itertools
import os
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from userruntime.agent.roots import Root, Roots
from userruntime.api.data_node import DiskRecord
from userruntime.api.names import DATA_ROOT_MARKER, DISK_RECORD
from userruntime.files.disk import read_disk_record
from userruntime.files.staging import StagedFile
from userruntime.files.walk import NotARealDirectory
from userruntime.mounts import paths

# A change within the same tick of a coarse filesystem clock leaves a directory's ctime as it was.
_CTIME_TICK_SECONDS = 1


class _Listing(NamedTuple):
    stamp: tuple[int, int] | None
    users: frozenset[str]


class FoundUsers(NamedTuple):
    """The result of one scan."""

    disk_id: str
    """Another disk can be mounted at any time, and its users must not be credited to this one."""
    users: frozenset[str]


class UserScan:
    """Finds the users who have a directory under one pattern, and reads nothing inside those."""

    def __init__(self, roots: Roots, path: str, reserved: Collection[str]) -> None:
        self._roots = roots
        self._path = path
        self._reserved = reserved
        self._pattern = paths.parse_pattern(path)
        self._listings: dict[tuple[str, ...], _Listing] = {}
        self._users: frozenset[str] = frozenset()

    def __call__(self) -> FoundUsers:
        root = self._roots.holding(self._path)
        self._roots.require_mounted(root)
        record = read_disk_record(root.mounted_at)
        parents = root.matching(self._pattern[:-1], self._reserved, self._fail)
        listings = {names: self._list(names, parent) for names, parent in parents}
        if not listings:
            self._require_no_link(root)
        if listings != self._listings:
            self._listings = listings
            self._users = frozenset().union(*(listing.users for listing in listings.values()))
        return FoundUsers(record.id if record else "", self._users)

    def _list(self, names: tuple[str, ...], parent: int) -> _Listing:
        found, old = os.fstat(parent), self._listings.get(names)
        stamp = found.st_ino, found.st_ctime_ns
        if old and old.stamp == stamp:
            return old
        settled, last = time.time() - found.st_ctime > _CTIME_TICK_SECONDS, self._pattern[-1]
        with os.scandir(parent) as entries:
            users = frozenset(
                entry.name.removeprefix(last.prefix)
                for entry in entries
                # A link is refused at the start. That is better than an empty start elsewhere.
                if (entry.is_symlink() or entry.is_dir())
                and last.can_match(entry.name, self._reserved)
            )
        return _Listing(stamp if settled else None, users)

    def _require_no_link(self, root: Root) -> None:
        """Users' directories may lie behind it, where we do not look."""
        literals = itertools.takewhile(lambda segment: not segment.variable, self._pattern)
        try:
            with root.open(paths.show(tuple(literals))):
                return
        except FileNotFoundError:
            return
        except NotARealDirectory as error:
            if error.is_link:
                raise OSError(f"{self._path} leads through a symbolic link") from None

    def _fail(self) -> None:
        raise OSError(f"{self._path} cannot be read")


class RecordKeeper:
    """Keeps a data root's record file as the reconciler wants it, and returns what is stored."""

    def __init__(self, roots: Roots, root: Root, node: str) -> None:
        self.wanted: DiskRecord | None = None
        self.stamp: str | None = None
        self._roots = roots
        self._root = root
        self._node = node
        self._named_disk: str | None = None
        self._written: DiskRecord | None = None

    def __call__(self) -> DiskRecord:
        self._roots.require_mounted(self._root)
        with suppress(FileNotFoundError):
            marker = (self._root.mounted_at / DATA_ROOT_MARKER).lstat()
            self.stamp = f"{marker.st_ino}-{marker.st_ctime_ns}"
        stored = read_disk_record(self._root.mounted_at)
        record = stored or DiskRecord(id=secrets.token_hex(8), node=self._node)
        # Write each wanted record once, or nodes that share a disk would overwrite each other's.
        if (wanted := self.wanted) and wanted != self._written and wanted.id == record.id:
            record = wanted.model_copy(update={"node": record.node})
        if self._named_disk != record.id:  # only once: nodes that share a disk would take turns
            record = record.model_copy(update={"node": self._node})
        if record != stored:
            try:
                with self._root.open_base() as base, StagedFile(base) as staged:
                    staged.file.write(record.model_dump_json().encode())
                    staged.sync(0o644, owner=None)
                    staged.publish(base, DISK_RECORD)
            except OSError:  # a full disk must still be reported
                return stored or DiskRecord(id="", node=self._node)
        self._named_disk, self._written = record.id, wanted
        return record
