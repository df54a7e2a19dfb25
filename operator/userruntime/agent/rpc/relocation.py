"""The node's side of `move`, `offboard` and `share sync`. It renames, and rsync does the copying.

A directory's incoming and set-aside copies lie in hidden directories beside it. No pod mounts
those, and a rename there is atomic.
"""

import ctypes
import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from userruntime.agent.roots import Root, Roots
from userruntime.agent.shares import summarize, whole_file
from userruntime.api.names import ASIDE_DIRECTORY, INCOMING_DIRECTORY, digest
from userruntime.api.schema import Json
from userruntime.files.walk import PARENT_MODE, open_beneath
from userruntime.mounts import paths

_LOCK_SECONDS = 10


@contextmanager
def locked(state: Path, subjects: Iterable[str]) -> Iterator[None]:
    """One relocation at a time for each user. A killed plugin's locks go with its connection."""
    deadline = time.monotonic() + _LOCK_SECONDS
    with (state / "relocation.lock").open("a") as file:
        for subject in subjects:
            while not _try_lock(file.fileno(), subject):
                if time.monotonic() > deadline:
                    raise ValueError(f"another command is working on {subject}")
                time.sleep(0.1)
        yield


def _try_lock(file: int, subject: str) -> bool:
    """Each subject has one byte of the file, at its hash."""
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(digest(subject), 16))
    except BlockingIOError, PermissionError:
        return False
    return True


class Relocation:
    """The steps that the plugin can ask for. Each takes host paths, and is safe to repeat."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots

    def find(self, patterns: Mapping[str, list[str]], users: list[str] | None) -> list[Json]:
        """These users' directories or, with no users, whatever the patterns match."""
        directories = []
        for text, reserved in patterns.items():
            root, (*above, last) = self._root(text), paths.parse_pattern(text)
            for names, parent in root.matching(tuple(above), reserved, partial(_unreadable, text)):
                wanted = os.listdir(parent) if users is None else [last.prefix + u for u in users]
                for name in (name for name in wanted if last.can_match(name, reserved)):
                    with suppress(FileNotFoundError):
                        found = os.stat(name, dir_fd=parent, follow_symlinks=False)
                        if stat.S_ISDIR(found.st_mode) or stat.S_ISLNK(found.st_mode):
                            user = None if users is None else name.removeprefix(last.prefix)
                            directories.append(_describe(root, [*names, name], user, found))
        return directories

    def stage(self, host_paths: list[str]) -> dict[str, str]:
        """For each, the directory in this container that rsync should copy it into."""
        return {path: self._hidden(path, INCOMING_DIRECTORY) for path in host_paths}

    def flush(self) -> None:
        for root in self._roots.data:
            with root.open_base() as base:
                if ctypes.CDLL(None, use_errno=True).syncfs(base):
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), root.path)

    def install(self, host_paths: list[str], label: str) -> list[str]:
        """Puts the incoming copies in place. Returns where whatever was there has gone."""
        displaced = self.set_aside(host_paths, label)
        for path in host_paths:
            parent, name = os.path.split(path)
            with self._root(path).open(parent) as directory:
                incoming = f"{INCOMING_DIRECTORY}/{name}"
                os.rename(incoming, name, src_dir_fd=directory, dst_dir_fd=directory)
        self.flush()
        return displaced

    def set_aside(self, host_paths: list[str], label: str) -> list[str]:
        """Returns the new path of each that existed."""
        moved = []
        for path in host_paths:
            parent, name = os.path.split(path)
            if os.path.lexists(self._root(path).in_container(path)):
                self._hidden(path, ASIDE_DIRECTORY, label)
                with self._root(path).open(parent) as directory:
                    aside = f"{ASIDE_DIRECTORY}/{label}/{name}"
                    os.rename(name, aside, src_dir_fd=directory, dst_dir_fd=directory)
                moved.append(f"{parent}/{aside}")
        return moved

    def discard_incoming(self, host_paths: list[str]) -> None:
        """What an unfinished move had copied. It has never been anybody's only copy."""
        for path in host_paths:
            parent, name = os.path.split(path)
            with (
                suppress(FileNotFoundError),
                self._root(path).open(f"{parent}/{INCOMING_DIRECTORY}") as incoming,
            ):
                shutil.rmtree(name, dir_fd=incoming)

    def shares(self, patterns: Mapping[str, list[str]]) -> dict[str, Json]:
        """Each shared directory, by its host path."""
        return {
            path: summary._asdict()
            for found in summarize(self._roots, patterns, whole_file).values()
            for path, summary in found.items()
        }

    def open_share(self, path: str, label: str) -> Json:
        """Where rsync finds it in this container, and where to keep what it replaces."""
        root, (parent, name) = self._root(path), os.path.split(path)
        with root.open(path, create_mode=PARENT_MODE):
            backup = root.in_container(f"{parent}/{ASIDE_DIRECTORY}/{label}/{name}")
            self._hidden(path, ASIDE_DIRECTORY)
            return {"path": str(root.in_container(path)), "backup": str(backup)}

    def _hidden(self, path: str, *names: str) -> str:
        """Makes a directory beside `path` that only root can enter."""
        root, parent = self._root(path), os.path.dirname(path)
        with root.open(parent, create_mode=PARENT_MODE) as directory:
            os.close(open_beneath(directory, names, create_mode=0o700))
        return str(root.in_container(parent).joinpath(*names))

    def _root(self, path: str) -> Root:
        root = self._roots.holding(path)
        if root.read_only:
            raise ValueError(f"{path} lies in a read-only root")
        self._roots.require_mounted(root)
        return root


def _describe(root: Root, names: Sequence[str], user: str | None, found: os.stat_result) -> Json:
    path = paths.join(names)
    return {
        "path": path,
        "user": user,
        "in_container": str(root.in_container(path)),
        "is_link": stat.S_ISLNK(found.st_mode),
        "inode": f"{found.st_ino}@{found.st_ctime_ns}",
    }


def _unreadable(pattern: str) -> None:
    raise ValueError(f"{pattern} cannot be read")
