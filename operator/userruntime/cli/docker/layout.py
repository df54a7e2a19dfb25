"""Finds the mounts that all containers have, and the workspaces that only some do."""

import os.path
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

from userruntime.api.names import slug
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.cli.docker.container import Bind, Container
from userruntime.cli.docker.notes import Notes
from userruntime.cli.docker.owners import Owner, ranking, readings
from userruntime.mounts import paths


class Layout(NamedTuple):
    spec: Json
    """The part of a profile's spec that is about directories."""
    workspaces: Mapping[Owner, list[str]]


def infer_layout(fleet: Mapping[Owner, Container], settings: Settings, notes: Notes) -> Layout:
    options: dict[Owner, dict[Bind, list[Bind]]] = {owner: {} for owner in fleet}
    for owner, container in fleet.items():
        for bind in sorted(container.binds):
            options[owner][bind] = _patterns(bind, owner)
    _, best = ranking([p for ps in binds.values() for p in ps] for binds in options.values())
    holders: defaultdict[Bind, dict[Owner, str]] = defaultdict(dict)
    for owner, binds in options.items():
        for bind, patterns in binds.items():
            holders[best(patterns)][owner] = bind.source

    mounts: list[Bind] = []
    rules: set[str] = set()
    workspaces: defaultdict[Owner, list[str]] = defaultdict(list)
    for pattern, sources in sorted(holders.items()):
        lacking = [container for owner, container in fleet.items() if owner not in sources]
        own = paths.USER in pattern.source
        option = f"--volume {pattern.source}"
        if advice := _outside_roots(pattern, settings):
            notes.left_out(option, advice, *map(fleet.__getitem__, sources))
        elif not own and (rule := _workspace_rule(pattern, sources, on_request=bool(lacking))):
            rules.add(rule)
            for owner, source in sources.items():
                workspaces[owner].append(source)
                if paths.USER not in rule:
                    notes.add(f"any runtime may ask for the workspace {rule}", fleet[owner])
        elif not lacking or (len(lacking) < len(sources) and (own or pattern.read_only)):
            mounts.append(pattern)
            notes.add(f"{pattern.source} will be mounted, as it is for the others", *lacking)
        else:
            advice = "not every container has it; give those that do a profile of their own"
            notes.left_out(option, advice, *map(fleet.__getitem__, sources))

    spec: Json = {"mounts": _named(mounts)}
    if reserved := _reserved_names([*(mount.source for mount in mounts), *rules]):
        spec = {"reservedNames": reserved, **spec}
    if not rules:
        return Layout(spec, {})
    root = _workspace_root(rules, mounts)
    allow = [{"path": os.path.relpath(rule, root)} | _shared(rule) for rule in sorted(rules)]
    relative = {o: [os.path.relpath(path, root) for path in own] for o, own in workspaces.items()}
    return Layout({**spec, "workspaces": {"root": root, "allow": allow}}, relative)


def _patterns(bind: Bind, owner: Owner) -> list[Bind]:
    sources, targets = (readings(path, owner, word="^/") for path in bind[:2])
    if bind.source == bind.target:
        return [Bind(source, source, bind.read_only) for source in sources]
    return [Bind(source, target, bind.read_only) for source, target in product(sources, targets)]


def _outside_roots(bind: Bind, settings: Settings) -> str | None:
    read_only_roots = settings.read_only_roots if bind.read_only else ()
    if any(paths.relative_to(bind.source, root) for root in settings.data_roots) or any(
        paths.relative_to(bind.source, root) is not None for root in read_only_roots
    ):
        return None
    setting, flag = ("readOnlyRoots", "read-only") if bind.read_only else ("dataRoots", "data")
    return (
        f"it is not beneath an installed root. If it is a directory, add a root for it to the"
        f" chart's {setting}, and pass --{flag}-root here"
    )


def _workspace_rule(bind: Bind, sources: Mapping[Owner, str], *, on_request: bool) -> str | None:
    """A workspace is writable, and has the same path inside. Its name often has a prefix."""
    parent, name = os.path.split(bind.source)
    if bind.read_only or bind.source != bind.target or paths.AGENT in bind.source:
        return None
    user = next(iter(sources)).user
    if len({owner.user for owner in sources}) == 1 and name.endswith((f"-{user}", f"_{user}")):
        return f"{parent}/{name.removesuffix(user)}{paths.USER}"
    prefix = re.match(r"[^-_]+[-_]", name)
    return (f"{parent}/{prefix[0]}{paths.ANY}" if prefix else bind.source) if on_request else None


def _workspace_root(rules: Iterable[str], mounts: Iterable[Bind]) -> str:
    """The directory that has the users' own workspaces, if the others lie in it too."""
    common = os.path.commonpath([os.path.dirname(rule) for rule in rules])
    parents = (os.path.dirname(one.source) for one in mounts if one.source.endswith(paths.USER))
    above = [parent for parent in parents if paths.relative_to(common, parent) is not None]
    return max(above, key=len, default=common)


def _shared(path: str) -> Json:
    return {} if paths.USER in path else {"sharedWritable": True}


def _named(binds: Iterable[Bind]) -> list[Json]:
    mounts: dict[str, Json] = {}
    for bind in binds:
        last = [name for name in paths.split(bind.source) if "{" not in name][-1]
        name = stem = slug(last).removeprefix("userruntime-") or "mount"
        if name in mounts:
            name = f"{stem}-{len(mounts) + 1}"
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
