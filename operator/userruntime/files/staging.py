"""Writes a file under a temporary name and renames it, so that it appears whole or not at all."""

import os
import re
import secrets
import shutil
import stat
from contextlib import suppress
from typing import Self

from userruntime.files.walk import (
    Found,
    Owner,
    closing_fd,
    open_beneath,
    set_mode_and_owner,
    walk_tree,
)

# The client's script in the pod stages files and folders under such names too.
_is_staged = re.compile(r"\.userruntime-[0-9a-f]{32}").fullmatch


def _new_name() -> str:
    return f".userruntime-{secrets.token_hex(16)}"


def remove_if_abandoned(top: int, found: Found, *, before: float) -> None:
    """For what a writer left when it was killed: staged, and untouched since that time."""
    (*above, name), status = found
    if not _is_staged(name) or status.st_ctime >= before:
        return
    with suppress(OSError, RecursionError), closing_fd(open_beneath(top, above)) as parent:
        if not stat.S_ISDIR(status.st_mode):
            os.unlink(name, dir_fd=parent)
            return
        with closing_fd(open_beneath(parent, [name])) as folder:
            if any(inner.st_ctime >= before for _, inner in walk_tree(folder)):
                return
        # A writer that comes back must find nothing, and never publish a part.
        os.rename(name, doomed := _new_name(), src_dir_fd=parent, dst_dir_fd=parent)
        shutil.rmtree(doomed, dir_fd=parent)


class StagedFile:
    """A new, hidden file in `directory`. Leaving the `with` block deletes it, unless published."""

    def __init__(self, directory: int, mode: int = 0o600) -> None:
        self._directory = directory
        self._name = _new_name()
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        self.file = os.fdopen(os.open(self._name, flags, mode, dir_fd=directory), "wb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            os.unlink(self._name, dir_fd=self._directory)
        with suppress(OSError):  # flushing fails again if the disk is full
            self.file.close()

    def sync(self, mode: int, owner: Owner | None) -> None:
        """Gives it its final mode and owner, and closes it once it is on the disk."""
        self.file.flush()
        set_mode_and_owner(self.file.fileno(), mode, owner)
        os.fsync(self.file.fileno())
        self.file.close()

    def publish(self, directory: int, name: str) -> None:
        """A symlink of that name is replaced, not followed."""
        self.file.close()
        os.rename(self._name, name, src_dir_fd=self._directory, dst_dir_fd=directory)
