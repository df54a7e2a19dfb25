"""Lists, fills and empties one shared mount. Users may write to it, so no link is followed."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from userruntime.agent.roots import Roots
from userruntime.agent.rpc import uploads
from userruntime.api.names import OUR_FILE_PREFIX
from userruntime.api.schema import Json
from userruntime.files.content import CHUNK_BYTES
from userruntime.files.staging import StagedFile
from userruntime.files.walk import (
    DEEPEST,
    PARENT_MODE,
    NotARealDirectory,
    Owner,
    closing_fd,
    open_beneath,
    printable_path,
    walk_tree,
)
from userruntime.mounts import paths

_KINDS = {stat.S_IFDIR: "folder", stat.S_IFREG: "file", stat.S_IFLNK: "link"}


class Entry(NamedTuple):
    """A file or folder of an upload."""

    path: Sequence[str]
    size: int | None
    """None for a folder."""
    executable: bool = False


class Share:
    """One shared mount's directory on this node."""

    def __init__(self, roots: Roots, path: str) -> None:
        self._root = roots.holding(path)
        self._path = path
        if not self._root.read_only:
            roots.require_mounted(self._root)

    @contextmanager
    def open(self, names: Sequence[str] = (), *, create: bool = False) -> Iterator[int]:
        segments = [*(paths.relative_to(self._path, self._root.base) or ()), *names]
        with self._root.open_base() as base:
            try:
                directory = open_beneath(
                    base, segments, create_mode=PARENT_MODE if create else None
                )
            except NotARealDirectory as error:
                culprit = paths.join([*paths.split(self._root.base), *segments[: error.depth + 1]])
                raise ValueError(f"{culprit} is {error.kind}") from None
        with closing_fd(directory):
            yield directory

    def _find(self, names: Sequence[str]) -> os.stat_result | None:
        if any(name in ("", ".", "..") or "/" in name for name in names):
            raise ValueError(f"{'/'.join(names)} is not a path inside {self._path}")
        with suppress(FileNotFoundError), self.open(names[:-1]) as parent:
            return os.stat(names[-1] if names else ".", dir_fd=parent, follow_symlinks=False)
        return None

    def list(self, names: Sequence[str], *, recursive: bool) -> Sequence[Json] | None:
        """None if there is no such path."""
        found = self._find(names)
        if found is None:
            return None
        if not stat.S_ISDIR(found.st_mode):
            return [_described(names, found)]
        with self.open(names) as directory:
            tree = sorted(walk_tree(directory, depth=DEEPEST if recursive else 0))
        return [
            _described([*names, *beneath], found)
            for beneath, found in tree
            if not any(map(uploads.is_ours, beneath))
        ]

    def remove(self, names: Sequence[str], *, recursive: bool) -> bool:
        """Whether there was something to remove."""
        if not names:
            raise ValueError(f"name something inside {self._path}; the mount itself stays")
        with suppress(FileNotFoundError), self.open() as share:
            uploads.remove_abandoned(share)
        found = self._find(names)
        if found is None:
            return False
        with self.open(names[:-1]) as parent:
            if not stat.S_ISDIR(found.st_mode):
                os.unlink(names[-1], dir_fd=parent)
            elif recursive:
                shutil.rmtree(names[-1], dir_fd=parent)
            else:
                raise ValueError(f"{'/'.join(names)} is a folder; -r deletes it with its contents")
        return True

    @contextmanager
    def stage(self, entries: Sequence[Entry], data: BinaryIO, *, create: bool) -> Iterator[Upload]:
        """Receives the files out of sight, on the share's own disk. What is left is deleted."""
        for entry in entries:
            if any(map(uploads.is_ours, entry.path)):
                raise ValueError(f"{'/'.join(entry.path)}: {OUR_FILE_PREFIX}* is a reserved name")
            found = self._find(entry.path)
            if found and stat.S_ISDIR(found.st_mode) != (entry.size is None):
                what = "is not a folder" if entry.size is None else "is a folder; end it with /"
                raise ValueError(f"{'/'.join(entry.path)} {what}")
        with ExitStack() as stack:
            share = stack.enter_context(self.open(create=create))
            uploads.remove_abandoned(share)
            disk = os.fstatvfs(share)
            if sum(entry.size or 0 for entry in entries) > disk.f_bavail * disk.f_frsize:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self._path)
            staging = stack.enter_context(uploads.staging_folder(share))
            stack.enter_context(uploads.silence_limit())
            digest, files = hashlib.sha256(), []
            for entry in entries:
                staged = None if entry.size is None else stack.enter_context(StagedFile(staging))
                if staged:
                    _receive(entry, data, digest, staged.file)
                    staged.sync(0o755 if entry.executable else 0o644, _owner_of(share))
                files.append((entry, staged))
            yield Upload(share, files, digest.hexdigest())


@dataclass(frozen=True)
class Upload:
    """Files that have arrived and are not yet visible."""

    share: int
    files: Sequence[tuple[Entry, StagedFile | None]]
    """None for a folder."""
    sha256: str

    def commit(self) -> None:
        owner = _owner_of(self.share)
        for entry, staged in self.files:
            uploads.note_activity()
            names = entry.path[:-1] if staged else entry.path
            folder = open_beneath(self.share, names, create_mode=PARENT_MODE, owner=owner)
            with closing_fd(folder):
                if staged:
                    staged.publish(folder, entry.path[-1])


def _owner_of(share: int) -> Owner:
    """Uploads get the share's owner, so that the pods that may write there can edit them."""
    found = os.fstat(share)
    return Owner(found.st_uid, found.st_gid)


def _receive(entry: Entry, data: BinaryIO, digest: hashlib._Hash, file: BinaryIO) -> None:
    missing = entry.size or 0
    while missing:
        chunk = data.read(min(missing, CHUNK_BYTES))
        if not chunk:
            raise ValueError(f"the upload of {'/'.join(entry.path)} broke off")
        uploads.note_activity()
        digest.update(chunk)
        missing -= file.write(chunk)


def _described(names: Sequence[str], found: os.stat_result) -> Json:
    return {
        "path": printable_path("/".join(names)),
        "kind": _KINDS.get(stat.S_IFMT(found.st_mode), "special"),
        "size": found.st_size if stat.S_ISREG(found.st_mode) else None,
        "modified": int(found.st_mtime),
    }
