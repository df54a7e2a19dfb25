"""Filesystem calls that may hang. A pool would fill up with them, and keep us from exiting."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

_CPU_SHARE = 0.05


def in_own_thread[T](job: Callable[[], T]) -> asyncio.Future[T]:
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(job())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(outcome)


class Poller[T]:
    """Repeats a job in a thread of its own, and tells the event loop when the result changes."""

    def __init__(
        self, job: Callable[[], T], on_change: Callable[[], None], interval: float
    ) -> None:
        self.result: T | None = None
        """Of the last run that succeeded."""
        self.problem: str | None = None
        """Set if the last run failed."""
        self.interval = interval
        self.started_at = time.monotonic()
        self._stopped = threading.Event()
        notify = partial(asyncio.get_running_loop().call_soon_threadsafe, on_change)
        threading.Thread(target=self._run, args=(job, notify), daemon=True).start()

    @property
    def has_run(self) -> bool:
        return self.result is not None or self.problem is not None

    def stop(self) -> None:
        self._stopped.set()

    def _run(self, job: Callable[[], T], notify: Callable[[], object]) -> None:
        while True:
            before, began = (self.result, self.problem), time.thread_time()
            try:
                self.result, self.problem = job(), None
            except Exception as error:
                self.problem = str(error) or repr(error)
            if (self.result, self.problem) != before and not self._stopped.is_set():
                notify()
            if self._stopped.wait(max(self.interval, (time.thread_time() - began) / _CPU_SHARE)):
                return
