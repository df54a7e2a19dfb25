"""One exec that stays open, with a shell at its far end that reads requests from its stdin."""

import asyncio
import shlex
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import cache
from typing import NamedTuple, Protocol, Self

from userruntime.client import framing
from userruntime.client.failures import as_client_errors
from userruntime.client.framing import Mark, Splitter, Stage
from userruntime.errors import ExecFailed
from userruntime.kube.exec import Output, Process

IDLE_SECONDS = 30.0
# Kubernetes checks the caller's rights only when a connection opens.
LIFE_SECONDS = 120.0
_ANSWER_BYTES = 8 * 1024 * 1024
_EARLY_MESSAGES = 4096
# A shell that read from a terminal by itself would be interactive.
_TERMINAL_READER = """while :; do
  ur_text=
  while IFS= read -r ur_line || exit; [ "$ur_line" ]; do ur_text=$ur_text$ur_line; done
  eval "$(printf "$ur_text")"
done"""


class Connect(Protocol):
    def __call__(
        self, argv: Sequence[str], *, stdin: bool, tty: bool, closable: bool = True
    ) -> AbstractAsyncContextManager[Process]: ...


class NotStarted(ExecFailed):
    """The shell had ended before it took the request, so another may be asked."""


class Signal(NamedTuple):
    """A mark, and the stream that it came on."""

    stream: str
    mark: Mark


class Reply:
    """The output and the marks that follow one request."""

    def __init__(self, process: Process) -> None:
        self.token = framing.new_token()
        self._process = process
        self._splitters = {name: Splitter(self.token) for name in ("stdout", "stderr")}
        self._pending: deque[Output | Signal] = deque()

    @property
    def holds_back(self) -> bool:
        return any(splitter.holds_back for splitter in self._splitters.values())

    async def next(self) -> Output | Signal | None:
        """None when the shell has ended."""
        while not self._pending:
            if (output := await anext(self._process, None)) is None:
                if not self.holds_back:
                    return None
                self.release()
                continue
            self._pending.extend(
                Signal(output.stream, part)
                if isinstance(part, Mark)
                else output._replace(data=part)
                for part in self._splitters[output.stream].feed(output.data)
            )
        return self._pending.popleft()

    def release(self) -> None:
        for stream in ("stdout", "stderr"):
            if data := self._splitters[stream].release():
                self._pending.append(Output("stdout" if stream == "stdout" else "stderr", data))

    async def started(self) -> None:
        """Skips a terminal's echo. Stderr is another pipe, and may be ahead of the mark."""
        early: list[Output | Signal] = []
        while (event := await self.next()) != ("stdout", (Stage.STARTED, 0)):
            if event is None:
                raise NotStarted(_ended(early))
            if event.stream == "stderr":
                early.append(event)
            if len(early) > _EARLY_MESSAGES:  # the pod must not be able to fill our memory
                raise ExecFailed("the pod's shell gave an answer that makes no sense")
        self._pending.extendleft(reversed(early))


class Shell:
    """Serves one request at a time."""

    pid: int
    """In the pod. It is also the process group of the shell's commands."""

    def __init__(self, process: Process, stack: AsyncExitStack, tty: bool) -> None:
        self.process = process
        self._stack = stack
        self._tty = tty
        self._opened_at = time.monotonic()
        self._watcher: asyncio.Task[None] | None = None
        self._is_closed = False

    @classmethod
    async def open(
        cls, connect: Connect, *, tty: bool = False, closable: bool = False, forks: bool = True
    ) -> Self:
        """With `forks=False` it starts no process, so it also works in a pod that is full."""
        argv, stack = ["sh", "-c", _TERMINAL_READER] if tty else ["sh"], AsyncExitStack()
        with as_client_errors():
            opening = connect(argv, stdin=True, tty=tty, closable=closable)
            shell = cls(await stack.enter_async_context(opening), stack, tty)
        try:
            await shell._greet(forks)
        except BaseException:
            await shell.close()
            raise
        return shell

    async def _greet(self, forks: bool) -> None:
        question = "printf '%s ' $$" + ("; cat /proc/$$/environ" if forks else "")
        _, answer = await self.ask(question, preamble=_library(self._tty))
        pid, _, environ = answer.partition(b" ")
        if not pid.isdigit():
            raise ExecFailed("the pod's shell gave an answer that makes no sense")
        self.pid = int(pid)
        if odd := framing.odd_variables(environ.replace(b"\r\n", b"\n") if self._tty else environ):
            await self.ask(f'ur_env() {{ exec env -- {shlex.join(odd)} "$@"; }}')

    @property
    def is_old(self) -> bool:
        return time.monotonic() - self._opened_at > LIFE_SECONDS

    async def send(self, script: str) -> None:
        """The braces keep the shell from running a request that has arrived only in part."""
        data = f"{{ {script}\n}}\n".encode(errors="surrogateescape")
        try:
            await self.process.write(framing.for_terminal(data) if self._tty else data)
        except ConnectionError:
            raise NotStarted("the connection was lost before the command started") from None

    async def ask(self, script: str, preamble: str = "") -> tuple[int, bytes]:
        """The status and the output of a script that the shell runs itself."""
        reply, answer = Reply(self.process), b""
        mark = f"ur_mark {reply.token}"
        await self.send(f"{preamble}\n{mark} S 0; {script}; {mark} E $?")
        await reply.started()
        complaints: list[Output | Signal] = []
        while (event := await reply.next()) and len(answer) < _ANSWER_BYTES:
            if isinstance(event, Signal):
                return event.mark.number, answer
            if event.stream == "stdout":
                answer += event.data
            else:
                complaints = [event]
        raise ExecFailed(_ended(complaints))

    def park(self, is_needed: Callable[[], bool] = lambda: False) -> asyncio.Task[None]:
        """The task closes the shell if that ends, prints anything, or stays unused."""

        async def watch() -> None:
            with suppress(ExecFailed):
                while True:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(IDLE_SECONDS):
                            await anext(self.process, None)
                        break
                    if not is_needed():
                        break
            self._watcher = None
            await self.close()

        self._watcher = asyncio.create_task(watch())
        return self._watcher

    async def resume(self) -> bool:
        """Ends the parking. False if the shell was closed meanwhile."""
        if watcher := self._watcher:
            self._watcher = None
            watcher.cancel()
            await asyncio.wait([watcher])
        return not self._is_closed

    @property
    def is_closed(self) -> bool:
        return self._is_closed

    async def close(self) -> None:
        self._is_closed = True
        await self.resume()
        await self._stack.aclose()


@cache
def _library(tty: bool) -> str:
    names = ["shell.sh"] if tty else ["shell.sh", "transfer.sh", "processes.sh"]
    return "\n".join(map(framing.read_script, names))


def _ended(events: list[Output | Signal]) -> str:
    said = b"".join(event.data for event in events if isinstance(event, Output))[-500:]
    cause = " ".join(said.decode(errors="replace").split())
    return f"the pod's shell ended: {cause or 'it gave no cause'}"
