"""A user's files as seen from the host, by a process that may be root.

Links are resolved by hand, as the pod would see them. The result is then opened with no link
followed, so one that was swapped in meanwhile is an error and never another user's file.
"""

import asyncio
import errno
import os
import stat
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, suppress
from io import FileIO

from userruntime import errors
from userruntime.files import rules
from userruntime.files.content import CHUNK_BYTES, Content, chunks_of
from userruntime.files.disk import Disk
from userruntime.files.staging import StagedFile
from userruntime.files.walk import NotARealDirectory, Owner, closing_fd
from userruntime.mounts import paths
from userruntime.mounts.planner import HostMount, PlannedMount

_MOST_LINKS = 40
_FILE_MODE = 0o644
_RECHECK_SECONDS = 0.1
# Without O_NONBLOCK, opening a FIFO would wait for its writer.
_READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_ERRORS: Mapping[int | None, type[errors.PathError]] = {
    errno.ENOENT: errors.NoSuchFile,
    errno.ENOTDIR: errors.NoSuchFile,
    errno.ELOOP: errors.OutsideDirectories,
    errno.EISDIR: errors.NotAFile,
    errno.ENXIO: errors.NotAFile,
    errno.EACCES: errors.AccessDenied,
    errno.EPERM: errors.AccessDenied,
    errno.EROFS: errors.AccessDenied,
}


class HostFiles:
    """Paths are those that the pod sees. Its /tmp counts only if the profile mounts one."""

    def __init__(
        self,
        disk: Disk,
        mounts: Sequence[PlannedMount],
        owner: Owner | None,
        before_write: Callable[[], Awaitable[None]] | None = None,
        after_write: Callable[[int], None] = lambda size: None,
    ) -> None:
        """`before_write` raises if this disk is not the one to write to."""
        self._before_write = before_write
        self._after_write = after_write
        self._disk = disk
        self._options = dict(mounts)
        self._host_mounts = tuple(self._options)
        self._owner = owner

    async def read_file(self, path: str, *, limit: int | None = rules.DEFAULT_READ_LIMIT) -> bytes:
        return b"".join([chunk async for chunk in self.stream_file(path, limit=limit)])

    async def stream_file(self, path: str, *, limit: int | None = None) -> AsyncGenerator[bytes]:
        with _explained(path), self._open(path) as file:
            rules.check_size(path, os.fstat(file.fileno()).st_size, limit)
            size = 0
            while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                size += len(chunk)
                rules.check_size(path, size, limit)  # it may be growing
                yield chunk

    async def write_file(
        self, path: str, content: Content, *, limit: int | None = None, mode: int | None = None
    ) -> int:
        """Replaces the file in one step, or not at all, and returns its size."""
        rules.check_mode(mode)
        with _explained(path):
            host_mount, beneath = self._resolve(path)
            if host_mount.read_only:
                raise errors.AccessDenied(path)
            if not beneath or path.endswith("/"):
                raise errors.NotAFile(path)
        if self._before_write:
            await self._before_write()
        checked_at = time.monotonic()
        with _explained(path):
            mount = PlannedMount(host_mount, self._options[host_mount])
            directory = self._disk.make(mount, beneath[:-1], self._owner)
        with closing_fd(directory):
            with _explained(path), suppress(FileNotFoundError):
                old = os.stat(beneath[-1], dir_fd=directory, follow_symlinks=False).st_mode
                if not stat.S_ISREG(old):
                    raise errors.NotAFile(path)
                mode = old & 0o777 if mode is None else mode
            with _explained(path):
                staged, size = StagedFile(directory), 0
            with staged:
                async with aclosing(chunks_of(content)) as chunks:
                    async for chunk in chunks:
                        size += len(chunk)
                        rules.check_size(path, size, limit)
                        with _explained(path):
                            await asyncio.to_thread(staged.file.write, chunk)
                with _explained(path):
                    mode = _FILE_MODE if mode is None else mode
                    await asyncio.to_thread(staged.sync, mode, self._owner)
                if self._before_write and time.monotonic() > checked_at + _RECHECK_SECONDS:
                    await self._before_write()  # a move may have begun while the data arrived
                with _explained(path):
                    staged.publish(directory, beneath[-1])
            self._after_write(size)
            return size

    def _open(self, path: str) -> FileIO:
        host_mount, beneath = self._resolve(path)
        if not beneath:
            raise errors.NotAFile(path)
        with closing_fd(self._disk.open(host_mount.host_path, beneath[:-1])) as directory:
            descriptor = os.open(beneath[-1], _READ_FLAGS, dir_fd=directory)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise errors.NotAFile(path)
        return FileIO(descriptor)

    def _resolve(self, path: str) -> tuple[HostMount, tuple[str, ...]]:
        """Never looks at the disk outside the user's mounts, so errors tell nothing of it."""
        pending = list(reversed(paths.split(rules.absolute(path, self._host_mounts))))
        resolved: list[str] = []
        links = 0
        while pending:
            name = pending.pop()
            if name == "..":
                del resolved[-1:]
            elif name != ".":
                target = self._link_target(paths.join([*resolved, name]))
                if target is None:
                    resolved.append(name)
                    continue
                if (links := links + 1) > _MOST_LINKS:
                    raise errors.NoSuchFile(path)
                if target.startswith("/"):
                    resolved.clear()
                pending += reversed(paths.split(target))
        if place := rules.locate(paths.join(resolved), self._host_mounts):
            return place
        raise errors.OutsideDirectories(path)

    def _link_target(self, path: str) -> str | None:
        host_mount, beneath = rules.locate(path, self._host_mounts) or (None, ())
        if host_mount is None or not beneath:
            return None
        try:
            with closing_fd(self._disk.open(host_mount.host_path, beneath[:-1])) as directory:
                return os.readlink(beneath[-1], dir_fd=directory)
        except OSError:
            return None  # not a link; if it is not there at all, opening it will say so


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, NotARealDirectory) and error.is_link:
            raise errors.OutsideDirectories(path) from error
        if error.errno in _ERRORS:
            raise _ERRORS[error.errno](path) from error
        raise errors.FileError(f"{path!r}: {error.strerror}") from error
