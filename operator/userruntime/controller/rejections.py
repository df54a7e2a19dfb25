"""Remembers which pods the API server would not take, and when to ask again."""

from userruntime.manager.cache import Key
from userruntime.manager.queue import Backoff
from userruntime.pod.desired import DesiredPod
from userruntime.reconcile.state import Rejection

# A server error that lasts this long is reported as a rejection, or it would show only in our log.
_LASTING_ERROR_SECONDS = 10


class Rejections:
    """The last rejection of each runtime's pod. It is kept in memory only."""

    def __init__(self) -> None:
        self._delays = Backoff(first=1, longest=20)
        self._rejections: dict[Key, Rejection] = {}
        self._failing_since: dict[Key, float] = {}

    def get(self, key: Key) -> Rejection | None:
        return self._rejections.get(key)

    def add(
        self, key: Key, desired: DesiredPod, message: str, now: float, *, is_refusal: bool
    ) -> None:
        retry_at = now + self._delays.next_delay(key)
        self._rejections[key] = Rejection(desired.fingerprints, message, retry_at, is_refusal)

    def error_has_lasted(self, key: Key, now: float) -> bool:
        return now - self._failing_since.setdefault(key, now) >= _LASTING_ERROR_SECONDS

    def forget(self, key: Key) -> bool:
        """Whether there was one."""
        self._delays.reset(key)
        self._failing_since.pop(key, None)
        return self._rejections.pop(key, None) is not None
