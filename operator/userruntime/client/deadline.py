"""One time limit for every step of a call."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from userruntime.errors import TimedOut


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self.at = None if seconds is None else asyncio.get_running_loop().time() + seconds

    @property
    def has_passed(self) -> bool:
        return self.at is not None and asyncio.get_running_loop().time() >= self.at

    def missed(self, verb: str) -> TimedOut:
        return TimedOut(f"the command did not {verb} within {self.seconds:g} s")

    @asynccontextmanager
    async def starting(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout_at(self.at) as timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                raise self.missed("start") from None
            raise
