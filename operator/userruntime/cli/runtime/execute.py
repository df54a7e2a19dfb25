"""`exec`: a command in a runtime, joined to this terminal."""

import asyncio
import os
import signal
import sys
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.local import read_stdin
from userruntime.cli.runtime.lifecycle import awake
from userruntime.client.commands import Command


async def execute(
    cluster: Cluster,
    name: str,
    argv: Sequence[str],
    stdin: bool,
    terminal: bool,
    timeout: float | None,
) -> int:
    if terminal and stdin and not sys.stdin.isatty():
        output.remark("warning: stdin is not a terminal, so the command gets none")
        terminal = False
    runtime = await awake(cluster, name)
    source = read_stdin() if stdin else None
    async with runtime.stream(argv, stdin=source, tty=terminal, timeout=timeout) as command:
        with ExitStack() as stack:
            if terminal and stdin:
                stack.enter_context(_raw_terminal())
                stack.callback(asyncio.create_task(_follow_size(command)).cancel)
            async for stream, data in command:
                sink = (sys.stdout if stream == "stdout" else sys.stderr).buffer
                # A reader that pauses must not stop this loop, which also renews the hold.
                await asyncio.to_thread(output.write_through, sink, data)
        return await command.wait()


@contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


async def _follow_size(command: Command) -> None:
    resized = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, resized.set)
    while True:
        await command.resize(*os.get_terminal_size(sys.stdin.fileno()))
        await resized.wait()
        resized.clear()
