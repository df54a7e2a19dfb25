"""An in-memory copy of one resource, kept as slim records."""

import math
from collections.abc import Callable, Container
from typing import NamedTuple, Protocol

from userruntime.api.schema import Json


class Key(NamedTuple):
    """An object's namespace and name. The namespace is empty for a cluster-scoped one."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Versioned(Protocol):
    @property
    def uid(self) -> str: ...
    @property
    def version(self) -> int: ...


_REMEMBERED_DELETIONS = 4096


def key_of(body: Json) -> Key:
    return Key(body["metadata"].get("namespace", ""), body["metadata"]["name"])


class Cache[R: Versioned]:
    """Fed by an informer, and by the replies to our own writes so that it is never behind them.

    A reply and a watch event can arrive in either order, so the newer resourceVersion wins.
    """

    def __init__(
        self,
        read: Callable[[Json], R],
        on_change: Callable[[Key, R | None, R | None], None],
        on_sync: Callable[[], None] = lambda: None,
    ) -> None:
        self._read = read
        self.records: dict[Key, R] = {}
        self.synced = False
        self._listeners = [on_change]
        self._on_sync = on_sync
        self._deleted: dict[str, float] = {}
        """Tombstones: each deleted UID's last version, so that a late event cannot bring it back.

        A higher version can: the object had only stopped matching a field selector.
        """

    def subscribe(self, on_change: Callable[[Key, R | None, R | None], None]) -> None:
        self._listeners.append(on_change)

    def get(self, key: Key) -> R | None:
        return self.records.get(key)

    def put(self, body: Json) -> None:
        key, metadata = key_of(body), body["metadata"]
        old = self.records.get(key)
        newest = max(old.version if old else 0, self._deleted.get(metadata["uid"], 0))
        if int(metadata["resourceVersion"]) > newest:
            self._set(key, self._read(body))

    def delete(self, body: Json) -> None:
        self.put(body)  # the last state says how it ended
        metadata = body["metadata"]
        self.forget(key_of(body), metadata["uid"], int(metadata["resourceVersion"]))

    def delete_by_reply(self, body: Json) -> None:
        """The reply to a DELETE has the last state too, but may have no resourceVersion."""
        key, uid = key_of(body), body["metadata"]["uid"]
        if (old := self.records.get(key)) and old.uid == uid:
            self._set(key, self._read(body))
        self.forget(key, uid)

    def forget(self, key: Key, uid: str, last_version: float = math.inf) -> None:
        self._deleted[uid] = last_version
        if len(self._deleted) > _REMEMBERED_DELETIONS:
            del self._deleted[next(iter(self._deleted))]
        if (old := self.records.get(key)) and old.uid == uid:
            self._set(key, None)

    def retain(self, uids: Container[str], list_version: int) -> None:
        """Drops what a list lacks, since a deletion during a gap in the watch has no event.

        A record that is newer than the list came from one of our own writes, and stays.
        """
        for key, record in list(self.records.items()):
            if record.uid not in uids and record.version <= list_version:
                self.forget(key, record.uid, list_version)

    def mark_synced(self) -> None:
        """Call it each time that a whole list has been put in."""
        self.synced = True
        self._on_sync()

    def _set(self, key: Key, new: R | None) -> None:
        old = self.records.pop(key, None)
        if new is not None:
            self.records[key] = new
        for listener in self._listeners:
            listener(key, old, new)
