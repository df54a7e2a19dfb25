"""Starts a command on a connection, and decides what becomes of both when its caller has done."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from userruntime.client import framing
from userruntime.client.commands import Command, Completed, MarkedSource, Source
from userruntime.client.deadline import Deadline
from userruntime.client.failures import as_client_errors
from userruntime.client.pod import Pod
from userruntime.client.shell import NotStarted, Reply, Shell
from userruntime.client.slots import Slot
from userruntime.errors import Unfinished
from userruntime.files.content import Content, small_bytes

# How long a caller who gives up waits for the kill. After that it goes on without them.
_KILL_SECONDS = 1
_SURVIVES = "it may still be running, as the pod has not confirmed the kill"


class _Launch:
    """One command, from its wait for a slot until its shell is parked or closed."""

    def __init__(self, pod: Pod, stdin: Content | None, tty: bool, kill: bool) -> None:
        self._pod = pod
        self._tty = tty
        self._kill = kill
        self._bytes = None if tty else small_bytes(stdin)
        self.stream = stdin if self._bytes is None else None
        """Input that is not part of the request. It takes the connection's own stdin."""
        self._is_reusable = not tty and self.stream is None
        self._id = framing.new_token()
        self._slot: Slot | None = None
        self._shell: Shell | None = None
        self._source: Source | None = None

    async def begin(self, words: Sequence[str]) -> Source:
        self._slot = await self._pod.slots.take()
        while True:
            parked = await self._pod.parked_shell() if self._is_reusable else None
            self._shell = shell = parked or await self._pod.open_shell(
                tty=self._tty, closable=self.stream is not None
            )
            reply = Reply(shell.process)
            try:
                await shell.send(self._request(reply.token, words))
                await reply.started()
                break
            except NotStarted:
                self._shell = None
                self._pod.background.finish(shell.close())
                if not parked:
                    raise
        self._pod.slots.started(self._slot)
        self._source = (
            Source(shell.process, reply)
            if self._tty
            else MarkedSource(shell.process, reply, is_interactive=self.stream is not None)
        )
        return self._source

    def _request(self, token: str, words: Sequence[str]) -> str:
        command = f"{self._id} {shlex.join(words)}"
        if self._tty:
            return f"ur_mark {token} S 0; ur_become {command}"
        if self.stream is not None:
            # Input that the command leaves unread must never be taken for a request.
            return f"ur_run {token} ur_with_stream {command}; cat >/dev/null; exit"
        if self._bytes is None:
            return f"ur_run {token} ur_with_nothing {command}"
        data = framing.as_format(self._bytes)
        return f"ur_bytes='{data}'; ur_run {token} ur_with_bytes {command}; ur_bytes="

    async def end(self) -> bool:
        """False if the command should have been killed, and that is not yet known to be so."""
        pod, shell, source = self._pod, self._shell, self._source
        is_clean = isinstance(source, MarkedSource) and source.left_nothing and source.has_ended
        if shell and not (is_clean and self._is_reusable):
            has_ended = source and (source.has_ended or source.exit_code is not None)
            kills = self._kill and not has_ended
            retiring = pod.background.finish(self._retire(shell, kills))
            if not kills:
                return True
            await asyncio.wait([retiring], timeout=_KILL_SECONDS)
            return retiring.done() and not retiring.cancelled() and retiring.result()
        if shell:
            pod.park(shell)
        if self._slot:
            pod.slots.give_back(self._slot)
        return True

    async def _retire(self, shell: Shell, kills: bool) -> bool:
        """The connection closes last: to the command, that looks like the end of its input."""
        is_silent = self._tty or (isinstance(self._source, MarkedSource) and self._source.is_closed)
        try:
            if kills:
                return await self._pod.killer.kill(shell, self._id)
            if not is_silent and not shell.process.has_ended:
                await self._pod.killer.detach(shell)
            return True
        finally:
            assert self._slot
            self._pod.slots.give_back(self._slot)
            self._pod.background.finish(shell.close())


@asynccontextmanager
async def start(
    pod: Pod,
    words: Sequence[str],
    deadline: Deadline,
    *,
    stdin: Content | None = None,
    tty: bool = False,
    kill: bool = True,
) -> AsyncIterator[Command]:
    """Calls a function of the pod's shell. With `kill`, it ends with the block at the latest."""
    launch, command, failure = _Launch(pod, stdin, tty, kill), None, None
    try:
        async with deadline.starting():
            source = await launch.begin(words)
        command = Command(pod, source, launch.stream, deadline)
        yield command
    except BaseException as error:
        failure = error
        raise
    finally:
        if command:
            command.stop_input()
        if not await launch.end() and failure:
            if isinstance(failure, Unfinished):
                failure.args = (f"{failure}; {_SURVIVES}",)
            else:
                failure.add_note(f"The command was given up, but {_SURVIVES}.")


async def run(
    pod: Pod,
    words: Sequence[str],
    deadline: Deadline,
    *,
    stdin: Content | None = None,
    kill: bool = True,
) -> Completed:
    async with start(pod, words, deadline, stdin=stdin, kill=kill) as command:
        return await command.collect()


@asynccontextmanager
async def start_plain(
    pod: Pod, argv: Sequence[str], deadline: Deadline, *, stdin: Content | None, tty: bool
) -> AsyncIterator[Command]:
    """Gives the arguments to Kubernetes as they are, so the image needs no shell."""
    async with AsyncExitStack() as stack:
        async with deadline.starting():
            slot = await pod.slots.take()
            stack.callback(pod.slots.give_back, slot)
            connect = await pod.connector()
            await pod.check()
            with as_client_errors():
                opening = connect(argv, stdin=stdin is not None, tty=tty)
                process = await stack.enter_async_context(opening)
        pod.slots.started(slot)
        command = Command(pod, Source(process), stdin, deadline)
        stack.callback(command.stop_input)
        yield command
