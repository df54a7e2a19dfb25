"""The commands' flags and help."""

import click

from userruntime.cli.completion import names_of
from userruntime.cli.flags import Flags, cluster_flags, output_flag


@click.command()
@click.argument("user")
@click.option("--agent", help="For one runtime per user and agent.")
@click.option(
    "--profile", shell_complete=names_of("runtimeprofiles"), help="For a new runtime [default]."
)
@cluster_flags
@output_flag
@click.pass_obj
def paths(flags: Flags, user: str, agent: str | None, profile: str | None) -> int:
    """Show a user's directories, and the node that has them."""
    from userruntime.cli import cluster
    from userruntime.cli.homes import paths

    return cluster.run(flags, paths.paths, user, agent, profile)


COMMANDS = [paths]
