"""Follows the free space of the filesystems that pods write to. That is cheap to read."""

import os
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from userruntime.agent.threads import Poller
from userruntime.files.walk import closing_fd
from userruntime.mounts.quota import Amount, find_shortage

_POLL_SECONDS = 0.5
_RATE_SECONDS = 3


class _Reading(NamedTuple):
    size: Amount
    free: Amount


class Filesystem:
    """One filesystem's free space, and how much has been written to it."""

    def __init__(self, device: int, directory: Path, on_change: Callable[[], None]) -> None:
        self.directory = directory
        """Any directory on it, which those who use it keep current."""
        self.size = self.free = Amount()
        self.written = Amount()
        """The sum of every fall in free space. Nobody can have grown by much more than this."""
        self.shortage = Amount()
        self._device = device
        self._on_change = on_change
        self._recent: deque[tuple[float, Amount]] = deque()
        self.poller = Poller(self._read, self._changed, _POLL_SECONDS)

    @property
    def is_nearly_full(self) -> bool:
        return any(self.shortage)

    def _read(self) -> _Reading:
        with closing_fd(os.open(self.directory, os.O_RDONLY | os.O_DIRECTORY)) as directory:
            if os.fstat(directory).st_dev != self._device:
                raise OSError("another filesystem is mounted there now")
            fs = os.fstatvfs(directory)
        size = Amount(fs.f_blocks * fs.f_frsize, fs.f_files)
        return _Reading(size, Amount(fs.f_bavail * fs.f_frsize, fs.f_favail))

    def _changed(self) -> None:
        if self.poller.result is None:
            return
        now, before = time.monotonic(), self.free
        self.size, self.free = self.poller.result
        self._recent.append((now, self.written))
        self.written = self.written.plus(before.above(self.free))
        while self._recent[0][0] < now - _RATE_SECONDS:
            self._recent.popleft()
        since, written_then = self._recent[0]
        seconds = now - since + _POLL_SECONDS
        rate = Amount(*(int(amount / seconds) for amount in self.written.above(written_then)))
        self.shortage = find_shortage(self.size, self.free, rate)
        self._on_change()
