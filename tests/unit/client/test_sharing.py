"""How calls at the same moment share slots and requests."""

import asyncio

import pytest

from userruntime.client import slots
from userruntime.client.tasks import Background, SharedRequests


async def settle():
    for _ in range(200):
        await asyncio.sleep(0)


async def test_a_burst_opens_few_connections_and_every_call_gets_its_turn():
    pool, running, most, served = slots.Slots(), set(), 0, []

    async def call(number):
        nonlocal most
        running.add(slot := await pool.take())
        most = max(most, len(running))
        await asyncio.sleep(0)
        running.remove(slot)
        served.append(number)
        pool.give_back(slot)

    await asyncio.gather(*map(call, range(200)))
    assert (most, sorted(served), pool.in_use) == (slots.FRESH, [*range(200)], False)
    assert {slots.FRESH, 199} <= set(served[: 2 * slots.FRESH])


async def test_a_queue_of_long_commands_leaves_room_for_later_calls(monkeypatch):
    monkeypatch.setattr(slots, "FRESH_SECONDS", 0)
    pool = slots.Slots()

    async def long():
        pool.started(slot := await pool.take())
        return slot

    burst = [asyncio.create_task(long()) for _ in range(100)]
    await settle()
    later = [asyncio.create_task(long()) for _ in range(20)]
    await settle()
    assert sum(task.done() for task in burst) == slots.CROWD
    assert sum(task.done() for task in later) == slots.MOST - slots.CROWD
    for task in (*burst, *later):
        task.cancel()
    for outcome in await asyncio.gather(*burst, *later, return_exceptions=True):
        if isinstance(outcome, slots.Slot):
            pool.give_back(outcome)
    assert not pool.in_use


@pytest.mark.parametrize("running", range(slots.FRESH, slots.CROWD + 1))
@pytest.mark.parametrize("earlier", [0, 1])  # decides whether the oldest or the newest is next
async def test_a_call_gets_its_turn_at_any_point_of_a_long_burst(monkeypatch, running, earlier):
    monkeypatch.setattr(slots, "FRESH_SECONDS", 0)
    pool, connecting = slots.Slots(), asyncio.Queue()
    for _ in range(earlier):
        pool.give_back(await pool.take())

    async def long():
        connecting.put_nowait(await pool.take())

    async def start(count):
        for _ in range(count):
            await settle()
            if not connecting.empty():
                pool.started(connecting.get_nowait())
        await settle()

    burst = [asyncio.create_task(long()) for _ in range(100)]
    await start(running - slots.FRESH)
    assert sum(task.done() for task in burst) == running
    short = asyncio.create_task(pool.take())
    await start(slots.CROWD)
    assert short.done()
    for task in burst:
        task.cancel()


async def test_callers_share_only_a_request_that_is_sent_after_they_came():
    shared, sent, answer = SharedRequests(Background()), [], asyncio.Event()

    async def request():
        sent.append(number := len(sent))
        await answer.wait()
        return number

    def call(count):
        return [asyncio.create_task(shared.run("key", request)) for _ in range(count)]

    first = call(3)
    await settle()
    second = call(3)
    first.pop(0).cancel()
    await settle()
    answer.set()
    assert await asyncio.gather(*first, *second) == [0, 0, 1, 1, 1]


async def test_a_shared_failure_is_not_remembered():
    shared, outcomes = SharedRequests(Background()), [1, 0]

    async def request():
        return 1 / outcomes.pop()

    with pytest.raises(ZeroDivisionError):
        await shared.run("key", request)
    assert await shared.run("key", request) == 1
