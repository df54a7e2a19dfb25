"""Waits until a runtime's pod can be used."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.client import state
from userruntime.client.failures import as_client_errors
from userruntime.client.objects import Held
from userruntime.client.runtime import Runtime, pod_of
from userruntime.errors import TimedOut
from userruntime.kube.api import Api
from userruntime.kube.follow import wait_for
from userruntime.kube.resources import RUNTIMES

Progress = Callable[[str], object]
HELD = (
    "the change would replace the pod, and waits for held work to end; ask for it now to end that"
)
_ASK_AGAIN_SECONDS = 2


async def when_released(api: Api, wake: Callable[[], Awaitable[Json]], say: Progress) -> Json:
    """Repeats `wake` until no hold is in its way."""

    def is_released(body: Json) -> bool | None:
        return not state.is_held(state.read_runtime(body), time.time()) or None

    while True:
        try:
            return await wake()
        except Held as held:
            say(HELD)
            with suppress(TimeoutError):
                async with asyncio.timeout(_ASK_AGAIN_SECONDS):
                    await wait_for(api, RUNTIMES, held.body, is_released)


async def until_usable(
    api: Api,
    wake: Callable[[], Awaitable[Json]],
    handle: Callable[[UserRuntime, str], Runtime],
    subject: str,
    timeout: float | None,
    on_progress: Progress | None,
    early: bool,
) -> Runtime:
    """Until the runtime is Ready or, with `early`, until its starting pod runs a command."""
    last = "the API server has not answered"
    answers: asyncio.Queue[asyncio.Task[Runtime]] = asyncio.Queue()
    probes: dict[str, asyncio.Task[Runtime]] = {}

    def say(progress: str) -> None:
        nonlocal last
        if last != (last := progress) and on_progress:
            on_progress(progress)

    def race(work: Awaitable[Runtime]) -> asyncio.Task[Runtime]:
        task = asyncio.ensure_future(work)
        task.add_done_callback(lambda done: None if done.cancelled() else answers.put_nowait(done))
        return task

    async def probe(runtime: Runtime) -> Runtime:
        await pod_of(runtime).until_running()
        return runtime

    def check(body: Json) -> Runtime | Literal["idle"] | None:
        runtime = state.read_runtime(body)
        if pod_uid := state.usable_pod(runtime, time.time()):
            return handle(runtime, pod_uid)
        starting = state.starting_pod(runtime) if early else None
        for other in probes.keys() - {starting}:
            probes.pop(other).cancel()
        if starting and starting not in probes:
            probes[starting] = race(probe(handle(runtime, starting)))
        if state.sleeps(runtime):
            return "idle"
        say(state.progress(runtime))
        return None

    async def ready() -> Runtime:
        with as_client_errors():
            while True:  # again if it is deleted, or falls idle, while we wait
                found = await wait_for(api, RUNTIMES, await when_released(api, wake, say), check)
                if isinstance(found, Runtime):
                    return found

    watching = race(ready())
    try:
        async with asyncio.timeout(timeout):
            return (await answers.get()).result()
    except TimedOut:
        raise
    except TimeoutError:
        raise TimedOut(f"{subject} is not ready after {timeout:g} s: {last}") from None
    finally:
        for task in (watching, *probes.values()):
            task.cancel()
