"""The command's flags and help."""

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
@install_flags
@output_flag
@click.argument("words", nargs=-1, metavar="[-- docker run ...]")
@click.pass_obj
def docker(
    flags: Flags,
    files: tuple[str, ...],
    words: tuple[str, ...],
    node: str,
    profile: str,
    user_from: str | None,
    agent_from: str | None,
    secrets_file: str | None,
) -> int:
    """Print a profile, homes and runtimes for docker containers.

    Applies nothing. Whatever cannot be carried over is listed on stderr.
    """
    if bool(files) == bool(words):
        raise click.UsageError("Give either -f, or a docker run command line after --.")
    from userruntime.cli.docker.convert import Choices
    from userruntime.cli.docker.import_docker import import_docker

    choices = Choices(profile=profile, node=node, user_from=user_from, agent_from=agent_from)
    return import_docker(flags, files, words, choices, secrets_file)


COMMANDS = [import_]
