"""Keeps track of who is between two pods, and of who waits for room."""

from collections import Counter

from userruntime.manager.cache import Key
from userruntime.pod.observed import ObservedPod


class PlaceTracker:
    """Each method returns the runtimes that the change concerns."""

    def __init__(self) -> None:
        self.kept: Counter[str] = Counter()
        self.contested: Counter[str | None] = Counter()
        self._keepers: dict[Key, str] = {}
        self._waiting: set[Key] = set()

    def keep(self, key: Key, node: str | None) -> set[Key]:
        is_new = node is not None and node not in self.kept
        if old := self._keepers.pop(key, None):
            self.kept -= Counter([old])
        if node:
            self._keepers[key] = node
            self.kept[node] += 1
        return self._waiting if is_new else set()

    def pod_changed(self, key: Key, old: ObservedPod | None, new: ObservedPod | None) -> set[Key]:
        self._waiting.discard(key)
        if new and new.waits_for_room and new.labelled:
            self._waiting.add(key)
            self.contested[new.pinned_to] += 1
        if not (old and old.waits_for_room and old.labelled):
            return set()
        self.contested -= Counter([old.pinned_to])
        return set() if old.pinned_to in self.contested else set(self._keepers)
