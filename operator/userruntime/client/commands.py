"""Commands in a pod: their input, their time limit, and their end when the caller gives up."""

import asyncio
import logging
import re
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from typing import NamedTuple

from userruntime.client.failures import as_client_errors
from userruntime.errors import ClientError, ExecFailed, InvalidArgument, OutputTooLarge, TimedOut
from userruntime.files.content import Content, chunks_of
from userruntime.kube.api import Api
from userruntime.kube.exec import Output, Process, open_exec
from userruntime.mounts.planner import HostMount

log = logging.getLogger(__name__)

DEFAULT_OUTPUT_LIMIT = 64 * 1024 * 1024
_MARK = "USERRUNTIME_EXEC"
_KILL_SECONDS = 10
_DYING_SECONDS = 1
_is_text = re.compile("[^\0\ud800-\udfff]*").fullmatch
_is_name = re.compile("[^-=][^=]*").fullmatch
# Kubernetes cannot signal an exec. Every process of the command has inherited its mark.
_KILL = """
for round in 1 2 3 4 5 6 7 8; do
  found=
  for process in /proc/[0-9]*; do
    case $(tr '\\0' ' ' <"$process/environ") in
      *"$1"*) kill -KILL "${process#/proc/}"; found=1;;
    esac
  done 2>/dev/null
  [ "$found" ] || exit 0
done
"""
# If a command ends while input is on its way, Kubernetes often loses the exit code or hangs.
# So this outlives the command, tells us to stop sending, and reads what we have sent.
_DRAIN = 'end=$1; shift; "$@"; code=$?; printf "\\0%s" "$end" >&2; cat >/dev/null; exit $code'


class Pod(NamedTuple):
    api: Api
    namespace: str
    name: str
    container: str
    host_mounts: tuple[HostMount, ...]


class Completed(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: bytes


class Command:
    """A running command. Iterate over it for its output; then `exit_code` is set."""

    def __init__(
        self, process: Process, stdin: Content | None, timeout: float | None, end: bytes | None
    ) -> None:
        """`end` on stderr means that the command wants no more input."""
        self._process = process
        self._timeout = timeout
        self._deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
        self._end = end
        self._undecided = b""
        self._input_closed = False
        self._input_error: Exception | None = None
        self._reading: asyncio.Timeout | None = None
        self._feeder = None if stdin is None else asyncio.create_task(self._feed(stdin))

    @property
    def exit_code(self) -> int | None:
        return self._process.exit_code

    def __aiter__(self) -> "Command":
        return self

    async def __anext__(self) -> Output:
        while True:
            stream, data = await self._receive()
            if stream == "stderr" and self._end:
                data, self._undecided, ended = cut_out(self._end, self._undecided + data)
                if ended:
                    self._end = None
                    self.stop_input()
                    self._feeder = asyncio.create_task(self._feed(b""))
            if data:
                return Output(stream, data)

    async def wait(self) -> int:
        """The exit code. Output that has not been read is dropped."""
        while self.exit_code is None:
            await anext(self, None)
        return self.exit_code

    async def collect(self, limit: int = DEFAULT_OUTPUT_LIMIT) -> Completed:
        """The rest of the output, and the exit code."""
        streams = {"stdout": bytearray(), "stderr": bytearray()}
        async for stream, data in self:
            streams[stream] += data
            if sum(map(len, streams.values())) > limit:
                raise OutputTooLarge(f"the command printed more than {limit} bytes; stream it")
        return Completed(await self.wait(), bytes(streams["stdout"]), bytes(streams["stderr"]))

    async def resize(self, columns: int, rows: int) -> None:
        with suppress(ConnectionError):
            await self._process.resize(columns, rows)

    def stop_input(self) -> None:
        if self._feeder:
            self._feeder.cancel()

    async def _receive(self) -> Output:
        if self.exit_code is not None:
            raise StopAsyncIteration
        # A time-out fires only while we wait, and a command may print faster than we read.
        late = self._deadline is not None and asyncio.get_running_loop().time() > self._deadline
        if not self._input_error and not late:
            try:
                async with asyncio.timeout_at(self._deadline) as self._reading:
                    return await anext(self._process)
            except TimeoutError:
                pass
            finally:
                self._reading = None
        raise self._input_error or TimedOut(f"the command did not end within {self._timeout:g} s")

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
            self._input_error = error
            if self._reading and not self._reading.expired():
                self._reading.reschedule(0)
            return
        if not self._input_closed:  # writing to a finishing connection can lose its output
            self._input_closed = True
            with suppress(ConnectionError):
                await self._process.close_stdin()


def cut_out(end: bytes, data: bytes) -> tuple[bytes, bytes, bool]:
    """The data less `end`, a tail that may prove to be its start, and whether it was there."""
    before, found, after = data.partition(end)
    if found:
        return before + after, b"", True
    start = data.rfind(end[:1], -len(end))
    if start >= 0 and end.startswith(data[start:]):
        return data[:start], data[start:], False
    return data, b"", False


@asynccontextmanager
async def start(
    pod: Pod,
    argv: Sequence[str],
    *,
    stdin: Content | None = None,
    tty: bool = False,
    timeout: float | None = None,
    drain: bool = False,
    kill: bool = False,
) -> AsyncIterator[Command]:
    """With `kill`, a command that has not ended when the block does is killed."""
    token = secrets.token_hex(16)
    mark = f"{_MARK}={token}"
    if drain:
        # `env` keeps a command that is named like one of the shell's own from being that.
        argv = ["sh", "-c", _DRAIN, "sh", token, "env", *argv]
    if kill:
        argv = ["env", mark, *argv]
    async with AsyncExitStack() as stack:
        opening = open_exec(
            pod.api,
            pod.namespace,
            pod.name,
            argv,
            container=pod.container,
            stdin=stdin is not None,
            tty=tty,
        )
        with as_client_errors():
            process = await stack.enter_async_context(opening)
        command = Command(process, stdin, timeout, f"\0{token}".encode() if drain else None)
        try:
            yield command
        finally:
            command.stop_input()
            if kill and not process.has_ended:
                await _kill(pod, process, mark)


async def _kill(pod: Pod, process: Process, mark: str) -> None:
    for _ in range(2):  # the first may come before the command has started
        try:
            async with start(pod, ["sh", "-c", _KILL, "sh", mark], timeout=_KILL_SECONDS) as killer:
                await killer.wait()
        except ClientError as error:
            log.warning("a command may still be running in %s: %s", pod.name, error)
            return
        with suppress(TimeoutError, ExecFailed):
            await asyncio.wait_for(process.wait(), _DYING_SECONDS)
            return


def command_line(argv: Sequence[str], env: Mapping[str, str], cwd: str | None) -> list[str]:
    """The exec API takes nothing but arguments, so small programs supply the rest."""
    if isinstance(argv, str) or not argv:
        raise InvalidArgument("give the command as a list of arguments, such as ['ls', '-l']")
    texts = [*argv, *env, *env.values(), cwd or ""]
    if not all(isinstance(word, str) and _is_text(word) for word in texts):
        raise InvalidArgument("arguments and variables are Unicode strings with no NUL character")
    if not _is_name(argv[0]):
        raise InvalidArgument(f"{argv[0]!r} is not a program; pass variables as env")
    if not all(map(_is_name, env)):
        raise InvalidArgument("a variable's name cannot be empty, start with '-' or contain '='")
    words = ["env", *(f"{name}={value}" for name, value in env.items())] if env else []
    if cwd is not None:
        words = ["sh", "-c", 'cd -- "$1" || exit 126; shift; exec "$@"', "sh", cwd, *words]
    return [*words, *argv]
