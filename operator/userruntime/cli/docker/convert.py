"""Turns containers into one profile, a home for each user and a runtime for each that runs."""

from collections.abc import Sequence
from typing import NamedTuple

from userruntime.api.names import API_VERSION, home_name
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.cli.docker.container import Container
from userruntime.cli.docker.layout import infer_layout
from userruntime.cli.docker.notes import Notes
from userruntime.cli.docker.owners import Owner, identity, infer_source, several_users
from userruntime.cli.docker.secrets import place_secrets
from userruntime.cli.docker.template import split_labels, split_settings
from userruntime.cli.flags import Problem
from userruntime.client.names import runtime_name
from userruntime.mounts import paths

_PROCESS_ONE = (
    "with no --init the program stays process 1, by shareProcessNamespace: false. If it need not"
    " be, remove that, and the pod reaps orphans"
)


class Choices(NamedTuple):
    profile: str
    node: str
    user_from: str | None = None
    agent_from: str | None = None
    secrets_file: str | None = None
    shared: Sequence[str] = ()
    ignore: Sequence[str] = ()


class Imported(NamedTuple):
    objects: list[Json]
    secrets: list[Json]
    notes: Notes


def convert(
    containers: Sequence[Container], choices: Choices, settings: Settings, namespace: str
) -> Imported:
    notes, shared = Notes(choices.ignore), [name.rstrip("/") for name in choices.shared]
    fleet = _by_owner(containers, choices, notes)
    if not several_users(fleet):
        notes.add("with one user to go by, check that the profile fits every user", *fleet.values())
    variables, secret_data = place_secrets(fleet, choices.profile, shared, notes)
    layout, workspaces = infer_layout(fleet, shared, settings, notes)
    pod, specs = split_settings(fleet, variables, notes)
    pod_metadata, own_metadata = split_labels(fleet, notes)
    writable = [*layout["mounts"], *layout.get("workspaces", {}).get("allow", ())]
    pin = {"node": choices.node} if any("sharedWritable" in entry for entry in writable) else {}
    template = ({"metadata": pod_metadata} if pod_metadata else {}) | {"spec": pod}
    profile = {"namespaces": [namespace], **pin, **layout, "template": template}

    # Homes come before runtimes, so that no pod is scheduled before its node is known.
    objects = [_object("RuntimeProfile", {"name": choices.profile}, profile)]
    for user in dict.fromkeys(owner.user for owner in fleet):
        home = {"user": user, "node": choices.node}
        objects.append(_object("UserHome", {"name": home_name(user)}, home))
    for owner, container in fleet.items():
        for option in container.left_out:
            notes.left_out(container, option)
        if not container.user:
            notes.add("with no --user, the pod runs as root, whatever the image's USER", container)
        if not container.init:
            notes.add(_PROCESS_ONE, container)
        if container.running:
            metadata = {"name": runtime_name(*owner), "namespace": namespace}
            spec = {**owner._asdict(), "profileName": choices.profile}
            spec["workspaces"] = sorted(workspaces.get(owner, ()))
            spec = {key: value for key, value in spec.items() if value} | specs[owner]
            objects.append(_object("UserRuntime", metadata | own_metadata[owner], spec))
        else:
            for name in [*specs[owner], *(f"workspace {w}" for w in workspaces.get(owner, ()))]:
                notes.left_out(container, f"its own {name}", "it is stopped, and gets no runtime")
    secrets = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}}
        | {"stringData": data}
        for name, data in secret_data.items()
    ]
    return Imported(objects, secrets, notes)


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
    for container in sorted(containers, key=lambda container: not container.running):
        user = identity(container, user_from, paths.USER)
        agent = identity(container, agent_from, paths.AGENT) if agent_from else None
        if user is None or (agent_from and agent is None):
            source = agent_from if user else user_from
            notes.add(f"skipped: {source} gives no valid name", container)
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
