"""Keeps count of one profile's rollout."""

from collections import Counter, OrderedDict

from userruntime.api.profile import Rollout
from userruntime.manager.cache import Key
from userruntime.reconcile.pacing import BlockedBy, budget
from userruntime.reconcile.rollout import FAILURES, RolloutState


class RolloutTracker:
    """A profile's runtimes: the state of each, which hold a slot, and which wait for one."""

    def __init__(self) -> None:
        self.members: set[Key] = set()
        self.counts: Counter[RolloutState] = Counter()
        self.pending: set[Key] = set()
        """Not yet reconciled since the profile changed, so `counts` has their old state."""
        self._stopped: set[Key] = set()
        self._states: dict[Key, RolloutState] = {}
        self._failures: dict[RolloutState, dict[Key, str]] = {kind: {} for kind in FAILURES}
        self._recorded_slots: set[Key] = set()
        self._reserved_slots: set[Key] = set()
        self._waiting: OrderedDict[Key, None] = OrderedDict()
        self._admitted: set[Key] = set()

    @property
    def slots_taken(self) -> int:
        return len(self._recorded_slots) + len(self._reserved_slots - self._recorded_slots)

    @property
    def first_failure(self) -> str | None:
        for failures in self._failures.values():
            if failures:
                key = min(failures)
                return f"{key}: {failures[key]}"
        return None

    def free_slots(self, rollout: Rollout) -> int:
        return budget(rollout, len(self.members) - len(self._stopped)) - self.slots_taken

    def observe(self, key: Key, *, stopped: bool, holds_slot: bool) -> None:
        """Records what the runtime's stored status says."""
        self.members.add(key)
        _include(self._stopped, key, stopped)
        _include(self._recorded_slots, key, holds_slot)

    def remove(self, key: Key) -> None:
        self.set_state(key, None)
        for keys in (self.members, self._stopped, self._recorded_slots, self._reserved_slots):
            keys.discard(key)

    def reserve_slot(self, key: Key, reserved: bool) -> None:
        """Covers the time from deciding to take a slot until we know whether status has it."""
        _include(self._reserved_slots, key, reserved)

    def set_state(self, key: Key, state: RolloutState | None, failure: str = "") -> None:
        self.pending.discard(key)
        self._admitted.discard(key)
        if (old := self._states.pop(key, None)) is not None:
            self.counts[old] -= 1
            self._failures.get(old, {}).pop(key, None)
        if state is BlockedBy.SLOT:
            self._waiting.setdefault(key)
        else:
            self._waiting.pop(key, None)
        if state is not None:
            self._states[key] = state
            self.counts[state] += 1
            if state in FAILURES:
                self._failures[state][key] = failure

    def admit_waiting(self, rollout: Rollout) -> list[Key]:
        """The longest-waiting runtimes, one for each free slot.

        Each counts against the free slots until its next `set_state`, whether it takes one or not.
        """
        count = min(len(self._waiting), self.free_slots(rollout) - len(self._admitted))
        keys = [self._waiting.popitem(last=False)[0] for _ in range(count)]
        self._admitted.update(keys)
        return keys


def _include(keys: set[Key], key: Key, wanted: bool) -> None:
    if wanted:
        keys.add(key)
    else:
        keys.discard(key)
