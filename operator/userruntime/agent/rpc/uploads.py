"""The hidden folder in which an upload arrives, and the clean-up after one that was killed."""

import fcntl
import os
import secrets
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from userruntime.api.names import OUR_FILE_PREFIX
from userruntime.files.walk import closing_fd, open_beneath

SILENCE_SECONDS = 300.0
_STAGING_PREFIX = f"{OUR_FILE_PREFIX}upload-"


def is_ours(name: str) -> bool:
    return name.startswith(OUR_FILE_PREFIX)


@contextmanager
def staging_folder(share: int) -> Iterator[int]:
    """Locked while it is in use. The kernel lifts the lock however this process ends."""
    name = _STAGING_PREFIX + secrets.token_hex(8)
    os.mkdir(name, 0o700, dir_fd=share)
    with closing_fd(open_beneath(share, [name])) as folder:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield folder
        finally:
            shutil.rmtree(name, dir_fd=share)


def remove_abandoned(share: int) -> None:
    """Only staging folders: our other hidden names may hold files that nobody else has."""
    for name in os.listdir(share):
        if name.startswith(_STAGING_PREFIX):
            with suppress(OSError), closing_fd(open_beneath(share, [name])) as folder:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # A new, empty one may be about to get its lock.
                if os.listdir(folder) or time.time() - os.fstat(folder).st_mtime > SILENCE_SECONDS:
                    shutil.rmtree(name, dir_fd=share)


@contextmanager
def silence_limit() -> Iterator[None]:
    """Ends an upload whose sender has gone. A lost connection does not always close our stdin."""

    def give_up(*_: object) -> None:
        raise ValueError(f"the upload stood still for {SILENCE_SECONDS:g} s")

    before = signal.signal(signal.SIGALRM, give_up)
    note_activity()
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def note_activity() -> None:
    """Only within `silence_limit`."""
    signal.setitimer(signal.ITIMER_REAL, SILENCE_SECONDS)
