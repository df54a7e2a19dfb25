"""The one worker loop, which runs every reconciler of the operator and of the node agent."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import NamedTuple

from userruntime.kube.api import REQUEST_ERRORS, ApiError
from userruntime.manager.queue import Backoff, Priority, WorkQueue

log = logging.getLogger(__name__)


class Requeue(NamedTuple):
    """What a reconciler returns to be called again, even if nothing changes."""

    after: float
    priority: Priority = Priority.URGENT


class Controller[K: Hashable]:
    """Calls `reconcile` for each key in a queue, and retries with back-off if it raises."""

    def __init__(
        self,
        kind: str,
        queue: WorkQueue[K],
        reconcile: Callable[[K], Awaitable[Requeue | None]],
        *,
        backoff: Backoff,
        workers: int = 1,
    ) -> None:
        """`kind` is the field that names the key in log lines."""
        self._kind = kind
        self._queue = queue
        self._reconcile = reconcile
        self._backoff = backoff
        self._free_workers = asyncio.Semaphore(workers)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._free_workers.acquire()
                key = await self._queue.get()
                task = tasks.create_task(self._process(key))
                # Not a `finally` in the task: that is skipped if it is cancelled before it starts.
                task.add_done_callback(partial(self._release, key))

    async def _process(self, key: K) -> None:
        try:
            requeue = await self._reconcile(key)
            self._backoff.reset(key)
        except Exception as error:
            self._log(key, error)
            requeue = Requeue(self._backoff.next_delay(key))
        if requeue:
            self._queue.add_after(key, requeue.after, requeue.priority)

    def _release(self, key: K, _: object) -> None:
        self._queue.done(key)
        self._free_workers.release()

    def _log(self, key: K, error: Exception) -> None:
        details = {self._kind: str(key)}
        if isinstance(error, ApiError) and error.is_stale:
            log.debug("the cache was behind: %s", error, extra=details)
        elif isinstance(error, REQUEST_ERRORS):
            log.warning("a request failed: %r", error, extra=details)
        else:
            log.error("cannot reconcile", exc_info=error, extra=details)
