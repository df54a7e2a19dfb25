"""Paths and path patterns, compared by segment and never as strings."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from userruntime.api.names import ASIDE_DIRECTORY, IDENTITY_PATTERN, INCOMING_DIRECTORY

USER = "{user}"
AGENT = "{agent}"
ANY = "*"
SEGMENT_BYTES = 255

is_identity = re.compile(IDENTITY_PATTERN).fullmatch


def split(path: str) -> tuple[str, ...]:
    return tuple(segment for segment in path.split("/") if segment)


def join(segments: Iterable[str]) -> str:
    return "/" + "/".join(segments)


def normalize(path: str) -> str:
    return join(split(path))


def relative_to(path: str, root: str) -> tuple[str, ...] | None:
    """The segments of `path` beneath `root`: empty for the root itself, None if outside it."""
    segments, root_segments = split(path), split(root)
    depth = len(root_segments)
    return segments[depth:] if segments[:depth] == root_segments else None


class Segment(NamedTuple):
    """A literal, or a prefix followed by {user}, {agent} or *."""

    prefix: str
    variable: str = ""

    def __str__(self) -> str:
        return self.prefix + self.variable

    def can_match(self, name: str, reserved: Collection[str]) -> bool:
        """Whether some user, agent or workspace makes this segment that name."""
        if not self.variable:
            return name == self.prefix
        if not name.startswith(self.prefix) or name in (ASIDE_DIRECTORY, INCOMING_DIRECTORY):
            return False
        if self.variable == ANY:
            return name not in reserved
        rest = name.removeprefix(self.prefix)
        return rest not in reserved and is_identity(rest) is not None

    def matches(self, name: str, user: str, reserved: Collection[str]) -> bool:
        if self.variable == USER:
            return name == self.prefix + user
        return self.can_match(name, reserved)


Pattern = tuple[Segment, ...]


def parse_pattern(path: str) -> Pattern:
    return tuple(_parse_segment(text) for text in split(path))


def _parse_segment(text: str) -> Segment:
    variable = next((end for end in (USER, AGENT, ANY) if text.endswith(end)), "")
    return Segment(text.removesuffix(variable), variable)


def up_to_user(pattern: Pattern) -> Pattern | None:
    """The part that ends in {user}, and so matches users' own directories. None if it is shared."""
    variables = [segment.variable for segment in pattern]
    return pattern[: variables.index(USER) + 1] if USER in variables else None


def show(pattern: Pattern) -> str:
    return join(map(str, pattern))
