"""Runs a long-lived program: its logs, signals, probes and informers."""

import asyncio
import ctypes
import gc
import logging
import os
import signal
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import uvloop
from aiohttp import web
from pythonjsonlogger.orjson import OrjsonFormatter

from userruntime.manager.informer import Informer
from userruntime.manager.probes import probes

LISTEN_VARIABLE = "USERRUNTIME_LISTEN"
_TRIM_SECONDS = 10


def run(program: Callable[[], Coroutine[None, None, None]]) -> None:
    _log_as_json()
    # The collector would walk the imported modules and the caches again and again.
    gc.freeze()
    # Failed requests and ended watches leave old cycles, which only a full collection frees. Python
    # skips that unless the heap has grown by a quarter, so it may be asked for often.
    gc.set_threshold(10_000, 1, 1)
    with suppress(asyncio.CancelledError):
        uvloop.run(program())


async def serve(
    informers: Sequence[Informer], work: Callable[[], Coroutine[None, None, None]]
) -> None:
    """Starts `work` once every cache has synced. SIGTERM cancels it; a failure ends every part."""
    cancel_on_signal = partial(_cancel_on_signal, asyncio.current_task())
    cancel_on_signal()
    runner = web.AppRunner(probes(informers), access_log=None)
    await runner.setup()
    host, _, port = os.environ.get(LISTEN_VARIABLE, ":8080").rpartition(":")
    await web.TCPSite(runner, host or None, int(port)).start()
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_give_back_memory())
            for informer in informers:
                tasks.create_task(informer.run(on_start=cancel_on_signal))
            for informer in informers:
                await informer.ready.wait()
            await work()
    finally:
        await runner.cleanup()


async def _give_back_memory() -> None:
    """glibc keeps what a burst of connections or a long list has freed, unless it is asked."""
    libc = ctypes.CDLL("libc.so.6")
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        libc.malloc_trim(0)


def _cancel_on_signal(task: asyncio.Task[Any] | None) -> None:
    assert task
    for number in (signal.SIGTERM, signal.SIGINT):
        task.get_loop().add_signal_handler(number, task.cancel)


def _log_as_json() -> None:
    handler = logging.StreamHandler()
    renamed = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        OrjsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=renamed, timestamp=True)
    )
    logging.basicConfig(level=os.environ.get("USERRUNTIME_LOG_LEVEL", "INFO"), handlers=[handler])
    # kopf logs a line for each event, and a traceback for each failure that an informer reports.
    logging.getLogger("kopf").setLevel(logging.CRITICAL)
    logging.getLogger("kopf.objects").setLevel(logging.ERROR)  # a handler that raised
