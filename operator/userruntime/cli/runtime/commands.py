"""The commands' flags and help."""

import click

from userruntime.cli.completion import names_of
from userruntime.cli.flags import Flags, cluster_flags, output_flag, timeout_flag, together

_runtime_names = names_of("userruntimes")
_user_flags = together(
    click.argument("user"),
    click.option("--agent", help="For one runtime per user and agent."),
    click.option(
        "--profile", shell_complete=names_of("runtimeprofiles"), help="For a new runtime [default]."
    ),
    cluster_flags,
    output_flag,
    click.pass_obj,
)
_change_flags = together(
    click.argument(
        "names", nargs=-1, required=True, metavar="NAME...", shell_complete=_runtime_names
    ),
    click.option("--wait", is_flag=True, help="Return only when it has taken effect."),
    timeout_flag("5m"),
    cluster_flags,
    output_flag,
    click.pass_obj,
)


@click.command()
@click.option(
    "--workspace", "workspaces", multiple=True, help="Mount this too. Repeat it for more."
)
@click.option("--wait/--no-wait", default=True, help="Return only when the pod can be used.")
@timeout_flag("5m")
@_user_flags
def ensure(
    flags: Flags,
    user: str,
    agent: str | None,
    profile: str | None,
    workspaces: tuple[str, ...],
    wait: bool,
    timeout: float | None,
) -> int:
    """Create or wake a user's runtime."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import lifecycle

    who = lifecycle.Who(user, agent, profile)
    return cluster.run(flags, lifecycle.ensure, who, workspaces, wait, timeout)


@click.command("exec")
@click.argument("name", shell_complete=_runtime_names)
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("-i", "--stdin", is_flag=True, help="Pass stdin to the command.")
@click.option("-t", "--tty", is_flag=True, help="Give the command a terminal.")
@timeout_flag("0")
@cluster_flags
@click.pass_obj
def exec_(
    flags: Flags, name: str, command: tuple[str, ...], stdin: bool, tty: bool, timeout: float | None
) -> int:
    """Run a command in a runtime, which is woken and held meanwhile."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import execute

    return cluster.run(flags, execute.execute, name, command, stdin, tty, timeout)


@click.command()
@click.argument("source", type=click.Path(readable=False))
@click.argument("target", type=click.Path(readable=False))
@cluster_flags
@click.pass_obj
def cp(flags: Flags, source: str, target: str) -> int:
    """Copy a file or a folder to or from NAME:PATH.

    The local side may be - for stdin or stdout.
    """
    from userruntime.cli import cluster
    from userruntime.cli.runtime import copy

    return cluster.run(flags, copy.copy, source, target)


@click.command()
@_change_flags
def suspend(flags: Flags, names: tuple[str, ...], wait: bool, timeout: float | None) -> int:
    """Remove a runtime's pod, and keep its data."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import lifecycle

    return cluster.run(flags, lifecycle.change, lifecycle.suspension(), names, wait, timeout)


@click.command()
@_change_flags
def resume(flags: Flags, names: tuple[str, ...], wait: bool, timeout: float | None) -> int:
    """Start a suspended runtime again."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import lifecycle

    return cluster.run(flags, lifecycle.change, lifecycle.resumption(), names, wait, timeout)


@click.command()
@_change_flags
def restart(flags: Flags, names: tuple[str, ...], wait: bool, timeout: float | None) -> int:
    """Replace a runtime's pod, once no work holds it."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import lifecycle

    return cluster.run(flags, lifecycle.change, lifecycle.restart(), names, wait, timeout)


COMMANDS = [ensure, exec_, cp, suspend, resume, restart]
