"""A handle on one pod of a runtime."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager

from userruntime.api.runtime import UserRuntime
from userruntime.client import commands, transfer
from userruntime.client.commands import DEFAULT_OUTPUT_LIMIT, Command, Completed, Pod
from userruntime.client.failures import as_client_errors
from userruntime.client.holds import Holds
from userruntime.errors import PodGone
from userruntime.files.content import Content
from userruntime.files.rules import DEFAULT_READ_LIMIT
from userruntime.kube.api import Api
from userruntime.kube.resources import PODS
from userruntime.mounts.planner import HostMount
from userruntime.pod.config import read_config
from userruntime.pod.observed import main_container, read_host_mounts

_SMALL_INPUT = 16 * 1024
_READ_SECONDS = 120


class Runtime:
    """The pod that was ready when `Client.ensure` returned. Once that has gone, calls raise
    PodGone. Each call holds the runtime for as long as it lasts."""

    def __init__(self, api: Api, body: UserRuntime, pod_uid: str, hold_seconds: float) -> None:
        self.name = body.metadata.name
        self.namespace = body.metadata.namespace
        self.user = body.spec.user
        self.agent = body.spec.agent
        self.node = body.status.node
        self.pod_ip = body.status.pod_ip
        self.pod_uid = pod_uid
        self.object = body
        """The UserRuntime as it was then."""
        self._api = api
        self._holds = Holds(api, body, pod_uid, hold_seconds)
        self._pod: Pod | None = None

    def __repr__(self) -> str:
        return f"<Runtime {self.namespace}/{self.name}, pod {self.pod_uid}>"

    def hold(self) -> AbstractAsyncContextManager[None]:
        """Keeps the pod from an idle stop, and puts off rollouts and restarts."""
        return self._holds.hold()

    async def mounts(self) -> tuple[HostMount, ...]:
        return (await self._find_pod()).host_mounts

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
        words = commands.command_line(argv, env or {}, cwd)
        fits_in_pipe = isinstance(stdin, bytes | str) and len(stdin) <= _SMALL_INPUT
        drain = kill and not tty and stdin is not None and not fits_in_pipe
        async with (
            self._held_pod() as pod,
            commands.start(
                pod, words, stdin=stdin, tty=tty, timeout=timeout, drain=drain, kill=kill
            ) as command,
        ):
            yield command

    async def read_file(
        self,
        path: str,
        *,
        limit: int | None = DEFAULT_READ_LIMIT,
        timeout: float | None = _READ_SECONDS,
    ) -> bytes:
        chunks = self.stream_file(path, limit=limit, timeout=timeout)
        return b"".join([chunk async for chunk in chunks])

    async def stream_file(
        self, path: str, *, limit: int | None = None, timeout: float | None = None
    ) -> AsyncGenerator[bytes, None]:
        """The file is whole only if the iteration ends with no error."""
        async with (
            self._held_pod() as pod,
            aclosing(transfer.read(pod, path, limit, timeout)) as chunks,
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
        async with self._held_pod() as pod:
            return await transfer.write(pod, path, content, limit, mode, timeout)

    @asynccontextmanager
    async def _held_pod(self) -> AsyncIterator[Pod]:
        async with self.hold():
            yield await self._find_pod()

    async def _find_pod(self) -> Pod:
        """The exec API takes a name and no UID, so this is as close as we can get."""
        if self._pod is None:
            with as_client_errors():
                body = await self._api.find(PODS.path(self.namespace, self.name))
            metadata = body["metadata"] if body else {}
            if not body or metadata["uid"] != self.pod_uid or "deletionTimestamp" in metadata:
                raise PodGone(self.name)
            config = read_config(body)
            container, host_mounts = (
                main_container(body, config)["name"],
                read_host_mounts(body, config),
            )
            self._pod = Pod(self._api, self.namespace, self.name, container, host_mounts)
        return self._pod


def held_pod(runtime: Runtime) -> AbstractAsyncContextManager[Pod]:
    """For the plugin's folder transfers, which are not part of the library's interface."""
    return runtime._held_pod()  # noqa: SLF001
