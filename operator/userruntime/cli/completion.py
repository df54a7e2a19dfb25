"""Completes arguments with names from the cluster."""

from collections.abc import Callable

import click


def names_of(plural: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completes an argument from the cluster."""

    def complete(context: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
        from userruntime.cli import cluster

        names = cluster.run(context.obj, cluster.names, plural)
        return [name for name in names if name.startswith(incomplete)]

    return complete
