"""The command's flags and help."""

from typing import Any

import click

from userruntime.cli.flags import Flags, install_flags, output_flag


@click.group("import")
def import_() -> None:
    """Turn docker containers into manifests."""


@import_.command()
@click.option(
    *("-f", "--filename", "files"),
    type=click.Path(allow_dash=True),
    multiple=True,
    help="The output of `docker inspect`, or - for stdin.",
)
@click.option("--node", required=True, help="The node that has, or will have, the directories.")
@click.option("--profile", default="imported", show_default=True, help="The new profile's name.")
@click.option("--user-from", metavar="SOURCE", help="label:KEY, env:NAME or path:/data/{user}.")
@click.option("--agent-from", metavar="SOURCE", help="The same, for a container per agent.")
@click.option("--secrets-file", type=click.Path(), help="A new file to write the Secrets to.")
@click.option("--shared", multiple=True, metavar="NAME", help="A path or secret that is for all.")
@click.option("--ignore", multiple=True, metavar="NAME", help="Go on without what was refused.")
@install_flags
@output_flag
@click.argument("words", nargs=-1, metavar="[-- docker run ...]")
@click.pass_obj
def docker(flags: Flags, /, files: tuple[str, ...], words: tuple[str, ...], **choices: Any) -> None:
    """Print a profile, homes and runtimes for docker containers.

    Applies nothing. Whatever cannot be carried over is listed on stderr.
    """
    if bool(files) == bool(words):
        raise click.UsageError("Give either -f, or a docker run command line after --.")
    from userruntime.cli.docker.import_docker import Choices, import_docker

    import_docker(flags, files, words, Choices(**choices))


COMMANDS = [import_]
