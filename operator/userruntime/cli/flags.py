"""The flags that commands share. As in kubectl, they may come before or after the command."""

from collections.abc import Callable
from typing import Any

import click


class Problem(Exception):
    """Ends the command. The message is all that the user sees."""


class Flags:
    """The values of the shared flags."""

    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None
    system_namespace: str = "userruntime-system"
    output: str | None = None
    data_root: tuple[str, ...] = ()
    read_only_root: tuple[str, ...] = ()
    runtime_namespace: tuple[str, ...] = ()


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        setattr(context.obj, str(parameter.name), value)


def _flag[F: Callable[..., Any]](*names: str, **details: Any) -> Callable[[F], F]:
    return click.option(*names, callback=_remember, expose_value=False, **details)


def together[F: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


namespace_flag = _flag("-n", "--namespace", metavar="NAME", help="The runtimes' namespace.")
output_flag = _flag(
    "-o", "--output", type=click.Choice(["json", "yaml"]), help="Print data for programs."
)
context_flags = together(
    _flag("--context", metavar="NAME", help="The kubeconfig context to use."),
    _flag("--kubeconfig", type=click.Path(), help="The kubeconfig file to use."),
)
cluster_flags = together(
    namespace_flag,
    context_flags,
    _flag("--system-namespace", metavar="NAME", help="The operator's [userruntime-system]."),
)
install_flags = together(
    namespace_flag,
    _flag("--data-root", multiple=True, metavar="PATH", help="As installed [/opt/mao-data]."),
    _flag("--read-only-root", multiple=True, metavar="PATH", help="As installed [none]."),
    _flag("--runtime-namespace", multiple=True, metavar="NAME", help="As installed [userruntime]."),
)
manifest_flags = together(
    click.option(
        *("-f", "--filename", "files"),
        type=click.Path(allow_dash=True),
        multiple=True,
        help="A file, a folder, or - for stdin. Repeat it for more.",
    ),
    click.option("-R", "--recursive", is_flag=True, help="Read the folders within folders too."),
    click.option(
        *("-k", "--kustomize", "kustomization"),
        type=click.Path(file_okay=False),
        help="A folder with a kustomization, in place of -f.",
    ),
)


def timeout_flag[F: Callable[..., Any]](default: str) -> Callable[[F], F]:
    return click.option(
        "--timeout",
        type=seconds,
        default=default,
        show_default=True,
        metavar="DURATION",
        help="When to give up, such as 90s or 1h; 0 for never.",
    )


def seconds(text: str) -> float | None:
    """A flag's duration. None for 0, which means no limit."""
    if text == "0":
        return None
    from userruntime.api.times import parse_duration

    duration = parse_duration(text)
    return duration if 0 < duration < float("inf") else None
