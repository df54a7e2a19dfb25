"""Running commands and waiting for things, with errors that say what went wrong."""

import fcntl
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent

Argument = str | Path
# Multiplies the waits, for a slow machine such as an emulated one.
PATIENCE = int(os.environ.get("PATIENCE", "1"))


class Failure(Exception):
    """A step failed, and the message is all that the reader needs."""


class Unavailable(Failure):
    """This machine cannot do what was asked: no root, or no binaries for its CPU."""


def say(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def run(
    *argv: Argument,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    show: bool = False,
) -> str:
    """Return a command's output, or with `show` let it through to the terminal."""
    try:
        result = subprocess.run(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=not show, text=True
        )
    except FileNotFoundError as error:
        raise Unavailable(f"{error.filename} is missing: install it") from error
    if result.returncode != 0:
        command = shlex.join(map(str, argv))
        output = "" if show else f"\n{result.stdout}{result.stderr}".rstrip()
        raise Failure(f"`{command}` ended with status {result.returncode}{output}")
    return result.stdout or ""


def succeeds(*argv: Argument) -> bool:
    try:
        run(*argv)
    except Failure:
        return False
    return True


def wait_for(what: str, condition: Callable[[], object], *, timeout: float = 90) -> None:
    timeout *= PATIENCE
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up after {timeout:g} s waiting for {what}")
        time.sleep(0.1 * PATIENCE)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns with other processes, such as test workers and other checkouts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def last_lines(log: Path, count: int = 15) -> str:
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    return "\n".join([f"--- {log}", *lines[-count:]])
