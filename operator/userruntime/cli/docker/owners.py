"""Works out whose each container is, and which parts of its text stand for that."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from userruntime.cli.docker.container import Container
from userruntime.cli.flags import Problem
from userruntime.mounts import paths

_MOST_VARIABLE_PLACES = 6


class Owner(NamedTuple):
    user: str
    agent: str | None

    @property
    def values(self) -> dict[str, str]:
        return {paths.USER: self.user} | ({paths.AGENT: self.agent} if self.agent else {})


def identity(container: Container, source: str, placeholder: str) -> str | None:
    """The user or agent by `label:KEY`, `env:NAME` or `path:PATTERN`."""
    match source.split(":", 1):
        case ["label", key]:
            found = container.labels.get(key)
        case ["env", name]:
            found = container.env.get(name)
        case ["path", pattern] if placeholder in paths.split(pattern):
            found = _in_path(container, pattern, placeholder)
        case _:
            raise Problem(f"{source!r} is not label:KEY, env:NAME or path:/data/{placeholder}")
    return found if found and paths.is_identity(found) else None


def _in_path(container: Container, pattern: str, placeholder: str) -> str | None:
    before, _, after = re.escape(paths.normalize(pattern)).partition(re.escape(placeholder))
    regex = re.sub(r"\\\{(user|agent)\\\}", "[^/]+", f"{before}([^/]+){after}")
    found = {match[1] for bind in container.binds if (match := re.fullmatch(regex, bind.source))}
    return found.pop() if len(found) == 1 else None


def infer_source(containers: Sequence[Container], placeholder: str) -> str | None:
    """The source that names the most different mounted directories."""
    named: defaultdict[str, set[str | None]] = defaultdict(set)
    for container in containers:
        directories = {name for bind in container.binds for name in paths.split(bind.source)}
        for source in _possible_sources(container, placeholder):
            if (name := identity(container, source, placeholder)) in directories:
                named[source].add(name)
    return max(named, key=lambda source: len(named[source]), default=None)


def _possible_sources(container: Container, placeholder: str) -> Iterator[str]:
    word = placeholder.strip("{}")
    for kind, keys in (("label", container.labels), ("env", container.env)):
        yield from (f"{kind}:{key}" for key in keys if re.search(f"(?i){word}.?(id|name)?$", key))
    if placeholder == paths.USER:  # as in the container "agent-7" that mounts /data/7
        for bind in container.binds:
            *parents, name = paths.split(bind.source) or ("",)
            if not bind.read_only and re.search(rf"[-_.]{re.escape(name)}$", container.name):
                yield f"path:{paths.join([*parents, placeholder])}"


def readings(text: str, owner: Owner, *, word: str = "A-Za-z0-9$") -> list[str]:
    """Each pattern that gives `text` for this owner, the most general first.

    `word` has the characters that may not touch a placeholder. Whether the 7 in user 7's
    WORKERS=7 is one, only the other users' containers can tell.
    """
    names = "|".join(map(re.escape, sorted(owner.values.values(), key=len, reverse=True)))
    parts = re.split(f"(?<![{word}])({names})(?![{word}])", text)
    choices = [
        [*(key for key, value in owner.values.items() if index % 2 and value == part), part]
        for index, part in enumerate(parts)
    ]
    few = len(parts) // 2 <= _MOST_VARIABLE_PLACES
    mixes = product(*choices) if few else ([choice[end] for choice in choices] for end in (0, -1))
    return sorted(map("".join, mixes), key=lambda mix: -sum(key in mix for key in owner.values))


def several_users(owners: Iterable[Owner]) -> bool:
    """What only one user has, in however many containers, is not shown to be anybody else's."""
    return len({owner.user for owner in owners}) > 1
