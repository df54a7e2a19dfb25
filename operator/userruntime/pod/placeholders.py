"""Replaces {user} and {agent} in a pod spec, in the few places where that is promised."""

import re
from collections.abc import Iterator, Mapping, Sequence

from userruntime.api.reasons import Reason, Refusal
from userruntime.api.runtime import RuntimeSpec
from userruntime.api.schema import Json
from userruntime.mounts.object_names import PLACEHOLDER, references
from userruntime.mounts.paths import is_identity

_is_object_name = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?").fullmatch


def containers_of(pod_spec: Json) -> list[Json]:
    return [*pod_spec["containers"], *pod_spec.get("initContainers", ())]


def fill_placeholders(
    pod_spec: Json, runtime: RuntimeSpec, other_names: Mapping[str, Sequence[str]]
) -> None:
    """Edits the spec in place. `other_names` are those of other profiles, by kind."""
    values = {"user": runtime.user} | ({"agent": runtime.agent} if runtime.agent else {})
    for container in containers_of(pod_spec):
        for key in ("command", "args"):
            if key in container:
                container[key] = [_fill(word, values) for word in container[key]]
        if "workingDir" in container:
            container["workingDir"] = _fill(container["workingDir"], values)
        for variable in container.get("env", ()):
            if "value" in variable:
                variable["value"] = _fill(variable["value"], values)
    found = [(kind, holder, key, holder[key]) for kind, holder, key in references(pod_spec)]
    for kind, holder, key, pattern in found:
        patterns = [other for other_kind, _, _, other in found if other_kind == kind]
        # Of two patterns that collide, one profile is invalid. But the Secrets of the narrower
        # one may exist, so its names are kept from the users of the wider.
        patterns += (
            other
            for other in other_names.get(kind, ())
            if not PLACEHOLDER.search(other) or len(other) > len(pattern)
        )
        holder[key] = _object_name(kind, pattern, patterns, values)


def _fill(text: str, values: Mapping[str, str]) -> str:
    try:
        return PLACEHOLDER.sub(lambda match: values[match[1]], text)
    except KeyError:
        raise Refusal(
            Reason.INVALID_SPEC, "the profile's template uses {agent}; set spec.agent"
        ) from None


def _object_name(kind: str, pattern: str, patterns: list[str], values: Mapping[str, str]) -> str:
    """The name as typed for this runtime. Folding case or characters would merge two users."""
    name = _fill(pattern, values)
    if name == pattern:
        return name
    if not _is_object_name(name):
        raise Refusal(
            Reason.INVALID_SPEC, f"{pattern} gives {name!r}, which no {kind} can be named"
        )
    own = {key: values[key] for key in PLACEHOLDER.findall(pattern)}
    for other in patterns:
        for reading in _readings(name, PLACEHOLDER.split(other)):
            if reading != own:
                whose = " and ".join(f"{key} {value}" for key, value in reading.items())
                raise Refusal(
                    Reason.INVALID_SPEC,
                    f"the {kind} name {name} could also be {other} for {whose or 'every user'};"
                    " give each name in the profile a distinct prefix and separator",
                )
    return name


def _readings(name: str, parts: list[str]) -> Iterator[dict[str, str]]:
    """Every user and agent for whom `parts` (literal, placeholder, literal, ...) gives `name`."""
    literal, *rest = parts
    if not name.startswith(literal):
        return
    name = name.removeprefix(literal)
    if not rest:
        if not name:
            yield {}
        return
    for length in range(1, len(name) + 1):
        value = name[:length]
        if is_identity(value):
            for tail in _readings(name[length:], rest[1:]):
                if tail.get(rest[0], value) == value:
                    yield {rest[0]: value, **tail}
