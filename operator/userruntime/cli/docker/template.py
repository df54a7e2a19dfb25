"""Splits the containers' settings into one pod template and each runtime's differences."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from statistics import mode
from typing import Any, NamedTuple

from userruntime.api.schema import Json
from userruntime.cli.docker.container import Container
from userruntime.cli.docker.notes import Notes
from userruntime.cli.docker.owners import Owner, ranking, readings
from userruntime.cli.docker.pod import container_fields, pod_fields
from userruntime.cli.docker.secrets import escape
from userruntime.cli.manifests.schema_check import KEY_PATTERN, LABEL_VALUE_PATTERN

Fleet = Mapping[Owner, Container]
# What a UserRuntime can replace.
_OVERRIDES = ("image", "command", "args", "resources", "hostAliases")
_has_placeholder = re.compile(r"(?<!\$)\{(user|agent)\}").search


class Split(NamedTuple):
    template: Json
    specs: Mapping[Owner, Json]
    metadata: Mapping[Owner, Json]


def split_settings(fleet: Fleet, secret_variables: list[Json], notes: Notes) -> Split:
    specs: dict[Owner, Json] = {owner: {} for owner in fleet}

    def settle(fields: Mapping[Owner, Json]) -> Json:
        """Each field takes its most frequent value."""
        common = {}
        for name in next(iter(fields.values())):
            texts = {owner: json.dumps(own[name]) for owner, own in fields.items()}
            usual = mode(texts.values())
            common[name] = json.loads(usual)
            for owner in (owner for owner, text in texts.items() if text != usual):
                differs(owner, name, fields[owner][name])
        return {name: value for name, value in common.items() if value}

    def differs(owner: Owner, name: str, value: Any) -> None:
        if name in _OVERRIDES:
            specs[owner][name] = value
        else:
            notes.left_out(f"its own {name}", "that needs another profile", fleet[owner])

    main: Json = {"name": "runtime"} | settle(
        {o: container_fields(one) for o, one in fleet.items()}
    )
    for name, words in {
        "command": {owner: one.entrypoint for owner, one in fleet.items()},
        "args": {owner: one.arguments for owner, one in fleet.items()},
        "workingDir": {owner: [one.workdir] for owner, one in fleet.items()},
    }.items():
        pattern, others = _common_words(words)
        if any(pattern):
            main[name] = pattern[0] if name == "workingDir" else pattern
        for owner in others:
            differs(owner, name, words[owner])
        if any(pattern) and len(others) * 2 >= len(fleet):
            donors = (container for owner, container in fleet.items() if owner not in others)
            notes.add(f"no {name} is the usual one, so check the template's: it is from", *donors)
    if env := [*_common_env(fleet, specs), *secret_variables]:
        main["env"] = env
    pod = settle({owner: pod_fields(one, notes) for owner, one in fleet.items()})

    shared = set.intersection(*(set(one.labels.items()) for one in fleet.values()))
    shared = {(k, v) for k, v in shared if len(fleet) > 1 or v not in next(iter(fleet))}
    own = {o: _metadata(set(c.labels.items()) - shared, notes, c) for o, c in fleet.items()}
    metadata = _metadata(shared, notes, *fleet.values())
    spec = {"containers": [main], **pod}
    return Split(({"metadata": metadata} if metadata else {}) | {"spec": spec}, specs, own)


def _patterns(text: str, owner: Owner) -> list[str]:
    """Text that says {user} itself can only be passed through a runtime's own fields."""
    return [] if _has_placeholder(text) else readings(text, owner)


def _common_words(words: Mapping[Owner, list[str]]) -> tuple[list[str], list[Owner]]:
    """The pattern that gives most owners their words, and the owners for whom it does not."""
    length = mode(map(len, words.values()))
    fitting = {owner: own for owner, own in words.items() if len(own) == length}
    pattern, others = [], words.keys() - fitting.keys()
    for index in range(length):
        options = {owner: _patterns(own[index], owner) for owner, own in fitting.items()}
        support, best = ranking(options.values())
        if not support:
            return [], [owner for owner, own in words.items() if own]
        pattern.append(best(support))
        others |= {owner for owner, own in options.items() if pattern[-1] not in own}
    return pattern, [owner for owner in words if owner in others]


def _common_env(fleet: Fleet, specs: Mapping[Owner, Json]) -> list[Json]:
    """A value that most owners share is the template's. It is never given to one who had none."""
    values: defaultdict[str, dict[Owner, str]] = defaultdict(dict)
    for owner, container in fleet.items():
        for name, value in container.env.items():
            values[name][owner] = value
    common = []
    for name, own in values.items():
        pattern, others = _common_words({owner: [escape(value)] for owner, value in own.items()})
        if len(own) == len(fleet) and len(others) * 2 < len(fleet):
            common.append({"name": name, "value": pattern[0]})
        else:
            others = list(own)
        for owner in others:
            specs[owner].setdefault("env", []).append({"name": name, "value": own[owner]})
    return common


def _metadata(labels: set[tuple[str, str]], notes: Notes, *containers: Container) -> Json:
    """Docker's labels are free text. Those that Kubernetes cannot select by become annotations."""
    metadata: Json = {}
    for key, value in sorted(labels):
        if not re.fullmatch(KEY_PATTERN, key):
            notes.left_out(f"--label {key}", "Kubernetes allows no such key", *containers)
        else:
            kind = "labels" if re.fullmatch(LABEL_VALUE_PATTERN, value) else "annotations"
            metadata.setdefault(kind, {})[key] = value
    return metadata
