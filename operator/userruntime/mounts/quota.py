"""When a user's disk use is worth a warning, and when their pod must stop."""

from collections.abc import Collection
from typing import NamedTuple

from userruntime.api.reasons import Reason
from userruntime.api.sizes import format_size, parse_size
from userruntime.mounts import paths

_NEAR = 0.8
_REPORTED_CHANGE = 0.05
# Growth below this is forgiven, so that a user who is cleaning up can keep a shell history.
_SLACK_BYTES = 2**20
_SLACK_FILES = 1000
_LEAST_RESERVE, _GREATEST_RESERVE = 0.05, 0.25
_ENOUGH_RESERVE_BYTES = 20 * 2**30
_SECONDS_TO_STOP = 10
# Each user may add this part of what is left of a nearly full disk.
_FAIR_SHARE = 1 / 8


class Amount(NamedTuple):
    """Of a filesystem's two resources."""

    bytes: int = 0
    files: int = 0

    def plus(self, other: Amount) -> Amount:
        return Amount(self.bytes + other.bytes, self.files + other.files)

    def above(self, other: Amount) -> Amount:
        return Amount(max(0, self.bytes - other.bytes), max(0, self.files - other.files))

    def least(self, other: Amount) -> Amount:
        return Amount(min(self.bytes, other.bytes), min(self.files, other.files))

    def most(self, other: Amount) -> Amount:
        return Amount(max(self.bytes, other.bytes), max(self.files, other.files))


SLACK = Amount(_SLACK_BYTES, _SLACK_FILES)


def own_pattern(path: str, user: str, reserved: Collection[str]) -> paths.Pattern | None:
    """What a path that ends in {user} adds to this user's use. None if it cannot be theirs."""
    *above, last = paths.parse_pattern(path)
    name = last.prefix + user
    return (*above, paths.Segment(name)) if last.can_match(name, reserved) else None


def quota_level(used: str, limit: str) -> Reason | None:
    """Both are sizes as status shows them, so that the level agrees with what a reader sees."""
    share = parse_size(used) / parse_size(limit)
    return Reason.OVER_QUOTA if share > 1 else Reason.NEAR_QUOTA if share >= _NEAR else None


def is_news(reported: str | None, used: int, limit: str) -> bool:
    """Whether a measurement is worth a write to the API server."""
    if reported is None:
        return True
    moved = abs(used - parse_size(reported)) >= parse_size(limit) * _REPORTED_CHANGE
    crossed = quota_level(reported, limit) != quota_level(format_size(used), limit)
    return crossed or (moved and reported != format_size(used))


def bytes_to_next_level(used: int, limit: int) -> int:
    """How much the user can write before anything about their quota changes."""
    ahead = (int(limit * _NEAR) - used, limit - used)
    return max(_SLACK_BYTES, min(limit // 10, next((n for n in ahead if n > 0), 0)))


def keeps_growing(used: int, least_while_over: int | None) -> bool:
    return least_while_over is not None and used > least_while_over + _SLACK_BYTES


def find_shortage(size: Amount, free: Amount, fall_per_second: Amount) -> Amount:
    """How much of each reserve is gone. It grows with the pace, since a stop takes seconds."""
    least = (min(size.bytes * _LEAST_RESERVE, _ENOUGH_RESERVE_BYTES), size.files * _LEAST_RESERVE)
    reserves = (
        int(min(max(reserve, rate * _SECONDS_TO_STOP), total * _GREATEST_RESERVE))
        for total, rate, reserve in zip(size, fall_per_second, least, strict=True)
    )
    return Amount(*reserves).above(free)


class ReserveUse(NamedTuple):
    """One user's use of a disk, since it became nearly full."""

    least: Amount
    last_fair: Amount
    """Their share shrinks as others write, and that alone must not stop them."""

    def after(self, used: Amount, free: Amount, shortage: Amount) -> ReserveUse | None:
        """None if the user must stop."""
        least = self.least.least(used)
        growth, news = used.above(least), used.above(self.last_fair)
        unfair = [
            new > slack
            for short, grown, left, new, slack in zip(
                shortage, growth, free, news, SLACK, strict=True
            )
            if short and grown > max(slack, left * _FAIR_SHARE)
        ]
        if any(unfair):
            return None
        return ReserveUse(least, self.last_fair.least(used) if unfair else used)
