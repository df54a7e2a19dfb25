"""Works out whose each container is, and which parts of its text stand for that."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from userruntime.api.schema import Json
from userruntime.cli.docker.container import Container, note
from userruntime.cli.flags import Problem
from userruntime.mounts import paths

_MOST_READINGS = 1000


class Member(Container):
    """A container that has an owner. What the profile cannot say of it is collected here."""

    owner: str
    agent: str | None
    spec: Json = {}
    metadata: Json = {}

    def __hash__(self) -> int:
        return hash((self.owner, self.agent))

    def readings(self, text: str, word: str = "A-Za-z0-9$") -> list[str]:
        """Each pattern that gives `text` for this owner, the most general first.

        `word` has the characters that may not touch a placeholder. Whether the 7 in user 7's
        WORKERS=7 is one, only the other users' containers can tell.
        """
        values = {paths.USER: self.owner} | ({paths.AGENT: self.agent} if self.agent else {})
        names = "|".join(map(re.escape, sorted(values.values(), key=len, reverse=True)))
        parts = re.split(f"(?<![{word}])({names})(?![{word}])", text)
        choices = [
            [*(key for key in values if index % 2 and values[key] == part), part]
            for index, part in enumerate(parts)
        ]
        mixes = dict.fromkeys([*map("".join, islice(product(*choices), _MOST_READINGS)), text])
        return sorted(mixes, key=lambda mix: -sum(key in mix for key in values))


Fleet = list[Member]


def several_users(members: Iterable[Member]) -> bool:
    """What only one user has, in however many containers, is not shown to be anybody else's."""
    return len({member.owner for member in members}) > 1


def find_owners(
    containers: Sequence[Container], user_from: str | None, agent_from: str | None
) -> Fleet:
    if not (user_from := user_from or _infer_source(containers, paths.USER)):
        raise Problem(
            "cannot tell which user a container belongs to; pass --user-from with label:KEY,"
            " env:NAME or a path such as path:/opt/mao-data/uploads/{user}"
        )
    agent_from = agent_from or _infer_source(containers, paths.AGENT)
    also = f", and the agent from {agent_from}" if agent_from else ""
    fleet: dict[tuple[str, str | None], Member] = {}
    for container in sorted(containers, key=lambda container: not container.running):
        user = _identity(container, user_from, paths.USER)
        agent = _identity(container, agent_from, paths.AGENT) if agent_from else None
        if user is None or (agent_from and not agent):
            source = agent_from if user else user_from
            container.notes = {("", f"skipped: {source} gives no valid name")}
        elif not (other := fleet.get((user, agent))):
            note(f"the user is taken from {user_from}{also}", container)
            # Not a copy: the two share their notes.
            fleet[user, agent] = Member.model_construct(**dict(container), owner=user, agent=agent)
        elif container.running:
            raise Problem(
                f"{other.name} and {container.name} both run for user {user}; tell them apart"
                " with --agent-from, or import each kind of container with its own --profile"
            )
        else:
            container.notes = {("", "skipped: it is stopped, and its user has another container")}
    if not fleet:
        raise Problem(f"no container has a valid name in {user_from}")
    return [fleet[owner] for owner in sorted(fleet)]


def _identity(container: Container, source: str, placeholder: str) -> str | None:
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


def _infer_source(containers: Sequence[Container], placeholder: str) -> str | None:
    """The source that names the most different mounted directories."""
    named: defaultdict[str, set[str | None]] = defaultdict(set)
    for container in containers:
        directories = {name for bind in container.binds for name in paths.split(bind.source)}
        for source in _possible_sources(container, placeholder):
            if (name := _identity(container, source, placeholder)) in directories:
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
