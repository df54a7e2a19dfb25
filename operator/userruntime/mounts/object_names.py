"""The names of a template's Secrets and ConfigMaps, which keep users apart as paths do."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from userruntime.api.schema import Json

PLACEHOLDER = re.compile(r"(?<!\$)\{(user|agent)\}")

# The key that holds a reference, and the key of the name within it.
_REFERENCES: Mapping[str, Mapping[str, Sequence[str]]] = {
    "Secret": {
        "secretKeyRef": ("name",),
        "secretRef": ("name",),
        "nodePublishSecretRef": ("name",),
        "imagePullSecrets": ("name",),
        "secret": ("secretName", "name"),
    },
    "ConfigMap": {"configMapKeyRef": ("name",), "configMapRef": ("name",), "configMap": ("name",)},
}


def references(pod_spec: Json) -> Iterator[tuple[str, Json, str]]:
    """The kind of each reference, the mapping that holds its name, and the key of the name."""
    for kind, keys in _REFERENCES.items():
        for holder, key in _references(pod_spec, keys):
            yield kind, holder, key


def qualified_names(pod_spec: Json, namespaces: Iterable[str]) -> list[str]:
    """Each as namespace/kind/name, with its placeholders."""
    found = {f"{kind}/{holder[key]}" for kind, holder, key in references(pod_spec)}
    return sorted(f"{namespace}/{name}" for namespace in namespaces for name in found)


def find_name_conflict(ours: Iterable[str], theirs: Iterable[str]) -> str | None:
    """Two different patterns that can give the same name."""
    for our, their in itertools.product(ours, theirs):
        a, b = PLACEHOLDER.split(our), PLACEHOLDER.split(their)
        same_start = a[0].startswith(b[0]) or b[0].startswith(a[0])
        if our != their and same_start and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1])):
            _, kind, name = our.split("/", 2)
            return (
                f"the {kind} names {name} and {their.split('/', 2)[2]} can be the same for two"
                " users; give each a prefix that the other does not start with"
            )
    return None


def _references(value: object, keys: Mapping[str, Sequence[str]]) -> Iterator[tuple[Json, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _references(item, keys)
    elif isinstance(value, dict):
        for key, child in value.items():
            if key in keys:
                for holder in child if isinstance(child, list) else [child]:
                    if isinstance(holder, dict):
                        yield from (
                            (holder, k) for k in keys[key] if isinstance(holder.get(k), str)
                        )
            elif not isinstance(child, str):
                yield from _references(child, keys)
