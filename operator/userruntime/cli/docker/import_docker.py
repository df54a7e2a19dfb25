"""`import docker`: reads the containers, prints the objects, and checks what it printed."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from userruntime.api.schema import Json
from userruntime.cli import output, yaml_dialect
from userruntime.cli.docker.command_line import read_command_line
from userruntime.cli.docker.container import Container
from userruntime.cli.docker.convert import Choices, convert
from userruntime.cli.docker.inspect import read_inspect
from userruntime.cli.flags import Flags, Problem
from userruntime.cli.manifests import sources
from userruntime.cli.manifests.validate import offline_settings, operator_findings, read_objects


def import_docker(
    flags: Flags,
    files: Sequence[str],
    words: Sequence[str],
    choices: Choices,
    secrets_file: str | None,
) -> int:
    settings = offline_settings(flags)
    namespace = flags.namespace or settings.runtime_namespaces[0]
    imported = convert(_containers(files, words), choices, settings, namespace)
    text = yaml_dialect.dump(imported.objects)
    reading = read_objects(sources.parse(text.encode(), "output"), namespace)
    reading.findings += operator_findings(reading, settings)

    if imported.secrets and secrets_file:
        _write_privately(secrets_file, imported.secrets)
    if flags.output == "json":
        output.show(flags, {"apiVersion": "v1", "kind": "List", "items": imported.objects}, ())
    else:
        click.echo(text, nl=False)
    for line in [*imported.notes, *map(str, reading.findings)]:
        output.remark(line)
    if words and not any(word.startswith(("-u", "--user")) for word in words):
        output.remark("with no --user, the pod runs as root; change that if the image has a USER")
    if imported.secrets:
        output.remark(
            f"apply {secrets_file} first, and keep it out of Git"
            if secrets_file
            else "the pods need Secrets; run this again with --secrets-file to get them"
        )
    if reading.errors:
        raise Problem("the output cannot be applied as it is; see the lines above")
    return 0


def _containers(files: Sequence[str], words: Sequence[str]) -> list[Container]:
    if words:
        return [read_command_line(words, os.environ, _read_text)]
    found = [one for file in files for one in read_inspect(*sources.read_source(file))]
    if not found:
        raise Problem("the input holds no container; use `docker inspect $(docker ps -aq)`")
    return found


def _read_text(file: str) -> str:
    try:
        return Path(file).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Problem(f"{file} is not UTF-8, which docker asks of it too") from None


def _write_privately(path: str, secrets: list[Json]) -> None:
    """Only to a new file, whose mode is then ours to choose."""
    with open(path, "x", encoding="utf-8", opener=lambda p, how: os.open(p, how, 0o600)) as file:
        file.write(yaml_dialect.dump(secrets))
