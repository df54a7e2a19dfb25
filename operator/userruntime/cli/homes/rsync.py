"""Runs rsync between two node agents, by relaying its protocol between two execs.

So the data travels encrypted and under the caller's own rights, and no node opens a port.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, Self

from userruntime.cli import output
from userruntime.cli.agents import Agent
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.kube.exec import Process, open_exec

_KEEP_EVERYTHING = (
    *("--archive", "--hard-links", "--sparse", "--acls", "--numeric-ids", "--no-devices"),
    *("--xattrs", "--filter=-x! user.*"),
)
# As rsync's remote shell: tell us the command for the other side, then be the pipe to it.
# busybox's `cat` would splice, and hold the pipe's lock while it waits for more.
_PIPE = "dd bs=256k 2>/dev/null"
_REMOTE_SHELL = f"""sh -c 'shift; echo "$*" >&4; exec 5<&0; {_PIPE} <&5 >&4 & {_PIPE} <&3' rsh"""
# Kubernetes can lose the exit code of a command that leaves input unread. So say when rsync has
# ended, and read on until the input is closed.
_SAY_ENDED, _DRAIN = r'code=$?; printf "\0" >&2', "cat >/dev/null"
_SENDER = f'exec 3<&0 4>&1; rsync "$@" </dev/null >&2; {_SAY_ENDED}; {_DRAIN}; exit $code'
# The destination is not an argument of rsync, which would expand wildcards in it. rsync gets a
# pipe of its own, because it makes its input non-blocking, and then `cat` could not drain that.
_RECEIVER = f'({_PIPE}; {_DRAIN}) | (cd "$1" && shift && "$@"; {_SAY_ENDED}; exit $code)'
_CHANGE = "change: "
_SOURCE_CHANGED_CODES = (23, 24)
_MESSAGE_BYTES = 64 * 1024


class Link(NamedTuple):
    """A direction in which to copy."""

    cluster: Cluster
    source: Agent
    target: Agent
    progress: output.Progress


async def rsync(
    link: Link, sources: Sequence[str], destination: str, *options: str, in_use: bool = False
) -> None:
    """With `in_use`, files that change or vanish on the way are no error."""
    await _run(link, sources, destination, options, _SOURCE_CHANGED_CODES if in_use else ())


async def differences(link: Link, sources: Sequence[str], destination: str) -> list[str]:
    """What a further copy would still change, going by sizes, times, owners and modes."""
    options = ("--dry-run", f"--out-format={_CHANGE}%n%L (%i)")
    lines = await _run(link, sources, destination, options, ())
    return [line.removeprefix(_CHANGE) for line in lines if line.startswith(_CHANGE)]


async def _run(
    link: Link,
    sources: Sequence[str],
    destination: str,
    options: Sequence[str],
    harmless: Collection[int],
) -> list[str]:
    arguments = [
        *(*_KEEP_EVERYTHING, "--delete", "--compress", "--compress-choice=lz4", *options),
        *("--protect-args", "--blocking-io", f"--rsh={_REMOTE_SHELL}"),
        *(*sources, "target:."),
    ]
    async with _start(link.cluster, link.source, _SENDER, arguments) as sender:
        command = await sender.first_line()
        if not command.startswith("rsync --server "):
            raise Problem(f"{link.source.node}: rsync did not start: {sender.last_words()}")
        async with (
            _start(
                link.cluster, link.target, _RECEIVER, [destination, *command.split()]
            ) as receiver,
            asyncio.TaskGroup() as tasks,
        ):
            tasks.create_task(sender.relay_to(receiver, link.progress.advance))
            tasks.create_task(receiver.relay_to(sender, lambda _: None))
    for agent, end in ((link.target, receiver), (link.source, sender)):
        if end.process.exit_code and end.process.exit_code not in harmless:
            raise Problem(f"{agent.node}: {end.last_words()} {sender.last_words()}")
    return sender.lines()


class _End:
    """One of the two rsync processes."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self._stderr = bytearray()
        self._unsent = b""
        self._input_closed = False

    def lines(self) -> list[str]:
        return self._stderr.replace(b"\0", b"").decode(errors="replace").splitlines()

    def last_words(self) -> str:
        errors = [line for line in self.lines() if not line.startswith(_CHANGE)]
        return "; ".join(errors[:2])

    async def first_line(self) -> str:
        while b"\n" not in self._unsent and (data := await self._read()):
            self._unsent += data
        line, _, self._unsent = self._unsent.partition(b"\n")
        return line.decode(errors="replace")

    async def relay_to(self, other: Self, count: Callable[[int], None]) -> None:
        data = self._unsent or await self._read()
        while data:
            count(len(data))
            await other.write(data)
            data = await self._read()
        await other.close_input()

    async def write(self, data: bytes) -> None:
        if not self._input_closed:
            with suppress(ConnectionError):  # its own relay will say why
                await self.process.write(data)

    async def close_input(self) -> None:
        if not self._input_closed:
            self._input_closed = True
            with suppress(ConnectionError):
                await self.process.close_stdin()

    async def _read(self) -> bytes:
        async for stream, data in self.process:
            if stream == "stdout":
                return data
            if len(self._stderr) < _MESSAGE_BYTES:
                self._stderr += data
            if b"\0" in data:
                await self.close_input()
        return b""


@asynccontextmanager
async def _start(
    cluster: Cluster, agent: Agent, script: str, arguments: Sequence[str]
) -> AsyncIterator[_End]:
    namespace, argv = cluster.flags.system_namespace, ["sh", "-c", script, "sh", *arguments]
    opening = open_exec(cluster.api, namespace, agent.pod, argv, container="agent", stdin=True)
    async with opening as process:
        yield _End(process)
