"""The installed roots as the agent sees them, and proof that each data disk is mounted."""

import errno
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from userruntime.api.names import DATA_ROOT_MARKER, digest
from userruntime.api.reasons import Reason, Refusal
from userruntime.api.settings import Settings
from userruntime.files.walk import (
    closing_fd,
    find_matching,
    is_there,
    open_beneath,
    skipping_errors,
)
from userruntime.mounts import paths


@dataclass(frozen=True, kw_only=True)
class AgentVolumes:
    """Where the chart mounts the node's directories into the agent's container."""

    roots: Path = Path("/host/roots")
    clearances: Path = Path("/host/run")
    state: Path = Path("/host/state")
    """The node's /var/lib/userruntime."""
    cgroups: Path = Path("/host/cgroup")


@dataclass(frozen=True, slots=True, kw_only=True)
class Root:
    """A data root or a read-only root."""

    path: str
    """On the host."""
    base: str
    """The host directory that is mounted into the agent: the root, or a read-only root's parent.

    Mounting a read-only root itself would create it, and would pin it across a swap by rename.
    """
    mounted_at: Path
    read_only: bool

    @contextmanager
    def open_base(self) -> Iterator[int]:
        with closing_fd(os.open(self.mounted_at, os.O_RDONLY | os.O_DIRECTORY)) as descriptor:
            yield descriptor

    def open(
        self, host_path: str, *, create_mode: int | None = None
    ) -> AbstractContextManager[int]:
        """A directory in this root. No symlink on the way is followed."""
        segments = paths.relative_to(host_path, self.base) or ()
        with self.open_base() as base:
            return closing_fd(open_beneath(base, segments, create_mode=create_mode))

    def in_container(self, host_path: str) -> Path:
        return self.mounted_at.joinpath(*paths.relative_to(host_path, self.base) or ())

    def matching(
        self, pattern: paths.Pattern, reserved: Collection[str], on_skip: Callable[[], None]
    ) -> Iterator[tuple[tuple[str, ...], int]]:
        """As `find_matching`, in this root."""
        with skipping_errors(on_skip), self.open_base() as base:
            yield from find_matching(base, paths.split(self.base), pattern, reserved, on_skip)


class Roots:
    """Finds the root that holds a host path."""

    def __init__(self, settings: Settings, mounts: Path, state: Path) -> None:
        self.settings = settings
        self._state = state
        self.data = [
            Root(path=path, base=path, mounted_at=mounts / f"data-{index}", read_only=False)
            for index, path in enumerate(map(paths.normalize, settings.data_roots))
        ]
        self.read_only = [
            Root(
                path=path,
                base=os.path.dirname(path),
                mounted_at=mounts / f"read-only-{index}",
                read_only=True,
            )
            for index, path in enumerate(map(paths.normalize, settings.read_only_roots))
        ]
        self._deepest_first = sorted(self.data + self.read_only, key=lambda root: -len(root.path))

    def holding(self, path: str) -> Root:
        for root in self._deepest_first:
            beneath = paths.relative_to(path, root.path)
            if beneath or (beneath == () and root.read_only):
                return root
        raise Refusal(Reason.UNSAFE_DIRECTORY, f"{path} is not beneath an installed root")

    def matching(
        self, pattern: paths.Pattern, reserved: Collection[str], on_skip: Callable[[], None]
    ) -> Iterator[tuple[tuple[str, ...], int]]:
        """As `Root.matching`, in whichever root holds the pattern."""
        try:
            root = self.holding(paths.show(pattern))
        except Refusal:
            return  # accepted under a root that is no longer installed
        yield from root.matching(pattern, reserved, on_skip)

    def require_mounted(self, root: Root) -> None:
        """Marks a data root at first sight. Later, no mark means that its disk is not there.

        An NFS server that squashes root may refuse the mark. We know that root by its inode.
        """
        marker = root.mounted_at / DATA_ROOT_MARKER
        remembered = self._state / f"root-{digest(root.path)}"
        if not os.path.lexists(marker):
            unmarked = Path(f"{remembered}-inode-{root.mounted_at.stat().st_ino}")
            if is_there(remembered) and not unmarked.exists():
                raise Refusal(
                    Reason.DATA_MISSING,
                    f"{root.path}/{DATA_ROOT_MARKER} is gone, so the data disk is probably not"
                    " mounted; mount it, or create that file to accept the directory as it is",
                )
            try:
                marker.touch(0o644)
                with root.open_base() as directory:
                    os.fsync(directory)  # after a crash, our record alone would mean "not mounted"
            except PermissionError as error:
                if error.errno != errno.EACCES:  # EPERM is an immutable, empty mount point
                    raise
                if not unmarked.exists():
                    unmarked.touch(0o644)
        if not remembered.exists():
            remembered.touch(0o644)
