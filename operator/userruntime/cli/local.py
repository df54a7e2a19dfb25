"""This machine's side of a transfer."""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import NamedTuple

from userruntime.cli.flags import Problem
from userruntime.files.content import CHUNK_BYTES


class Local(NamedTuple):
    path: Path
    names: tuple[str, ...]
    """Beneath the tree's top."""
    size: int | None
    """None for a folder."""
    executable: bool = False


def local_tree(path: Path, names: tuple[str, ...] = ()) -> Iterator[Local]:
    """A file, or a folder with all that it holds. A link inside could lead anywhere."""
    found = path.lstat() if names else path.stat()
    if stat.S_ISLNK(found.st_mode):
        raise Problem(f"{path} is a link; only files and folders are copied")
    if stat.S_ISDIR(found.st_mode):
        yield Local(path, names, None)
        for name in sorted(os.listdir(path)):
            yield from local_tree(path / name, (*names, name))
    elif stat.S_ISREG(found.st_mode):
        yield Local(path, names, found.st_size, bool(found.st_mode & 0o100))
    else:
        raise Problem(f"{path} is neither a file nor a folder")


async def read_stdin() -> AsyncIterator[bytes]:
    """With no thread, whose blocked read would keep the program from ending."""
    loop, descriptor = asyncio.get_running_loop(), sys.stdin.fileno()
    while True:
        readable = asyncio.Event()
        try:
            loop.add_reader(descriptor, readable.set)
            await readable.wait()
        except PermissionError:
            pass  # a file cannot be polled, and never blocks
        finally:
            loop.remove_reader(descriptor)
        if not (chunk := os.read(descriptor, CHUNK_BYTES)):
            return
        yield chunk
