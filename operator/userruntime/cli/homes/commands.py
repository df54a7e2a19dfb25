"""The commands' flags and help."""

import click

from userruntime.cli.completion import names_of
from userruntime.cli.flags import Flags, cluster_flags, output_flag, timeout_flag

_nodes = names_of("nodes")


@click.command()
@click.argument("user")
@click.option("--agent", help="Only the mounts of this agent's runtime.")
@click.option(
    "--profile", shell_complete=names_of("runtimeprofiles"), help="For a new runtime [default]."
)
@cluster_flags
@output_flag
@click.pass_obj
def paths(flags: Flags, user: str, agent: str | None, profile: str | None) -> int:
    """Show a user's own and shared directories, and the nodes that have them."""
    from userruntime.cli import cluster
    from userruntime.cli.homes import paths

    return cluster.run(flags, paths.paths, user, agent, profile)


@click.command()
@click.argument("users", nargs=-1, metavar="[USER]...")
@click.option("--to", "target", shell_complete=_nodes, help="The new node [the emptiest].")
@click.option(
    *("--from", "source"),
    shell_complete=_nodes,
    help="The node to empty. With USER: the node whose copy counts.",
)
@timeout_flag("1h")
@cluster_flags
@output_flag
@click.pass_obj
def move(
    flags: Flags,
    users: tuple[str, ...],
    source: str | None,
    target: str | None,
    timeout: float | None,
) -> int:
    """Move users, with their directories, to another node.

    They work on during the copy, and are stopped only for the rest, once no work holds them. The
    old copy is set aside. If a move is interrupted, run it again.
    """
    if not (target if users else source):
        raise click.UsageError("Give USER and --to, or --from.")
    if not users and source == target:
        raise click.UsageError("--from and --to are the same node.")
    from userruntime.cli import cluster
    from userruntime.cli.homes import move

    return cluster.run(flags, move.move, users, source, target, timeout)


@click.command()
@click.argument("user")
@click.option("--dry-run", is_flag=True, help="Only show what would be done.")
@timeout_flag("5m")
@cluster_flags
@output_flag
@click.pass_obj
def offboard(flags: Flags, user: str, dry_run: bool, timeout: float | None) -> int:
    """Remove a user's runtimes and home, and set their directories aside.

    No file is deleted. A later user of that name starts with none.
    """
    from userruntime.cli import cluster
    from userruntime.cli.homes import offboard

    return cluster.run(flags, offboard.offboard, user, dry_run, timeout)


@click.command()
@click.argument("node", shell_complete=_nodes)
@cluster_flags
@output_flag
@click.pass_obj
def retire(flags: Flags, node: str) -> int:
    """Stop waiting for a node, or its disk, that is gone for good."""
    from userruntime.cli import cluster
    from userruntime.cli.homes import retire

    return cluster.run(flags, retire.retire, node)


@click.command()
@click.option("--from", "source", shell_complete=_nodes, help="The node whose copy is right.")
@click.option(
    "--node", "nodes", multiple=True, shell_complete=_nodes, help="Change only this node."
)
@click.option("--dry-run", is_flag=True, help="Only show what would be copied.")
@cluster_flags
@output_flag
@click.pass_obj
def sync(flags: Flags, source: str | None, nodes: tuple[str, ...], dry_run: bool) -> int:
    """Make every node's shared mounts equal.

    Files that it replaces or removes are set aside.
    """
    from userruntime.cli import cluster
    from userruntime.cli.homes import shares

    return cluster.run(flags, shares.sync, source, nodes, dry_run)


COMMANDS = [paths, move, offboard, retire]
