"""Turns containers into one profile, a home for each user and a runtime for each that runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from userruntime.api.names import API_VERSION, home_name
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.cli.docker.container import Container
from userruntime.cli.docker.layout import infer_layout
from userruntime.cli.docker.notes import Notes
from userruntime.cli.docker.owners import Owner, identity, infer_source
from userruntime.cli.docker.secrets import extract_secrets, place_secrets
from userruntime.cli.docker.template import split_settings
from userruntime.cli.flags import Problem
from userruntime.client.names import runtime_name
from userruntime.mounts import paths


@dataclass(frozen=True, kw_only=True)
class Choices:
    profile: str
    node: str
    user_from: str | None = None
    agent_from: str | None = None


class Imported(NamedTuple):
    objects: list[Json]
    secrets: list[Json]
    notes: list[str]


def convert(
    containers: Sequence[Container], choices: Choices, settings: Settings, namespace: str
) -> Imported:
    notes = Notes()
    fleet = _by_owner(containers, choices, notes)
    if len({owner.user for owner in fleet}) == 1:
        notes.add("with one user to go by, check that each {user} belongs there", *fleet.values())
    secrets = {owner: extract_secrets(container) for owner, container in fleet.items()}
    variables, secret_data = place_secrets(secrets, choices.profile)
    layout = infer_layout(fleet, settings, notes)
    split = split_settings(fleet, variables, notes)
    writable = [*layout.spec["mounts"], *layout.spec.get("workspaces", {}).get("allow", ())]
    pin = {"node": choices.node} if any("sharedWritable" in one for one in writable) else {}
    profile = {"namespaces": [namespace], **pin, **layout.spec, "template": split.template}

    # Homes come before runtimes, so that no pod is scheduled before its node is known.
    objects = [_object("RuntimeProfile", {"name": choices.profile}, profile)]
    for user in dict.fromkeys(owner.user for owner in fleet):
        home = {"user": user, "node": choices.node}
        objects.append(_object("UserHome", {"name": home_name(user)}, home))
    for owner, container in fleet.items():
        for option in container.left_out:
            notes.left_out(option, None, container)
        for name in secrets[owner]:
            notes.add(f"{name} looks like a secret, and is read from a Secret", container)
        if container.running:
            metadata = {"name": runtime_name(*owner), "namespace": namespace}
            spec: Json = {key: value for key, value in owner._asdict().items() if value}
            spec |= {"profileName": choices.profile, **split.specs[owner]}
            if owner in layout.workspaces:
                spec["workspaces"] = sorted(layout.workspaces[owner])
            objects.append(_object("UserRuntime", metadata | split.metadata[owner], spec))
        elif split.specs[owner]:
            fields = ", ".join(split.specs[owner])
            notes.add(f"not carried: the own {fields} of a container that is stopped", container)
    secret_objects = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}}
        | {"stringData": data}
        for name, data in secret_data.items()
    ]
    return Imported(objects, secret_objects, list(notes.lines()))


def _object(kind: str, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def _by_owner(
    containers: Sequence[Container], choices: Choices, notes: Notes
) -> dict[Owner, Container]:
    user_from = choices.user_from or infer_source(containers, paths.USER)
    if user_from is None:
        raise Problem(
            "cannot tell which user a container belongs to; pass --user-from with label:KEY,"
            " env:NAME or a path such as path:/opt/mao-data/uploads/{user}"
        )
    agent_from = choices.agent_from or infer_source(containers, paths.AGENT)
    fleet: dict[Owner, Container] = {}
    for container in sorted(containers, key=lambda one: not one.running):
        user = identity(container, user_from, paths.USER)
        agent = identity(container, agent_from, paths.AGENT) if agent_from else None
        if user is None or (agent_from and agent is None):
            notes.add(
                f"skipped: {agent_from if user else user_from} gives no valid name", container
            )
        elif (other := fleet.setdefault(Owner(user, agent), container)) is container:
            also = f", and the agent from {agent_from}" if agent_from else ""
            notes.add(f"the user is taken from {user_from}{also}", container)
        elif container.running:
            raise Problem(
                f"{other.name} and {container.name} both run for user {user}; tell them apart"
                " with --agent-from, or import each kind of container with its own --profile"
            )
        else:
            notes.add("skipped: it is stopped, and its user has another container", container)
    if not fleet:
        raise Problem(f"no container has a valid name in {user_from}")
    return dict(sorted(fleet.items()))
