"""Splits the containers' settings into one pod template and each runtime's differences."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from statistics import mode

from userruntime.api.schema import Json
from userruntime.cli.docker.container import Container
from userruntime.cli.docker.notes import Notes
from userruntime.cli.docker.owners import Owner, readings, several_users
from userruntime.cli.docker.pod import pod_fields
from userruntime.cli.docker.secrets import escape
from userruntime.cli.manifests.schema_check import KEY_PATTERN, LABEL_VALUE_PATTERN

Fleet = Mapping[Owner, Container]
# What a UserRuntime can replace.
_OVERRIDES = ("image", "command", "args", "resources", "hostAliases")
_has_placeholder = re.compile(r"(?<!\$)\{(user|agent)\}").search


def split_settings(
    fleet: Fleet, secrets: list[Json], notes: Notes
) -> tuple[Json, dict[Owner, Json]]:
    """The template's pod spec, and what each runtime's spec has to say."""
    specs: dict[Owner, Json] = {owner: {} for owner in fleet}

    def differs(owner: Owner, name: str, value: object) -> None:
        if name in _OVERRIDES:
            specs[owner][name] = value
        else:
            notes.refuse(name, "it is not the usual one, and needs another profile", fleet[owner])

    def settle(fields: Mapping[Owner, Json]) -> Json:
        """Each field takes its most frequent value."""
        common = {}
        for name in next(iter(fields.values())):
            common[name] = json.loads(mode(json.dumps(own[name]) for own in fields.values()))
            for owner in (owner for owner in fleet if fields[owner][name] != common[name]):
                differs(owner, name, fields[owner][name])
        return {name: value for name, value in common.items() if value not in (None, [], {})}

    fields = {owner: pod_fields(c, partial(notes.left_out, c)) for owner, c in fleet.items()}
    main = {"name": "runtime"} | settle({owner: own[1] for owner, own in fields.items()})
    for name, words in {
        "command": {owner: c.entrypoint for owner, c in fleet.items()},
        "args": {owner: c.cmd for owner, c in fleet.items()},
        "workingDir": {owner: [c.workdir] if c.workdir else [] for owner, c in fleet.items()},
    }.items():
        pattern, others = _usual_words(words)
        if pattern:
            main[name] = pattern[0] if name == "workingDir" else pattern
        elif others:
            notes.add(f"most have no {name} in common, so new users get none", *fleet.values())
        for owner in others:
            differs(owner, name, words[owner])
    env = []
    for name in dict.fromkeys(name for container in fleet.values() for name in container.env):
        values = {owner: [escape(c.env[name])] for owner, c in fleet.items() if name in c.env}
        # A variable is never given to one who had none.
        pattern, others = _usual_words(values) if len(values) == len(fleet) else ([], [*values])
        env += [{"name": name, "value": value} for value in pattern]
        for owner in others:
            own = {"name": name, "value": fleet[owner].env[name]}
            specs[owner].setdefault("env", []).append(own)
    if env or secrets:
        main["env"] = [*env, *secrets]
    return {"containers": [main], **settle({o: own[0] for o, own in fields.items()})}, specs


def _usual_words(words: Mapping[Owner, list[str]]) -> tuple[list[str], list[Owner]]:
    """The pattern that gives most owners their words, and the owners for whom it does not."""
    texts = {owner: "".join(f"{word}\0" for word in own) for owner, own in words.items()}
    # Text that says {user} itself can only be passed through a runtime's own fields.
    options = {o: [] if _has_placeholder(text) else readings(text, o) for o, text in texts.items()}
    for pattern, count in Counter(p for own in options.values() for p in own).most_common(1):
        having = (owner for owner in words if pattern in options[owner])
        if count * 2 > len(words) and several_users(having) == several_users(words):
            return pattern.split("\0")[:-1], [o for o in words if pattern not in options[o]]
    return [], [owner for owner in words if words[owner]]


def split_labels(fleet: Fleet, notes: Notes) -> tuple[Json, dict[Owner, Json]]:
    """The pods' metadata, and each runtime's. Free text becomes an annotation."""
    shared = set.intersection(*(set(container.labels.items()) for container in fleet.values()))
    shared = {label for label in shared if any(len(readings(label[1], o)) == 1 for o in fleet)}
    common: Json = {}
    own: dict[Owner, Json] = {owner: {} for owner in fleet}
    for owner, container in fleet.items():
        for key, value in sorted(container.labels.items()):
            kind = "labels" if re.fullmatch(LABEL_VALUE_PATTERN, value) else "annotations"
            if re.fullmatch(KEY_PATTERN, key):
                (common if (key, value) in shared else own[owner]).setdefault(kind, {})[key] = value
            else:
                notes.left_out(container, f"--label {key}", "Kubernetes allows no such key")
    return common, own
