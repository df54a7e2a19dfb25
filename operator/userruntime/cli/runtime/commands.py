"""The commands' flags and help."""

from typing import Any

import click

from userruntime.cli.completion import names_of
from userruntime.cli.flags import Flags, cluster_flags, output_flag, seconds, timeout_flag, together

_runtime_names = names_of("userruntimes")
_user_flags = together(
    click.argument("user"),
    click.option("--agent", help="For one runtime per user and agent."),
    click.option(
        "--profile",
        shell_complete=names_of("runtimeprofiles"),
        help="The profile to use [the user's own, else default].",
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
_report_flags = together(
    click.option("--disk/--no-disk", default=True, help="Ask the node agents for disk use."),
    click.option(
        "--disk-timeout",
        type=seconds,
        default="3s",
        show_default=True,
        metavar="DURATION",
        help="How long to wait for them; 0 for as long as it takes.",
    ),
    cluster_flags,
    output_flag,
    click.pass_obj,
)


@click.command("list")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("--profile", shell_complete=names_of("runtimeprofiles"), help="Only its runtimes.")
@click.option("--node", shell_complete=names_of("nodes"), help="Only those that live there.")
@_report_flags
def list_(flags: Flags, disk: bool, disk_timeout: float | None, **selection: Any) -> int:
    """Show who runs where, holds, disk use and waiting changes."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import listing

    selected = listing.Selection(**selection)
    return cluster.run(flags, listing.list_runtimes, selected, disk, disk_timeout)


@click.command()
@click.argument("user", shell_complete=_runtime_names)
@_report_flags
def status(flags: Flags, user: str, disk: bool, disk_timeout: float | None) -> int:
    """Show a user's home, runtimes, mounts and replacements."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import status

    return cluster.run(flags, status.status, user, disk, disk_timeout)


@click.command()
@click.argument("name", shell_complete=_runtime_names)
@click.option("-f", "--follow", is_flag=True, help="Go on until the pod ends.")
@click.option("-c", "--container", help="Another container than the first.")
@click.option("--tail", type=int, metavar="LINES", help="Only the last lines.")
@click.option("--since", metavar="DURATION", help="Only newer lines, such as 10m.")
@click.option("--timestamps", is_flag=True, help="Start each line with its time.")
@click.option("-p", "--previous", is_flag=True, help="The last words of a container that ended.")
@cluster_flags
@click.pass_obj
def logs(flags: Flags, /, name: str, previous: bool, **options: Any) -> int:
    """Print a runtime's log. It is not woken."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import logs

    if previous:
        return cluster.run(flags, logs.last_words, name)
    return logs.hand_to_kubectl(flags, cluster.run(flags, logs.find_pod, name), options)


@click.command()
@click.option(
    "--workspace", "workspaces", multiple=True, help="Mount this too. Repeat it for more."
)
@click.option("--literal", is_flag=True, help="USER is a user, even if it looks like a runtime.")
@click.option("--wait/--no-wait", default=True, help="Return only when the pod can be used.")
@click.option("--now", is_flag=True, help="Replace the pod even if work holds it.")
@timeout_flag("5m")
@_user_flags
def ensure(
    flags: Flags,
    user: str,
    agent: str | None,
    profile: str | None,
    workspaces: tuple[str, ...],
    literal: bool,
    wait: bool,
    now: bool,
    timeout: float | None,
) -> int:
    """Create or wake a user's runtime."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import lifecycle, targets

    who = targets.Who(user, agent, profile)
    return cluster.run(flags, lifecycle.ensure, who, literal, workspaces, wait, now, timeout)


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
@click.option("--now", is_flag=True, help="Do not wait for work that holds it.")
@_change_flags
def restart(
    flags: Flags, names: tuple[str, ...], now: bool, wait: bool, timeout: float | None
) -> int:
    """Replace a runtime's pod, once no work holds it."""
    from userruntime.cli import cluster
    from userruntime.cli.runtime import lifecycle

    return cluster.run(flags, lifecycle.change, lifecycle.restart(now=now), names, wait, timeout)


COMMANDS = [list_, status, logs, ensure, exec_, cp, suspend, resume, restart]
