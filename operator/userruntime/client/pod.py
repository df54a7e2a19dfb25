"""What all of a client's handles on one pod share: its holds, and the connections to it."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol
from weakref import WeakSet

from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.client import state
from userruntime.client.failures import as_client_errors
from userruntime.client.holds import Holds
from userruntime.client.killer import Killer
from userruntime.client.shell import Connect, Shell
from userruntime.client.slots import Slots
from userruntime.client.tasks import Background, SharedRequests
from userruntime.errors import ClientError, ClusterError, ExecFailed, Interrupted, PodGone
from userruntime.kube.api import Api
from userruntime.kube.exec import open_exec
from userruntime.kube.resources import PODS
from userruntime.mounts.planner import HostMount
from userruntime.pod.config import read_config
from userruntime.pod.observed import main_container, read_host_mounts, read_pod

_POLL_SECONDS = 0.02
_LAST_OUTPUT_SECONDS = 1
_QUICK_POLLS = 100
_SLOW_POLL_SECONDS = 0.5


class Running(Protocol):
    def fail(self, error: Exception) -> None: ...


class Layout(NamedTuple):
    """What never changes in a pod."""

    container: str
    host_mounts: tuple[HostMount, ...]
    roots: tuple[str, ...]
    """Where file calls may go."""
    has_checks: bool
    """Whether being ready means more than that the containers run."""


def read_layout(body: Json) -> Layout:
    config = read_config(body)
    container, host_mounts = main_container(body, config), read_host_mounts(body, config)
    own = {host_mount.name for host_mount in host_mounts}
    # A template may mount one of these volumes again, at a path of its own.
    roots = [mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] in own]
    return Layout(container["name"], host_mounts, (*roots, "/tmp"), state.has_checks(body["spec"]))


class Pod:
    def __init__(
        self, api: Api, background: Background, runtime: UserRuntime, uid: str, hold_seconds: float
    ) -> None:
        self.api = api
        self.background = background
        self.namespace = runtime.metadata.namespace
        self.name = runtime.metadata.name
        self.uid = uid
        self.holds = Holds(api, background, runtime, uid, hold_seconds)
        self.holds.on_gone = self._on_gone  # which also keeps this object while it is held
        self.commands: WeakSet[Running] = WeakSet()
        self._interrupter: asyncio.Task[None] | None = None
        self.slots = Slots()
        open_shell = partial(self.open_shell, forks=False)
        self.killer = Killer(self.name, open_shell, background, lambda: self.slots.in_use)
        self._layout: Layout | None = None
        self._reads: SharedRequests[Json | None] = SharedRequests(background)
        self._parked: list[Shell] = []
        self._probing = asyncio.Lock()
        self._has_run = False

    async def layout(self) -> Layout:
        if self._layout is None:
            body = await self.check()
            self._layout = self._layout or read_layout(body)
        return self._layout

    async def check(self, *, may_be_stopping: bool = False) -> Json:
        """Raises PodGone unless the pod of our name is still ours."""
        with as_client_errors():
            path = PODS.path(self.namespace, self.name)
            body = await self._reads.run(path, partial(self.api.find, path))
        if not body or body["metadata"]["uid"] != self.uid:
            raise PodGone(self.name)
        if "deletionTimestamp" in body["metadata"] and not may_be_stopping:
            raise PodGone(self.name)
        return body

    def _on_gone(self) -> None:
        if self.commands and (not self._interrupter or self._interrupter.done()):
            self._interrupter = self.background.keep(asyncio.create_task(self._interrupt()))

    async def _interrupt(self) -> None:
        """A connection can outlive its container. A command may still finish while that stops."""
        try:
            has_ended = read_pod(await self.check(may_be_stopping=True)).finished
        except ClientError as error:
            has_ended = isinstance(error, PodGone)
        await asyncio.sleep(_LAST_OUTPUT_SECONDS)
        if has_ended and (why := self.holds.why_gone):
            for command in list(self.commands):
                command.fail(Interrupted(*why))

    async def connector(self) -> Connect:
        container = (await self.layout()).container
        return partial(open_exec, self.api, self.namespace, self.name, container=container)

    async def open_shell(
        self, *, tty: bool = False, closable: bool = False, forks: bool = True
    ) -> Shell:
        try:
            shell = await Shell.open(
                await self.connector(), tty=tty, closable=closable, forks=forks
            )
        except ClusterError, ExecFailed:
            with suppress(ClusterError):
                await self.check(may_be_stopping=not forks)
            raise
        return await self._bound(shell, may_be_stopping=not forks)

    async def _bound(self, shell: Shell, *, may_be_stopping: bool = False) -> Shell:
        """The exec API takes a name and no UID. If the name is still our pod's once the shell has
        answered, the shell is in that pod."""
        try:
            await self.check(may_be_stopping=may_be_stopping)
        except BaseException:
            await shell.close()
            raise
        self._has_run = True
        self.background.connections.add(shell)
        return shell

    async def parked_shell(self) -> Shell | None:
        """The one that was used last, so that those which a burst left over run out."""
        while self._parked:
            shell = self._parked.pop()
            try:
                if not shell.is_old and await shell.resume():
                    return shell
            except BaseException:
                self.background.finish(shell.close())
                raise
            self.background.finish(shell.close())
        return None

    def park(self, shell: Shell) -> None:
        self._parked = [*(other for other in self._parked if not other.is_closed), shell]
        # The callback also keeps this object, which the client refers to only weakly.
        self.background.keep(shell.park()).add_done_callback(lambda _: self)

    async def until_running(self) -> None:
        """An exec works up to a second before the kubelet reports the container. Returns once one
        has, and never if the pod has checks to pass. One caller at a time tries."""
        async with self._probing:
            attempts = 0
            while not self._has_run:
                with suppress(ClientError):
                    if (await self.layout()).has_checks:
                        await asyncio.Future()
                    self.park(await self._bound(await Shell.open(await self.connector())))
                    return
                attempts += 1
                await asyncio.sleep(
                    _POLL_SECONDS if attempts < _QUICK_POLLS else _SLOW_POLL_SECONDS
                )
