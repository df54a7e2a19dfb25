"""When a user's disk use is worth a warning, and when their pod must stop."""

from typing import NamedTuple

from userruntime.api.reasons import Reason
from userruntime.api.sizes import parse_size

_NEAR = 0.8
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

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self.bytes + other.bytes, self.files + other.files)

    def above(self, other: "Amount") -> "Amount":
        return Amount(max(0, self.bytes - other.bytes), max(0, self.files - other.files))

    def least(self, other: "Amount") -> "Amount":
        return Amount(min(self.bytes, other.bytes), min(self.files, other.files))


SLACK = Amount(_SLACK_BYTES, _SLACK_FILES)


def quota_level(used: str, limit: str) -> Reason | None:
    """Both are sizes as status shows them, so that the level agrees with what a reader sees."""
    share = parse_size(used) / parse_size(limit)
    return Reason.OVER_QUOTA if share > 1 else Reason.NEAR_QUOTA if share >= _NEAR else None


def bytes_to_next_level(used: int, limit: int) -> int:
    """How much the user can write before anything about their quota changes."""
    ahead = (int(limit * _NEAR) - used, limit - used)
    return max(_SLACK_BYTES, min(limit // 10, next((n for n in ahead if n > 0), 0)))


def keeps_growing(used: int, least_while_over: int | None) -> bool:
    return least_while_over is not None and used > least_while_over + _SLACK_BYTES


def is_nearly_full(size: Amount, free: Amount, fall_per_second: Amount) -> bool:
    """The faster it fills, the earlier, since stopping a pod takes a few seconds."""
    least = (min(size.bytes * _LEAST_RESERVE, _ENOUGH_RESERVE_BYTES), size.files * _LEAST_RESERVE)
    return any(
        left < min(max(reserve, rate * _SECONDS_TO_STOP), total * _GREATEST_RESERVE)
        for total, left, rate, reserve in zip(size, free, fall_per_second, least, strict=True)
    )


def takes_too_much(growth: Amount, size: Amount, free: Amount) -> bool:
    """`growth` is one user's, since the disk became nearly full."""
    return any(
        left < total * _GREATEST_RESERVE and grown > max(slack, left * _FAIR_SHARE)
        for grown, total, left, slack in zip(growth, size, free, SLACK, strict=True)
    )
