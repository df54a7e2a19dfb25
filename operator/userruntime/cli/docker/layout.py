"""Finds the mounts that all containers have, and the workspaces that only some do."""

import os.path
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import PurePosixPath

from userruntime.api.names import slug
from userruntime.api.profile import AcceptedPath
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.cli.docker.container import Bind, filled, note
from userruntime.cli.docker.owners import Fleet, Member
from userruntime.mounts import paths
from userruntime.mounts.overlap import names_to_reserve
from userruntime.mounts.profiles import find_root_problem

_NO_ROOT = "if it is a directory, install a root for it, and pass --data-root or --read-only-root"
_NOT_EVERYBODYS = (
    "nothing shows that it is everybody's. If it is, pass --shared with this path. If it is one"
    " user's, move it to a directory that has just the user's name"
)


def infer_layout(fleet: Fleet, shared: Sequence[str], settings: Settings) -> Json:
    """The part of a profile's spec that is about directories. Members get their workspaces."""
    options = [(m, bind, _patterns(bind, m)) for m in fleet for bind in m.binds]
    support = Counter(pattern for _, _, patterns in options for pattern in patterns)
    holders = defaultdict[Bind, dict[Member, str]](dict)
    for member, bind, patterns in options:
        if re.search("[{}*]", bind.source + bind.target):
            note("a profile's paths cannot have {, } or *", member, refusing=bind.source)
        else:
            holders[max(patterns, key=support.__getitem__)][member] = bind.source

    mounts: list[Bind] = []
    rules: set[str] = set()
    workspaces: list[tuple[Member, str]] = []
    for pattern, having in sorted(holders.items()):
        path, lacking = pattern.source, [member for member in fleet if member not in having]
        # Two users have the very same directory.
        seen_shared = len({(m.owner, s) for m, s in having.items()}) > len(set(having.values()))
        mounted = AcceptedPath.model_construct(path=path, writable=not pattern.read_only)
        if find_root_problem(mounted, settings):
            note(f"not carried: --volume {path}: {_NO_ROOT}", *having)
        elif rule := _workspace_rule(pattern, [*having], shared, bool(lacking), seen_shared):
            rules.add(rule)
            workspaces += having.items()
            note(f"{rule} is a workspace: any runtime that lists it gets it", *having)
        elif paths.USER not in path and (path in shared or (seen_shared and not lacking)):
            mounts.append(pattern)
            note(f"every user, and every future one, gets {path}", *fleet)
        elif paths.USER not in path:
            note(_NOT_EVERYBODYS, *having, refusing=path)
        elif len(lacking) < len(having):
            mounts.append(pattern)
            note(f"{path} will be mounted, as it is for the others", *lacking)
        else:
            note("few containers have it; give them a profile of their own", *having, refusing=path)

    sources = [*(mount.source for mount in mounts), *rules]
    reserved = names_to_reserve(sources, sources)
    spec: Json = filled(reservedNames=reserved) | {"mounts": _named(mounts)}
    if rules:
        root = _workspace_root(rules, mounts)
        allow = [{"path": os.path.relpath(rule, root)} | _shared(rule) for rule in sorted(rules)]
        spec["workspaces"] = {"root": root, "allow": allow}
        for member, path in workspaces:
            member.spec.setdefault("workspaces", []).append(os.path.relpath(path, root))
    return spec


def _patterns(bind: Bind, member: Member) -> list[Bind]:
    sources, targets = (member.readings(path, word="^/") for path in bind[:2])
    pairs = zip(sources, targets, strict=True) if sources == targets else product(sources, targets)
    return [Bind(source, target, bind.read_only) for source, target in pairs]


def _workspace_rule(
    bind: Bind, having: Fleet, shared: Sequence[str], some_lack: bool, seen: bool
) -> str | None:
    """A workspace is writable, and has the same path inside. `seen`: two users have it."""
    path, user = bind.source, having[0].owner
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
        mounts[name] = filled(
            name=name,
            hostPath=bind.source,
            mountPath=bind.target if bind.target != bind.source else None,
            mode="1777" if bind.target == "/tmp" else None,
        ) | ({"readOnly": True} if bind.read_only else _shared(bind.source))
    return list(mounts.values())
