"""The two programs that kubectl runs: the plugin, and its completion."""

import gc
import os
import re
import sys
from contextlib import suppress

import click
from click.shell_completion import ShellComplete

from userruntime.cli.docker import commands as docker
from userruntime.cli.flags import Flags, cluster_flags
from userruntime.cli.homes import commands as homes
from userruntime.cli.manifests import commands as manifests
from userruntime.cli.nodes import commands as nodes
from userruntime.cli.rollout import commands as rollout
from userruntime.cli.runtime import commands as runtime

_NAME = "kubectl userruntime"
# What ends a completion's answer, as kubectl's own library defines it.
_OFFER_FILES, _OFFER_NO_FILES = ":0", ":4"


@click.group(
    commands=[
        command
        for package in (runtime, homes, manifests, docker, rollout, nodes)
        for command in package.COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="userruntime", message="%(version)s")
@cluster_flags
def plugin() -> None:
    """Run one isolated pod per user, on their own host directories.

    Where a command takes a runtime's NAME, USER or USER/AGENT will do too.
    """


def main() -> None:
    gc.set_threshold(200_000)  # what we read stays in use, and searching it for cycles is slow
    try:
        sys.exit(plugin.main(_arguments(), prog_name=_NAME, obj=Flags(), standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as bare:
        click.echo(bare.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else _NAME
        _fail(f"{error.format_message()} See '{command} --help'.", error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except Exception as error:
        if os.environ.get("USERRUNTIME_DEBUG"):
            raise
        _fail(_explain(error), 1)


def _arguments() -> list[str]:
    """kubectl reads -o=json as -o json, where click would keep the equals sign in the value."""
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    return [re.sub(r"^(-[a-z])=(?=.)", r"\1", word) for word in words[:end]] + words[end:]


def _explain(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _explain(error.exceptions[0])
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def _fail(message: str, status: int) -> None:
    click.echo(f"error: {' '.join(message.split())}", err=True)
    sys.exit(status)


def complete() -> None:
    *words, incomplete = sys.argv[1:] or [""]
    offers = []
    with suppress(Exception):  # a cluster that does not answer must not spoil the prompt
        completer = ShellComplete(plugin, {"obj": Flags()}, _NAME, "")
        offers = completer.get_completions(words, incomplete)
    for offer in offers:
        if offer.type == "plain":
            click.echo(f"{offer.value}\t{offer.help}" if offer.help else offer.value)
    click.echo(_OFFER_FILES if any(offer.type != "plain" for offer in offers) else _OFFER_NO_FILES)
