"""`import docker`: reads the containers, prints the objects, and checks what it printed."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from userruntime.cli import output, yaml_dialect
from userruntime.cli.docker.command_line import read_command_line
from userruntime.cli.docker.convert import Choices, convert
from userruntime.cli.docker.inspect import read_inspect
from userruntime.cli.flags import Flags, Problem
from userruntime.cli.manifests import sources
from userruntime.cli.manifests.findings import operator_findings
from userruntime.cli.manifests.reading import read_objects
from userruntime.cli.manifests.validate import offline_settings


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
    if refusals := notes.lines("refused"):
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
        for line in [*notes.lines(), *map(str, reading.findings)]:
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
