"""The commands' flags and help."""

from typing import Any

import click

from userruntime.cli.completion import names_of
from userruntime.cli.flags import Flags, cluster_flags, output_flag, together
from userruntime.cli.homes.commands import sync

_node_flag = click.option(
    *("--node", "nodes"),
    multiple=True,
    shell_complete=names_of("nodes"),
    help="Only this data node. Repeat it for more.",
)
_share_flags = together(
    click.option(
        "--profile",
        default="default",
        show_default=True,
        shell_complete=names_of("runtimeprofiles"),
    ),
    click.option("--mount", help="One of its shared mounts [the only one, or share]."),
    click.option("--agent", help="For a mount whose path has {agent}."),
    _node_flag,
    cluster_flags,
    output_flag,
    click.pass_obj,
)


@click.group()
def share() -> None:
    """List, upload and delete shared files, on every data node."""


@share.command()
@click.argument("path", default="")
@click.option("-R", "--recursive", is_flag=True, help="List what the folders hold too.")
@_share_flags
def ls(flags: Flags, path: str, recursive: bool, **choice: Any) -> int:
    """List the share, and mark what differs between nodes."""
    from userruntime.cli import cluster
    from userruntime.cli.nodes import share

    return cluster.run(flags, share.ls, share.Choice(**choice), path, recursive)


@share.command()
@click.argument("source", type=click.Path(exists=True))
@click.argument("path", default="")
@_share_flags
def put(flags: Flags, source: str, path: str, **choice: Any) -> int:
    """Upload a file or a folder as PATH, or into it if PATH ends in /.

    No node shows a file until all nodes have received everything.
    """
    from userruntime.cli import cluster
    from userruntime.cli.nodes import share

    return cluster.run(flags, share.put, share.Choice(**choice), source, path)


@share.command()
@click.argument("path")
@click.option("-r", "--recursive", is_flag=True, help="Delete a folder with all that it holds.")
@_share_flags
def rm(flags: Flags, path: str, recursive: bool, **choice: Any) -> int:
    """Delete a file or a folder."""
    from userruntime.cli import cluster
    from userruntime.cli.nodes import share

    return cluster.run(flags, share.rm, share.Choice(**choice), path, recursive)


@click.command()
@_node_flag
@cluster_flags
@output_flag
@click.pass_obj
def usage(flags: Flags, nodes: tuple[str, ...]) -> int:
    """Show disk use by user and shared mount, and free space."""
    from userruntime.cli import cluster
    from userruntime.cli.nodes import usage

    return cluster.run(flags, usage.usage, nodes)


@click.command()
@click.option("--skip", multiple=True, metavar="CHECK", help="Leave it out. Repeat it for more.")
@click.option("--skip-files", is_flag=True, help="Do not look through the users' files.")
@cluster_flags
@output_flag
@click.pass_obj
def doctor(flags: Flags, skip: tuple[str, ...], skip_files: bool) -> int:
    """Check the install, the nodes, the runtimes and the data."""
    from userruntime.cli import cluster
    from userruntime.cli.nodes import doctor

    return cluster.run(flags, doctor.doctor, [*skip, *doctor.SLOW_CHECKS] if skip_files else skip)


share.add_command(sync)
COMMANDS = [share, usage, doctor]
