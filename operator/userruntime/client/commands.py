"""A running command as its caller sees it: its input, its output and its time limit."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from typing import NamedTuple

from userruntime.client.deadline import Deadline
from userruntime.client.framing import Stage
from userruntime.client.interruptions import KILLED, raise_if_interrupted
from userruntime.client.pod import Pod
from userruntime.client.shell import Reply, Signal
from userruntime.errors import ExecFailed, InvalidArgument, OutputTooLarge, Unfinished
from userruntime.files.content import Content, chunks_of
from userruntime.kube.exec import Output, Process

DEFAULT_OUTPUT_LIMIT = 64 * 1024 * 1024
# How long to wait for a child, such as `tee`, that prints just after the command has ended.
_STRAGGLER_SECONDS = 0.2
_is_text = re.compile("[^\0\ud800-\udfff]*").fullmatch
_is_name = re.compile("[^-=][^=]*").fullmatch


class Completed(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: bytes


class Source:
    """The output of a command that is the exec's own process."""

    def __init__(self, process: Process, reply: Reply | None = None) -> None:
        self.process = process
        self.exit_code: int | None = None
        self._reply = reply

    @property
    def has_ended(self) -> bool:
        return self.process.has_ended

    async def next(self) -> Output | None:
        """None at the end, when `exit_code` is set."""
        event = await (self._reply.next() if self._reply else anext(self.process, None))
        if isinstance(event, Output):
            if self._reply:
                self._reply.release()  # no mark follows the first
            return event
        self.exit_code = self.process.exit_code
        return None


class MarkedSource(Source):
    """The output of a command that a shell runs, and outlives."""

    def __init__(self, process: Process, reply: Reply, *, is_interactive: bool) -> None:
        super().__init__(process)
        self._marked = reply
        self._is_interactive = is_interactive
        self._marks: dict[tuple[str, Stage], int] = {}
        self._leave_at: float | None = None

    @property
    def has_ended(self) -> bool:
        return ("stdout", Stage.ENDED) in self._marks

    @property
    def is_closed(self) -> bool:
        """Whether nothing that the command started can print any more."""
        return self._on_both(Stage.CLOSED)

    @property
    def left_nothing(self) -> bool:
        return self.is_closed and not self._marks["stdout", Stage.CLOSED]

    def _on_both(self, stage: Stage) -> bool:
        return ("stdout", stage) in self._marks and ("stderr", stage) in self._marks

    async def next(self) -> Output | None:
        now = asyncio.get_running_loop().time
        while not self.is_closed:
            # The caller may have to see the last bytes before it sends what the command waits for.
            stalls = self._is_interactive and self._marked.holds_back
            try:
                async with asyncio.timeout_at(self._leave_at or (stalls and now() + 1) or None):
                    event = await self._marked.next()
            except TimeoutError:
                if self._leave_at:
                    break
                self._marked.release()
                continue
            if event is None:
                break
            if not isinstance(event, Signal):
                return event
            self._marks[event.stream, event.mark.stage] = event.mark.number
            if not self._leave_at and self._on_both(Stage.ENDED):
                self._leave_at = now() + _STRAGGLER_SECONDS
        if self._on_both(Stage.ENDED):
            self.exit_code = self._marks["stdout", Stage.ENDED]
        elif self.process.exit_code == KILLED:  # with the shell, as by `kill -9 0`
            self.exit_code = KILLED
        else:
            raise ExecFailed("the command's shell was killed, or the pod has too many processes")
        return None


class Command:
    """A running command. Iterate over it for its output; then `exit_code` is set."""

    def __init__(self, pod: Pod, source: Source, stdin: Content | None, deadline: Deadline) -> None:
        self.exit_code: int | None = None
        self._pod = pod
        pod.commands.add(self)
        self._source = source
        self._process = source.process
        self._deadline = deadline
        self._error: Exception | None = None
        self._reading: asyncio.Timeout | None = None
        self._feeder = None if stdin is None else asyncio.create_task(self._feed(stdin))

    def __aiter__(self) -> Command:
        return self

    async def __anext__(self) -> Output:
        if self.exit_code is not None:
            raise StopAsyncIteration
        # A time-out fires only while we wait, and a command may print faster than we read.
        if not self._error and not self._deadline.has_passed:
            try:
                async with asyncio.timeout_at(self._deadline.at) as self._reading:
                    if output := await self._next():
                        return output
                raise StopAsyncIteration
            except TimeoutError:
                pass
            finally:
                self._reading = None
        raise self._error or self._deadline.missed("end")

    async def _next(self) -> Output | None:
        try:
            output = await self._source.next()
        except ExecFailed:
            await raise_if_interrupted(self._pod, None)
            raise
        if output is None:
            await raise_if_interrupted(self._pod, self._source.exit_code)
            self.exit_code = self._source.exit_code
        return output

    async def wait(self) -> int:
        """The exit code. Output that has not been read is dropped."""
        while self.exit_code is None:
            await anext(self, None)
        return self.exit_code

    async def collect(self, limit: int = DEFAULT_OUTPUT_LIMIT) -> Completed:
        """The rest of the output, and the exit code."""
        streams, room = {"stdout": bytearray(), "stderr": bytearray()}, limit
        try:
            async for stream, data in self:
                streams[stream] += data[:room]
                if (room := room - len(data)) < 0:
                    raise OutputTooLarge(f"the command printed more than {limit} bytes; stream it")
        except Unfinished as error:
            error.stdout, error.stderr = bytes(streams["stdout"]), bytes(streams["stderr"])
            raise
        return Completed(await self.wait(), bytes(streams["stdout"]), bytes(streams["stderr"]))

    async def resize(self, columns: int, rows: int) -> None:
        with suppress(ConnectionError):
            await self._process.resize(columns, rows)

    def fail(self, error: Exception) -> None:
        """For a command that would wait for ever. One that has output left to read is let be."""
        if self._reading:
            self._raise_next(error)

    def _raise_next(self, error: Exception) -> None:
        self._error = error
        if self._reading and not self._reading.expired():
            self._reading.reschedule(0)

    def stop_input(self) -> None:
        if self._feeder:
            self._feeder.cancel()

    async def _feed(self, stdin: Content) -> None:
        try:
            async with aclosing(chunks_of(stdin)) as chunks:
                async for chunk in chunks:
                    try:
                        await self._process.write(chunk)
                    except ConnectionError:
                        return  # the reader will learn why
        except Exception as error:
            # Closing stdin now would pass half the input off as all of it.
            self._raise_next(error)
            return
        with suppress(ConnectionError):
            await self._process.close_stdin()


def command_line(argv: Sequence[str], env: Mapping[str, str], cwd: str | None) -> list[str]:
    """The call of shell.sh that runs a program."""
    if isinstance(argv, str) or not argv:
        raise InvalidArgument("give the command as a list of arguments, such as ['ls', '-l']")
    texts = [*argv, *env, *env.values(), cwd or ""]
    if not all(isinstance(word, str) and _is_text(word) for word in texts):
        raise InvalidArgument("arguments and variables are Unicode strings with no NUL character")
    if not _is_name(argv[0]):
        raise InvalidArgument(f"{argv[0]!r} is not a program; pass variables as env")
    if not all(map(_is_name, env)):
        raise InvalidArgument("a variable's name cannot be empty, start with '-' or contain '='")
    words = ["ur_env", *(f"{name}={value}" for name, value in env.items()), *argv]
    return words if cwd is None else ["ur_in", cwd, *words]
