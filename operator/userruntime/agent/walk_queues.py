"""Takes turns at walking users' directories, so that a few large trees delay no small one."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from userruntime.agent.threads import in_own_thread

type Walk[T] = Callable[[Callable[[], None]], T]
"""Blocks, and calls its argument for each file."""


class _SizeClass(NamedTuple):
    most_files: float
    turn_seconds: float
    """After this the next walk starts beside it, since a filesystem may have hung."""


_SIZE_CLASSES = (_SizeClass(1000, 0.5), _SizeClass(20_000, 2), _SizeClass(math.inf, 5))


class _Outgrown(Exception):
    """A tree has more files than its queue allows."""


class Walked[T](NamedTuple):
    result: T
    files: int
    seconds: float


class WalkQueues:
    """One walk at a time for each size of tree. Users who are known to grow have their own."""

    def __init__(self) -> None:
        self._turns: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run[T](self, walk: Walk[T], *, expected_files: int, is_growing: bool) -> Walked[T]:
        """A walk that finds far more files than expected starts again in the next queue."""
        for size in _SIZE_CLASSES:
            if expected_files <= size.most_files:
                async with self._turns[size, is_growing]:
                    walking = in_own_thread(partial(_walk_at_most, size.most_files, walk))
                    await asyncio.wait([walking], timeout=size.turn_seconds)
                if walked := await walking:
                    break
        assert walked  # the last class has no limit
        return walked


def _walk_at_most[T](most_files: float, walk: Walk[T]) -> Walked[T] | None:
    files, began = 0, time.monotonic()

    def count() -> None:
        nonlocal files
        files += 1
        if files > most_files:
            raise _Outgrown

    try:
        result = walk(count)
    except _Outgrown:  # caught here, since its traceback keeps the walk's directories open
        return None
    return Walked(result, files, time.monotonic() - began)
