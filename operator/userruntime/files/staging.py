"""Writes a file under a temporary name and renames it, so that it appears whole or not at all."""

import os
import secrets
from contextlib import suppress
from typing import Self

from userruntime.files.walk import Owner, set_mode_and_owner


class StagedFile:
    """A new, hidden file in `directory`. Leaving the `with` block deletes it, unless published."""

    def __init__(self, directory: int, mode: int = 0o600) -> None:
        self._directory = directory
        self._name = f".userruntime-{secrets.token_hex(16)}"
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
