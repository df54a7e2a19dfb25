"""The commands' flags and help."""

import click

from userruntime.cli.completion import names_of
from userruntime.cli.flags import Flags, cluster_flags, output_flag, timeout_flag

_profile = click.argument("profile", shell_complete=names_of("runtimeprofiles"))


@click.group()
def rollout() -> None:
    """Follow and steer a profile's rollout."""


@rollout.command()
@_profile
@click.option("--watch/--no-watch", default=True, help="Wait for the end, or print the state once.")
@timeout_flag("0")
@cluster_flags
@output_flag
@click.pass_obj
def status(flags: Flags, profile: str, watch: bool, timeout: float | None) -> int:
    """Wait until the rollout is complete. Fail if it halts."""
    from userruntime.cli import cluster
    from userruntime.cli.rollout import rollout

    return cluster.run(flags, rollout.status, profile, watch, timeout)


@rollout.command()
@_profile
@cluster_flags
@output_flag
@click.pass_obj
def pause(flags: Flags, profile: str) -> int:
    """Replace no more pods, except to take access away."""
    from userruntime.cli import cluster
    from userruntime.cli.rollout import rollout

    return cluster.run(flags, rollout.set_paused, profile, True)


@rollout.command()
@_profile
@cluster_flags
@output_flag
@click.pass_obj
def resume(flags: Flags, profile: str) -> int:
    """Go on after a pause."""
    from userruntime.cli import cluster
    from userruntime.cli.rollout import rollout

    return cluster.run(flags, rollout.set_paused, profile, False)


@rollout.command()
@_profile
@cluster_flags
@output_flag
@click.pass_obj
def restart(flags: Flags, profile: str) -> int:
    """Replace every pod of the profile, at its usual pace."""
    from userruntime.cli import cluster
    from userruntime.cli.rollout import rollout

    return cluster.run(flags, rollout.restart, profile)


COMMANDS = [rollout]
