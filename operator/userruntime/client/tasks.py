"""Work that outlives the call that began it, or that several calls share."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, Protocol
from weakref import WeakSet

_FINISH_SECONDS = 5


class Connection(Protocol):
    async def close(self) -> None: ...


class Background:
    """A client's own tasks and connections, which end when it closes."""

    def __init__(self) -> None:
        self._chores: set[asyncio.Task[Any]] = set()
        self._watchers: set[asyncio.Task[Any]] = set()
        self.connections: WeakSet[Connection] = WeakSet()

    def finish[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Closing waits a while for this."""
        task = asyncio.create_task(work)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
        return task

    def keep[T](self, task: asyncio.Task[T]) -> asyncio.Task[T]:
        """Closing cancels this."""
        self._watchers.add(task)
        task.add_done_callback(self._watchers.discard)
        return task

    async def close(self) -> None:
        if self._chores:
            await asyncio.wait(self._chores, timeout=_FINISH_SECONDS)
        connections = list(self.connections)
        while tasks := self._chores | self._watchers:  # one that is cancelled may start another
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await asyncio.gather(*(connection.close() for connection in connections))


class SharedRequests[T]:
    """Callers with the same key share a request, but never one that was sent before they came."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._sent: dict[Hashable, asyncio.Task[T]] = {}
        self._next: dict[Hashable, asyncio.Task[T]] = {}

    async def run(self, key: Hashable, request: Callable[[], Awaitable[T]]) -> T:
        if key not in self._next:
            self._next[key] = self._background.keep(asyncio.create_task(self._send(key, request)))
            # Every caller may have given up by the time it fails.
            self._next[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._next[key])

    async def _send(self, key: Hashable, request: Callable[[], Awaitable[T]]) -> T:
        if key in self._sent:
            await asyncio.wait([self._sent[key]])
        self._sent[key] = self._next.pop(key)
        try:
            return await request()
        finally:
            del self._sent[key]
