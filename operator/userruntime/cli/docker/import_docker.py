"""`import docker`: one profile, a home for each user and a runtime for each container that runs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from userruntime.api.home import new_home
from userruntime.api.names import API_VERSION
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.cli import output, yaml_dialect
from userruntime.cli.docker.command_line import read_command_line
from userruntime.cli.docker.container import Container, filled, note
from userruntime.cli.docker.inspect import read_inspect
from userruntime.cli.docker.layout import infer_layout
from userruntime.cli.docker.owners import find_owners, several_users
from userruntime.cli.docker.secrets import place_secrets
from userruntime.cli.docker.template import common_template
from userruntime.cli.flags import Flags, Problem
from userruntime.cli.manifests import sources
from userruntime.cli.manifests.findings import operator_findings
from userruntime.cli.manifests.reading import read_objects
from userruntime.cli.manifests.validate import offline_settings
from userruntime.client.names import runtime_name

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
    notes: list[str]


def import_docker(
    flags: Flags, files: Sequence[str], words: Sequence[str], choices: Choices
) -> None:
    settings = offline_settings(flags)
    namespace = flags.namespace or settings.runtime_namespaces[0]
    if words:
        containers = [read_command_line(words, os.environ, _read_text)]
    elif not (containers := read_inspect(map(sources.read_source, files))):
        raise Problem("the input holds no container; use `docker inspect $(docker ps -aq)`")
    objects, secrets, notes = convert(containers, choices, settings, namespace)
    if refusals := [line for line in notes if line.startswith("refused: ")]:
        for line in refusals:
            output.remark(line)
        raise Problem("nothing was imported; to go on without what was refused, pass --ignore NAME")
    text = yaml_dialect.dump(objects)
    reading = read_objects(sources.parse(text.encode(), "output"), namespace)
    reading.findings += operator_findings(reading, settings)

    with ExitStack() as on_failure:
        if secrets and (path := choices.secrets_file):
            # Only a new file, whose mode is then ours to choose.
            with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
                on_failure.callback(os.unlink, path)
                file.write(yaml_dialect.dump(secrets).encode())
        if flags.output == "json":
            output.show(flags, {"apiVersion": "v1", "kind": "List", "items": objects}, ())
        else:
            click.echo(text.encode(), nl=False)
        for line in [*notes, *map(str, reading.findings)]:
            output.remark(line)
        if reading.errors:
            raise Problem("the output cannot be applied as it is; see the lines above")
        if secrets and choices.secrets_file:
            output.remark(f"apply {choices.secrets_file} first, and keep it out of Git")
        elif secrets:
            output.remark("the pods need Secrets; run this again with --secrets-file to get them")
        on_failure.pop_all()


def _read_text(file: str) -> str:
    try:
        return Path(file).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Problem(f"{file} is not UTF-8, which docker asks of it too") from None


def convert(
    containers: Sequence[Container], choices: Choices, settings: Settings, namespace: str
) -> Imported:
    fleet = find_owners(containers, choices.user_from, choices.agent_from)
    if not several_users(fleet):
        note("with one user to go by, check that the profile fits every user", *fleet)
    shared = [name.rstrip("/") for name in choices.shared]
    variables, secret_data = place_secrets(fleet, choices.profile, shared)
    layout = infer_layout(fleet, shared, settings)
    writable = [*layout["mounts"], *layout.get("workspaces", {}).get("allow", ())]
    pin = {"node": choices.node} if any("sharedWritable" in entry for entry in writable) else {}
    template = common_template(fleet, variables)
    profile = {"namespaces": [namespace], **pin, **layout, "template": template}

    # Homes come before runtimes, so that no pod is scheduled before its node is known.
    objects = [_object("RuntimeProfile", {"name": choices.profile}, profile)]
    objects += [new_home(user, choices.node) for user in sorted({m.owner for m in fleet})]
    for member in fleet:
        if not member.user:
            note("with no --user, the pod runs as root, whatever the image's USER", member)
        if not member.init:
            note(_PROCESS_ONE, member)
        if member.running:
            metadata = {"name": runtime_name(member.owner, member.agent), "namespace": namespace}
            spec = filled(user=member.owner, agent=member.agent, profileName=choices.profile)
            objects.append(_object("UserRuntime", metadata | member.metadata, spec | member.spec))
        else:
            workspaces = [f"workspace {path}" for path in member.spec.pop("workspaces", ())]
            for name in [*member.spec, *workspaces]:
                member.leave_out(f"its own {name}", "it is stopped, and gets no runtime")
    secrets = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}}
        | {"stringData": data}
        for name, data in secret_data.items()
    ]
    return Imported(objects, secrets, _summarize(containers, choices.ignore))


def _summarize(containers: Sequence[Container], ignore: Sequence[str]) -> list[str]:
    """Each note once, with the containers that it is about."""
    about = defaultdict[str, set[str]](set)
    for container in containers:
        for name, text in container.notes:
            ignored = any(name == word or fnmatchcase(name, word) for word in ignore)
            start = f"{'ignored' if ignored else 'refused'}: {name}: " if name else ""
            about[start + text].add(container.name or container.image)
    return [f"{text} ({output.some_of(sorted(names))})" for text, names in sorted(about.items())]


def _object(kind: str, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
