"""Decides which calls on one pod run now, and which wait.

Each exec that is opening, and each running command, takes several of the pod's processes. Too many
at once exhaust its limit, and the container runtime then hangs.
"""

import asyncio
from dataclasses import dataclass, field

FRESH = 8
"""How many calls may be connecting, or have only just started."""
FRESH_SECONDS = 0.25
CROWD = 40
"""With this many running, the calls that were already waiting go on waiting."""
MOST = 48
"""The rest is for calls that come later, so that a queue of long commands does not block them."""


@dataclass(eq=False)
class Slot:
    limit: int
    running_at_arrival: int
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    timer: asyncio.TimerHandle | None = None


class Slots:
    def __init__(self) -> None:
        self._waiting: list[Slot] = []
        self._running: set[Slot] = set()
        self._fresh: set[Slot] = set()
        self._newest_next = False

    @property
    def in_use(self) -> bool:
        return bool(self._running)

    async def take(self) -> Slot:
        running = len(self._running)
        # More run than when the queue formed: its commands are long, and will take all of CROWD.
        is_filling = self._waiting and running > self._waiting[0].running_at_arrival
        slot = Slot(MOST if is_filling or running >= CROWD else CROWD, running)
        self._waiting.append(slot)
        self._grant()
        try:
            await slot.granted.wait()
        except BaseException:
            self.give_back(slot)
            raise
        return slot

    def started(self, slot: Slot) -> None:
        slot.timer = asyncio.get_running_loop().call_later(FRESH_SECONDS, self._age, slot)

    def give_back(self, slot: Slot) -> None:
        if slot.timer:
            slot.timer.cancel()
        if not slot.granted.is_set():
            self._waiting.remove(slot)
        self._running.discard(slot)
        self._age(slot)

    def _age(self, slot: Slot) -> None:
        self._fresh.discard(slot)
        self._grant()

    def _grant(self) -> None:
        """The oldest and the newest in turn, so nobody waits for ever, or behind a whole burst."""
        while len(self._fresh) < FRESH:
            order = reversed(self._waiting) if self._newest_next else self._waiting
            slot = next((slot for slot in order if len(self._running) < slot.limit), None)
            if slot is None:
                return
            self._newest_next = not self._newest_next
            self._waiting.remove(slot)
            self._running.add(slot)
            self._fresh.add(slot)
            slot.granted.set()
