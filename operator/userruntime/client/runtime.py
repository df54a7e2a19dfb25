"""A handle on one pod of a runtime."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Concatenate

from userruntime.api.runtime import UserRuntime
from userruntime.client import directories, launch, ports, processes, transfer
from userruntime.client.commands import DEFAULT_OUTPUT_LIMIT, Command, Completed, command_line
from userruntime.client.deadline import Deadline
from userruntime.client.directories import FileInfo
from userruntime.client.holds import Holding
from userruntime.client.pod import Pod
from userruntime.client.processes import ProcessOutput
from userruntime.files.content import Content
from userruntime.files.rules import DEFAULT_READ_LIMIT
from userruntime.mounts.planner import HostMount

_CALL_SECONDS = 120
_PROCESS_READ_LIMIT = 1024 * 1024


class Runtime:
    """The pod that was ready when `Client.ensure` returned. Once that has gone, calls raise
    PodGone. Each call holds the runtime for as long as it lasts."""

    def __init__(self, pod: Pod, body: UserRuntime) -> None:
        self.name = body.metadata.name
        self.namespace = body.metadata.namespace
        self.user = body.spec.user
        self.agent = body.spec.agent
        self.node = body.status.node
        self.pod_ip = body.status.pod_ip
        self.pod_uid = pod.uid
        self.object = body
        """The UserRuntime as it was then."""
        self._pod = pod

    def __repr__(self) -> str:
        return f"<Runtime {self.namespace}/{self.name}, pod {self.pod_uid}>"

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[Holding]:
        """Keeps the pod from an idle stop, and puts off rollouts, restarts and evictions.

        If the pod goes all the same, the block raises HoldLost at its end.
        """
        holding = Holding(self._pod.holds)
        async with self._pod.holds.hold(is_lasting=True):
            yield holding
            await self._pod.holds.confirm()
            if holding.lost:
                raise holding.lost

    async def mounts(self) -> tuple[HostMount, ...]:
        return (await self._pod.layout()).host_mounts

    async def exec(
        self,
        argv: Sequence[str],
        *,
        stdin: Content | None = None,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        kill: bool = True,
        limit: int = DEFAULT_OUTPUT_LIMIT,
    ) -> Completed:
        """Runs a command to its end. Any exit code is a result, not an error."""
        running = self.stream(argv, stdin=stdin, timeout=timeout, env=env, cwd=cwd, kill=kill)
        async with running as command:
            return await command.collect(limit)

    @asynccontextmanager
    async def stream(
        self,
        argv: Sequence[str],
        *,
        stdin: Content | None = None,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        kill: bool = True,
        tty: bool = False,
    ) -> AsyncIterator[Command]:
        """A command that is still running when the block ends is killed, with its children.

        `kill=False` leaves it running, and needs no `env` and `sh` in the image.
        """
        pod, deadline, words = self._pod, Deadline(timeout), command_line(argv, env or {}, cwd)
        if kill or env or cwd is not None:
            running = launch.start(pod, words, deadline, stdin=stdin, tty=tty, kill=kill)
        else:
            running = launch.start_plain(pod, argv, deadline, stdin=stdin, tty=tty)
        async with pod.holds.hold(deadline):
            if kill and timeout is not None:
                pod.killer.prepare()
            async with running as command:
                yield command

    async def read_file(
        self,
        path: str,
        *,
        limit: int | None = DEFAULT_READ_LIMIT,
        timeout: float | None = _CALL_SECONDS,
    ) -> bytes:
        chunks = self.stream_file(path, limit=limit, timeout=timeout)
        return b"".join([chunk async for chunk in chunks])

    async def stream_file(
        self, path: str, *, limit: int | None = None, timeout: float | None = None
    ) -> AsyncGenerator[bytes]:
        """The file is whole only if the iteration ends with no error."""
        deadline = Deadline(timeout)
        async with (
            self._pod.holds.hold(deadline),
            aclosing(transfer.read(self._pod, deadline, path, limit)) as chunks,
        ):
            async for chunk in chunks:
                yield chunk

    async def write_file(
        self,
        path: str,
        content: Content,
        *,
        limit: int | None = None,
        mode: int | None = None,
        timeout: float | None = None,
    ) -> int:
        """Replaces the file in one step, or not at all, and returns its size.

        Missing directories are made. With no `mode` the old file's stays, or 0644.
        """
        return await self._held(timeout, transfer.write, path, content, limit, mode)

    async def stat(self, path: str, *, timeout: float | None = _CALL_SECONDS) -> FileInfo:
        """Describes what the path leads to, through any link."""
        return await self._held(timeout, directories.describe, path)

    async def list_dir(
        self, path: str = ".", *, timeout: float | None = _CALL_SECONDS
    ) -> list[FileInfo]:
        """The entries by name, hidden ones too. A link is described, and not followed."""
        return await self._held(timeout, directories.list_dir, path)

    async def glob(self, pattern: str, *, timeout: float | None = _CALL_SECONDS) -> list[str]:
        """The paths that match, sorted. `**` stands for any number of directories."""
        return await self._held(timeout, directories.glob, pattern)

    async def make_dir(self, path: str, *, timeout: float | None = _CALL_SECONDS) -> None:
        """Makes missing parents too. The directory may exist."""
        await self._held(timeout, directories.make_dir, path)

    async def remove(
        self, path: str, *, recursive: bool = False, timeout: float | None = _CALL_SECONDS
    ) -> None:
        """Removes a file, a link or an empty directory; with `recursive`, any directory."""
        await self._held(timeout, directories.remove, path, recursive)

    async def start_process(
        self,
        name: str,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        timeout: float | None = _CALL_SECONDS,
    ) -> None:
        """Starts a command in the background. Any client finds it again by its name."""
        await self._held(timeout, processes.start, name, command_line(argv, env or {}, cwd))

    async def list_processes(
        self, *, timeout: float | None = _CALL_SECONDS
    ) -> dict[str, int | None]:
        """Each background process's exit code, or None while it runs."""
        return await self._held(timeout, processes.list_all)

    async def read_process(
        self,
        name: str,
        offset: int = 0,
        *,
        limit: int = _PROCESS_READ_LIMIT,
        timeout: float | None = _CALL_SECONDS,
    ) -> ProcessOutput:
        """What it has printed so far, from `offset` on. It does not wait for more."""
        return await self._held(timeout, processes.read, name, offset, limit)

    async def stop_process(
        self, name: str, *, grace: float = 5, timeout: float | None = _CALL_SECONDS
    ) -> int:
        """Sends SIGTERM, and after `grace` seconds SIGKILL. Returns the exit code."""
        return await self._held(timeout, processes.stop, name, grace)

    @asynccontextmanager
    async def forward(self, port: int, *, local_port: int = 0) -> AsyncIterator[int]:
        """A port on 127.0.0.1 that leads to `port` on the pod's own loopback."""
        pod = self._pod
        async with pod.holds.hold(is_lasting=True), ports.forwarded(pod, port, local_port) as bound:
            yield bound

    async def _held[**Arguments, T](
        self,
        timeout: float | None,
        call: Callable[Concatenate[Pod, Deadline, Arguments], Awaitable[T]],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> T:
        deadline = Deadline(timeout)
        async with self._pod.holds.hold(deadline):
            return await call(self._pod, deadline, *arguments, **keywords)


def pod_of(runtime: Runtime) -> Pod:
    """For the plugin's folder transfers, which are not part of the library's interface."""
    return runtime._pod  # noqa: SLF001
