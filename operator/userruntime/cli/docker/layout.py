"""Finds the mounts that all containers have, and the workspaces that only some do."""

import os.path
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import PurePosixPath

from userruntime.api.names import slug
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.cli.docker.container import Bind, Container
from userruntime.cli.docker.notes import Notes
from userruntime.cli.docker.owners import Owner, readings
from userruntime.mounts import paths

_NOT_EVERYBODYS = (
    "nothing shows that it is everybody's. If it is, pass --shared with this path. If it is one"
    " user's, move it to a directory that has just the user's name"
)


def infer_layout(
    fleet: Mapping[Owner, Container], shared: Sequence[str], settings: Settings, notes: Notes
) -> tuple[Json, Mapping[Owner, list[str]]]:
    """The part of a profile's spec that is about directories, and each owner's workspaces."""
    options = [(o, bind, _patterns(bind, o)) for o, c in fleet.items() for bind in c.binds]
    support = Counter(pattern for _, _, patterns in options for pattern in patterns)
    holders: defaultdict[Bind, dict[Owner, str]] = defaultdict(dict)
    for owner, bind, patterns in options:
        if re.search("[{}*]", bind.source + bind.target):
            notes.refuse(bind.source, "a profile's paths cannot have {, } or *", fleet[owner])
        else:
            holders[max(patterns, key=support.__getitem__)][owner] = bind.source

    mounts: list[Bind] = []
    rules: set[str] = set()
    workspaces: defaultdict[Owner, list[str]] = defaultdict(list)
    for pattern, sources in sorted(holders.items()):
        path, having = pattern.source, [fleet[owner] for owner in sources]
        lacking = [container for owner, container in fleet.items() if owner not in sources]
        # Two users have the very same directory.
        seen_shared = len({(o.user, s) for o, s in sources.items()}) > len(set(sources.values()))
        if advice := _outside_roots(pattern, settings):
            notes.add(f"not carried: --volume {path}: {advice}", *having)
        elif rule := _workspace_rule(pattern, sources, shared, bool(lacking), seen_shared):
            rules.add(rule)
            for owner, source in sources.items():
                workspaces[owner].append(source)
            notes.add(f"{rule} is a workspace: any runtime that lists it gets it", *having)
        elif paths.USER not in path and (path in shared or (seen_shared and not lacking)):
            mounts.append(pattern)
            notes.add(f"every user, and every future one, gets {path}", *fleet.values())
        elif paths.USER not in path:
            notes.refuse(path, _NOT_EVERYBODYS, *having)
        elif len(lacking) < len(having):
            mounts.append(pattern)
            notes.add(f"{path} will be mounted, as it is for the others", *lacking)
        else:
            notes.refuse(path, "few containers have it; give them a profile of their own", *having)

    reserved = _reserved_names([*(mount.source for mount in mounts), *rules])
    spec: Json = ({"reservedNames": reserved} if reserved else {}) | {"mounts": _named(mounts)}
    if not rules:
        return spec, {}
    root = _workspace_root(rules, mounts)
    allow = [{"path": os.path.relpath(rule, root)} | _shared(rule) for rule in sorted(rules)]
    relative = {o: [os.path.relpath(path, root) for path in own] for o, own in workspaces.items()}
    return {**spec, "workspaces": {"root": root, "allow": allow}}, relative


def _patterns(bind: Bind, owner: Owner) -> list[Bind]:
    sources, targets = (readings(path, owner, word="^/") for path in bind[:2])
    pairs = zip(sources, targets, strict=True) if sources == targets else product(sources, targets)
    return [Bind(source, target, bind.read_only) for source, target in pairs]


def _outside_roots(bind: Bind, settings: Settings) -> str | None:
    read_only_roots = settings.read_only_roots if bind.read_only else ()
    if any(paths.relative_to(bind.source, root) for root in settings.data_roots) or any(
        paths.relative_to(bind.source, root) is not None for root in read_only_roots
    ):
        return None
    setting, flag = ("readOnlyRoots", "read-only") if bind.read_only else ("dataRoots", "data")
    return f"if it is a directory, add a root to the chart's {setting}, and pass --{flag}-root here"


def _workspace_rule(
    bind: Bind, sources: Mapping[Owner, str], shared: Sequence[str], some_lack: bool, seen: bool
) -> str | None:
    """A workspace is writable, and has the same path inside. `seen`: two users have it."""
    path, user = bind.source, next(iter(sources)).user
    if bind.read_only or path != bind.target or "{" in path:
        return None
    if not seen and path not in shared and path.endswith((f"-{user}", f"_{user}")):
        return path.removesuffix(user) + paths.USER
    wildcards = (rule for rule in shared if rule.startswith("/") and paths.ANY in rule)
    declared = filter(PurePosixPath(path).match, wildcards)
    return next(declared, path if some_lack and (seen or path in shared) else None)


def _workspace_root(rules: Iterable[str], mounts: Iterable[Bind]) -> str:
    """The directory that has the users' own workspaces, if the others lie in it too."""
    common = os.path.commonpath([os.path.dirname(rule) for rule in rules])
    parents = (os.path.dirname(bind.source) for bind in mounts if bind.source.endswith(paths.USER))
    above = [parent for parent in parents if paths.relative_to(common, parent) is not None]
    return max(above, key=len, default=common)


def _shared(path: str) -> Json:
    return {} if paths.USER in path else {"sharedWritable": True}


def _named(binds: Iterable[Bind]) -> list[Json]:
    mounts: dict[str, Json] = {}
    for bind in binds:
        last = [name for name in paths.split(bind.source) if "{" not in name][-1:]
        name = slug("".join(last)).removeprefix("userruntime-") or "mount"
        while name in mounts:
            name += f"-{len(mounts) + 1}"
        mount: Json = {"name": name, "hostPath": bind.source}
        if bind.target != bind.source:
            mount["mountPath"] = bind.target
        if bind.target == "/tmp":
            mount["mode"] = "1777"
        mounts[name] = mount | ({"readOnly": True} if bind.read_only else _shared(bind.source))
    return list(mounts.values())


def _reserved_names(patterns: Iterable[str]) -> list[str]:
    """The literals that stand beside a placeholder, which no user may then be called."""
    children: defaultdict[paths.Pattern, set[paths.Segment]] = defaultdict(set)
    for pattern in map(paths.parse_pattern, patterns):
        for depth, segment in enumerate(pattern):
            children[pattern[:depth]].add(segment)
    return sorted(
        {
            literal.prefix.removeprefix("" if other.variable == paths.ANY else other.prefix)
            for siblings in children.values()
            for literal, other in product(siblings, siblings)
            if not literal.variable and other.variable and other.can_match(literal.prefix, ())
        }
    )
