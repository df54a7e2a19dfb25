"""The rule that keeps users apart: all mounts and patterns together form one unambiguous tree.

If no two children of a directory can match the same name, then a concrete path has one reading
and so one owner. If only literals lie beneath a mounted path, and only beneath read-only ones,
then no mount contains another user's directory and nobody can swap a mount's source for a link.
"""

from collections.abc import Collection, Iterable, Mapping
from itertools import product

from userruntime.api.profile import AcceptedPath, MountLayout
from userruntime.mounts.paths import ANY, Pattern, Segment, parse_pattern, show, split, up_to_user


def find_conflict(ours: MountLayout, theirs: MountLayout) -> str | None:
    """Why two layouts cannot share a disk. Pass one layout twice to check it alone."""
    our_patterns = [(path, parse_pattern(path.path)) for path in ours.paths]
    their_patterns = [(path, parse_pattern(path.path)) for path in theirs.paths]
    for (our_path, our), (their_path, their) in product(our_patterns, their_patterns):
        if fork := _fork(our, their):
            problem = _overlap(fork[0], ours, fork[1]) or _overlap(fork[1], theirs, fork[0])
            if problem:
                return f"{show(our)} and {show(their)} can be the same directory: {problem}"
        elif problem := _nesting(our_path, our, their) or _nesting(their_path, their, our):
            return problem
    return None


def names_to_reserve(ours: Iterable[str], others: Iterable[str]) -> list[str]:
    """The literals that stand beside our placeholders, which no user may then be called."""
    names = set()
    for our, other in product(map(parse_pattern, ours), map(parse_pattern, others)):
        fork = _fork(our, other)
        if fork and not fork[1].variable and fork[0].can_match(fork[1].prefix, ()):
            names.add(_matched_name(*fork))
    return sorted(names)


def find_reuse(layout: MountLayout, user_paths: Iterable[str]) -> str | None:
    """How a layout would give another meaning to a path that holds users' directories."""
    for path in sorted(user_paths):
        held = parse_pattern(path)
        others = [p for p in layout.paths if parse_pattern(p.path)[: len(held)] != held]
        before = layout.model_copy(update={"paths": [AcceptedPath(path=path, writable=True)]})
        if conflict := find_conflict(layout.model_copy(update={"paths": others}), before):
            return f"{path} still holds users' directories; move them away first ({conflict})"
    return None


def find_empty_start(old: MountLayout, new: MountLayout, user_paths: Collection[str]) -> str | None:
    """How an edit, such as a typo in a path, would give users empty directories for their own."""
    before, after = _writable_user_paths(old), _writable_user_paths(new)
    left = (before - after).intersection(user_paths)
    empty = (after - before).difference(user_paths)
    if not (left and empty):
        return None
    return (
        f"{min(left)} holds users' directories, and they would start empty in {min(empty)}; move"
        " the directories there first or, to leave them behind, remove the old path in one edit"
        " and add the new one in the next"
    )


def _writable_user_paths(layout: MountLayout) -> set[str]:
    patterns = (parse_pattern(mounted.path) for mounted in layout.paths if mounted.writable)
    return {show(own) for own in map(up_to_user, patterns) if own}


def exposes(path: str, own: Mapping[str, str | None], layout: MountLayout) -> bool:
    """Whether a concrete path is, contains or lies in a directory that is somebody else's.

    `own` maps {user} and {agent} to the values of the runtime that mounts `path`.
    """
    names = split(path)
    for pattern in (parse_pattern(mounted.path) for mounted in layout.paths):
        pairs = list(zip(pattern, names, strict=False))
        if all(segment.can_match(name, layout.reserved_names) for segment, name in pairs):
            contains = any(segment.variable for segment in pattern[len(names) :])
            if contains or any(
                segment.variable in own
                and name.removeprefix(segment.prefix) != own[segment.variable]
                for segment, name in pairs
            ):
                return True
    return False


def _fork(one: Pattern, other: Pattern) -> tuple[Segment, Segment] | None:
    return next(((a, b) for a, b in zip(one, other, strict=False) if a != b), None)


def _matched_name(segment: Segment, literal: Segment) -> str:
    return literal.prefix.removeprefix("" if segment.variable == ANY else segment.prefix)


def _overlap(segment: Segment, owner: MountLayout, sibling: Segment) -> str | None:
    if not segment.variable:
        return None
    if sibling.variable:
        overlaps = sibling.prefix.startswith(segment.prefix)
        return f"{segment} and {sibling} can match the same name" if overlaps else None
    if not segment.can_match(sibling.prefix, owner.reserved_names):
        return None
    name = _matched_name(segment, sibling)
    return f"move one, or add {name!r} to reservedNames wherever {segment} is used"


def _nesting(outer_path: AcceptedPath, outer: Pattern, inner: Pattern) -> str | None:
    beneath = inner[len(outer) :]
    if beneath and outer_path.writable:
        return f"{show(inner)} lies in the writable {show(outer)}, where a link could replace it"
    if any(segment.variable for segment in beneath):
        return f"{show(outer)} would show everybody's {show(inner)}"
    return None
