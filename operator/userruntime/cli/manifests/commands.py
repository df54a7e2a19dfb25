"""The commands' flags and help."""

import click

from userruntime.cli.flags import Flags, cluster_flags, install_flags, manifest_flags, output_flag


@click.command()
@manifest_flags
@install_flags
@output_flag
@click.pass_obj
def validate(flags: Flags, sources: tuple[str, ...], recursive: bool) -> int:
    """Check manifests without a cluster.

    Reports what the API server or the operator would refuse, by file and line.
    """
    from userruntime.cli.manifests.validate import validate

    return validate(flags, sources, recursive=recursive)


@click.command()
@manifest_flags
@click.option("--server-side", is_flag=True, help="The files will be applied on the server's side.")
@click.option("--field-manager", default="kubectl", show_default=True, help="For --server-side.")
@cluster_flags
@output_flag
@click.pass_obj
def plan(
    flags: Flags, sources: tuple[str, ...], recursive: bool, server_side: bool, field_manager: str
) -> int:
    """Show whose pod applying manifests would replace, and why."""
    from userruntime.cli import cluster
    from userruntime.cli.manifests import plan

    return cluster.run(flags, plan.plan, sources, recursive, field_manager if server_side else None)


COMMANDS = [validate, plan]
