"""The commands' flags and help."""

from typing import TYPE_CHECKING, Any

import click

from userruntime.cli.flags import (
    Flags,
    cluster_flags,
    context_flags,
    install_flags,
    manifest_flags,
    output_flag,
)

if TYPE_CHECKING:
    from userruntime.cli.manifests.sources import Sources


@click.command()
@manifest_flags
@install_flags
@context_flags
@output_flag
@click.pass_obj
def validate(flags: Flags, /, **given: Any) -> int:
    """Check manifests without a cluster.

    Reports what the API server or the operator would refuse, by file and line.
    """
    from userruntime.cli.manifests.validate import validate

    return validate(flags, _sources(given))


@click.command()
@manifest_flags
@click.option("--server-side", is_flag=True, help="The files will be applied on the server's side.")
@click.option("--field-manager", default="kubectl", show_default=True, help="For --server-side.")
@cluster_flags
@output_flag
@click.pass_obj
def plan(flags: Flags, /, server_side: bool, field_manager: str, **given: Any) -> int:
    """Show whose pod applying manifests would replace, and why."""
    from userruntime.cli import cluster
    from userruntime.cli.manifests import plan

    return cluster.run(flags, plan.plan, _sources(given), field_manager if server_side else None)


def _sources(given: dict[str, Any]) -> Sources:
    from userruntime.cli.manifests.sources import Sources

    sources = Sources(**given)
    if not (sources.files or sources.kustomization):
        raise click.UsageError("Missing option '-f' or '-k'.")
    if sources.kustomization and (sources.files or sources.recursive):
        raise click.UsageError("-k cannot be used with -f or -R.")
    return sources


COMMANDS = [validate, plan]
