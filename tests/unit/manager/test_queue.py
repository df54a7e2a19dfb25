import asyncio
from contextlib import suppress

import uvloop

from userruntime.manager.queue import Backoff, Priority, WorkQueue


async def drain(queue):
    keys = []
    with suppress(TimeoutError):
        while True:
            keys.append(await asyncio.wait_for(queue.get(), 0.01))
    return keys


async def test_keys_come_once_each_by_priority_and_then_by_age():
    queue = WorkQueue()
    for key in "abc":
        queue.add(key, Priority.ROUTINE)
    queue.add("d", Priority.CREATE)
    queue.add("c", Priority.URGENT)
    queue.add("d", Priority.ROUTINE)
    queue.add("a", Priority.ROUTINE)
    assert len(queue) == 4
    assert await drain(queue) == [*"cdab"]


async def test_a_key_that_is_added_while_in_work_comes_again_afterwards():
    queue = WorkQueue()
    queue.add("a")
    await queue.get()
    queue.add("a")
    assert await drain(queue) == []
    queue.done("a")
    assert await drain(queue) == ["a"]


async def test_a_discarded_key_does_not_come():
    queue = WorkQueue()
    queue.add("a")
    queue.add_after("a", 0)
    queue.discard("a")
    assert await drain(queue) == []


def test_the_earliest_timer_counts_and_handing_out_cancels_it(clock):
    queue, times = WorkQueue(), []

    async def work():
        for delay in (20, 5, 10):
            queue.add_after("a", delay)
        queue.add_after("b", 8)
        queue.add("b")
        while key := await queue.get():
            times.append((key, clock.loop.time()))
            queue.done(key)

    clock.start(work())
    clock.wait(60)
    assert times == [("b", 0), ("a", 5)]


def test_back_off_doubles_to_a_limit_that_grows_with_the_number_of_failing_keys():
    backoff = Backoff(first=1, longest=5)
    assert [backoff.next_delay("a") for _ in range(5)] == [1, 2, 4, 5, 5]
    backoff.reset("a")
    assert backoff.next_delay("a") == 1
    for key in range(1999):
        backoff.next_delay(key)
    assert max(backoff.next_delay("a") for _ in range(10)) == 100


def test_on_uvloop_a_timer_can_follow_one_that_is_due_at_once():
    async def add_twice():
        queue = WorkQueue()
        queue.add_after("key", 0)
        queue.add_after("key", 60)
        return await drain(queue)

    assert uvloop.run(add_twice()) == ["key"]
