import asyncio
from collections import defaultdict

import pytest

from userruntime.kube.api import ApiError
from userruntime.manager.controller import Controller, Requeue
from userruntime.manager.queue import Backoff, WorkQueue


def start(clock, keys, reconcile, workers=1):
    queue = WorkQueue()
    for key in keys:
        queue.add(key)
    backoff = Backoff(first=1, longest=4)
    controller = Controller("thing", queue, reconcile, backoff=backoff, workers=workers)
    return queue, clock.start(controller.run())


@pytest.mark.parametrize(
    ("error", "level"),
    [
        (ApiError(409, "conflict"), "DEBUG"),
        (ApiError(500, "broken"), "WARNING"),
        (TimeoutError(), "WARNING"),
        (KeyError("a bug"), "ERROR"),
    ],
)
def test_any_error_is_logged_and_retried_and_stops_no_other_key(clock, caplog, error, level):
    caplog.set_level("DEBUG", logger="userruntime")
    calls = defaultdict(list)

    async def reconcile(key):
        calls[key].append(clock.loop.time())
        if key == "bad" and len(calls[key]) != 5:
            raise error
        return Requeue(10) if key == "bad" else None

    start(clock, ["bad", "good"], reconcile)
    clock.wait(22)
    assert calls == {"bad": [0, 1, 3, 7, 11, 21, 22], "good": [0]}  # a success resets the delay
    assert {(record.levelname, record.thing) for record in caplog.records} == {(level, "bad")}


def test_no_more_reconciles_run_at_once_than_there_are_workers(clock):
    began = {}

    async def reconcile(key):
        began[key] = clock.loop.time()
        await asyncio.sleep(100 if key == "a" else 1)

    start(clock, "abcd", reconcile, workers=2)
    clock.wait(10)
    assert began == {"a": 0, "b": 0, "c": 1, "d": 2}


def test_the_next_leader_can_take_a_key_that_was_in_work(clock):
    queue, running = start(clock, "a", lambda _: asyncio.sleep(100))
    running.cancel()
    clock.wait(0)
    queue.add("a")
    assert clock.start(queue.get()).result() == "a"
