"""The work queue, as in client-go, with priorities."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from enum import IntEnum

_LONGEST_DELAY_SECONDS = 86400
_RETRIES_PER_SECOND = 20


class Priority(IntEnum):
    """A key is handed out only when no key of a higher priority waits."""

    URGENT = 0
    """One user is waiting."""
    CREATE = 1
    """New runtimes, which may come in thousands."""
    ROUTINE = 2


class WorkQueue[K: Hashable]:
    """Keys that need a reconcile. Each is queued once, and never handed out twice at a time."""

    def __init__(self) -> None:
        self._lanes: list[OrderedDict[K, None]] = [OrderedDict() for _ in Priority]
        self._dirty: dict[K, Priority] = {}
        self._processing: set[K] = set()
        # With the time, because uvloop's handle for a timer that is due at once has none.
        self._timers: dict[K, tuple[float, asyncio.Handle]] = {}
        self._not_empty = asyncio.Event()

    def __len__(self) -> int:
        return len(self._dirty)

    def add(self, key: K, priority: Priority = Priority.URGENT) -> None:
        earlier = self._dirty.get(key)
        if earlier is not None:
            if earlier <= priority:
                return
            self._lanes[earlier].pop(key, None)
        self._dirty[key] = priority
        if key not in self._processing:
            self._push(key)

    def add_after(self, key: K, delay: float, priority: Priority = Priority.URGENT) -> None:
        """A key has one timer, the earliest. Handing the key out cancels it."""
        loop = asyncio.get_running_loop()
        due_at = loop.time() + min(delay, _LONGEST_DELAY_SECONDS)
        if key not in self._timers or due_at < self._timers[key][0]:
            self._cancel_timer(key)
            self._timers[key] = due_at, loop.call_at(due_at, self.add, key, priority)

    def discard(self, key: K) -> None:
        self._cancel_timer(key)
        if (priority := self._dirty.pop(key, None)) is not None:
            self._lanes[priority].pop(key, None)

    async def get(self) -> K:
        """The caller must call `done` with the key."""
        while not any(self._lanes):
            self._not_empty.clear()
            await self._not_empty.wait()
        key, _ = next(filter(None, self._lanes)).popitem(last=False)
        del self._dirty[key]
        self._cancel_timer(key)
        self._processing.add(key)
        return key

    def done(self, key: K) -> None:
        self._processing.remove(key)
        if key in self._dirty:
            self._push(key)

    def _push(self, key: K) -> None:
        self._lanes[self._dirty[key]][key] = None
        self._not_empty.set()

    def _cancel_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer[1].cancel()


class Backoff:
    """Delays that double for as long as a key keeps failing."""

    def __init__(self, first: float, longest: float) -> None:
        self._first = first
        self._longest = longest
        self._delays: dict[Hashable, float] = {}

    def next_delay(self, key: Hashable) -> float:
        # When thousands fail together, their retries must not add up to a hot loop.
        longest = max(self._longest, len(self._delays) / _RETRIES_PER_SECOND)
        self._delays[key] = min(self._delays.get(key, self._first / 2) * 2, longest)
        return self._delays[key]

    def reset(self, key: Hashable) -> None:
        self._delays.pop(key, None)
