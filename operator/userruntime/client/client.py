"""The entry point: one connection pool, for the runtimes of one namespace."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Literal, Self

from userruntime.api.runtime import RuntimeSpec
from userruntime.api.schema import Json
from userruntime.client import state
from userruntime.client.failures import as_client_errors
from userruntime.client.host import HostAccess
from userruntime.client.objects import Objects
from userruntime.client.runtime import Runtime
from userruntime.errors import InvalidArgument, TimedOut
from userruntime.files import artifacts
from userruntime.files.artifacts import Artifact
from userruntime.files.content import Content
from userruntime.files.disk import Disk
from userruntime.files.host import HostFiles
from userruntime.files.rules import DEFAULT_READ_LIMIT
from userruntime.kube.api import Api
from userruntime.kube.credentials import Credentials
from userruntime.kube.follow import wait_for
from userruntime.kube.resources import RUNTIMES

DEFAULT_NAMESPACE = "userruntime"
DEFAULT_TIMEOUT = 120.0
_ANYBODY = "anybody"
_USER_AGENT = "userruntime-client"

Progress = Callable[[str], object]


class Client:
    """Use it as an async context manager, and share it among tasks."""

    api: Api
    """Set while the client is open."""

    def __init__(
        self,
        namespace: str | None = None,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        *,
        base_url: str | None = None,
        host_roots: Mapping[str, str | os.PathLike[str]] | None = None,
        hold_seconds: float = 30,
    ) -> None:
        """`host_roots` maps directories of the data node to where this process sees them."""
        if hold_seconds < 1:
            raise InvalidArgument("hold_seconds must be 1 or more")
        self.namespace = namespace or DEFAULT_NAMESPACE
        self._kubeconfig = None if kubeconfig is None else os.fspath(kubeconfig)
        self._context = context
        self._hold_seconds = hold_seconds
        self._origin = artifacts.origin_of(base_url)
        self._disk = Disk(host_roots or {})

    async def __aenter__(self) -> Self:
        credentials = await Credentials.load(self._kubeconfig, self._context)
        self.api = Api(credentials, agent=_USER_AGENT)
        self._objects = Objects(self.api, self.namespace)
        self._host = HostAccess(self.api, self._disk)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.api.close()

    async def ensure(
        self,
        user: str,
        agent: str | None = None,
        workspaces: Iterable[str] = (),
        profile: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        *,
        on_progress: Progress | None = None,
    ) -> Runtime:
        """Creates or wakes the user's runtime, and returns when its pod can be used.

        Workspaces are added to those that it has. A new one, or another profile, replaces the pod.
        """
        wanted = state.wanted_spec(user, agent, workspaces, profile)
        wake = partial(self._objects.provide, wanted)
        return await self._until_usable(wake, f"the runtime of user {user}", timeout, on_progress)

    async def prewarm(
        self,
        user: str,
        agent: str | None = None,
        workspaces: Iterable[str] = (),
        profile: str | None = None,
    ) -> str:
        """As `ensure`, but returns the runtime's name without waiting for its pod."""
        wanted = state.wanted_spec(user, agent, workspaces, profile)
        with as_client_errors():
            name: str = (await self._objects.provide(wanted))["metadata"]["name"]
        return name

    async def runtime(
        self,
        name: str,
        timeout: float | None = DEFAULT_TIMEOUT,
        *,
        on_progress: Progress | None = None,
    ) -> Runtime:
        """As `ensure`, for a UserRuntime that exists."""
        if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name):
            raise InvalidArgument(f"{name!r} cannot be the name of a UserRuntime")
        wake = partial(self._objects.wake, name)
        return await self._until_usable(wake, f"UserRuntime {name}", timeout, on_progress)

    async def read_file(
        self,
        user: str,
        path: str,
        *,
        agent: str | None = None,
        workspaces: Iterable[str] = (),
        profile: str | None = None,
        limit: int | None = DEFAULT_READ_LIMIT,
    ) -> bytes:
        """Inside the user's pod if they have a runtime, with no second try. Else on this host.

        `workspaces` and `profile` say what a user with no runtime may read.
        """
        spec, name = await self._look_up(state.wanted_spec(user, agent, workspaces, profile))
        files = await (self.runtime(name) if name else self._host.files(spec))
        return await files.read_file(path, limit=limit)

    async def host_files(
        self,
        user: str,
        agent: str | None = None,
        workspaces: Iterable[str] = (),
        profile: str | None = None,
    ) -> HostFiles:
        """The user's mounts as they are planned now, on this host. It starts no pod."""
        wanted = state.wanted_spec(user, agent, workspaces, profile)
        spec, _ = await self._look_up(wanted)
        return await self._host.files(state.amended(spec, wanted))

    async def save_artifact(
        self,
        user: str | None,
        content: Content,
        *,
        prefix: str = "gen",
        suffix: str = ".png",
        agent: str | None = None,
        profile: str | None = None,
        limit: int | None = None,
    ) -> Artifact:
        """Saves a new file in the user's uploads or, with no user, in the root above them.

        It goes through the user's pod if they have a runtime and their uploads are not here.
        """
        filename = artifacts.new_name(prefix, suffix)
        files: HostFiles | Runtime | None
        if user is None:
            anybody = state.wanted_spec(_ANYBODY, _ANYBODY, (), profile)
            place, files = await self._host.flat_uploads(anybody)
        else:
            spec, name = await self._look_up(state.wanted_spec(user, agent, (), profile))
            place, files = await self._host.uploads(spec, has_runtime=name is not None)
            files = files or await self.runtime(str(name))
        artifact = place.artifact(filename, self._origin)
        await files.write_file(artifact.path, content, limit=limit)
        return artifact

    async def _look_up(self, wanted: RuntimeSpec) -> tuple[RuntimeSpec, str | None]:
        """The spec and name of the user's runtime; if they have none, what is wanted."""
        with as_client_errors():
            body = await self._objects.find(wanted.user, wanted.agent)
        return (state.read_runtime(body).spec, body["metadata"]["name"]) if body else (wanted, None)

    async def _until_usable(
        self,
        wake: Callable[[], Awaitable[Json]],
        subject: str,
        timeout: float | None,
        on_progress: Progress | None,
    ) -> Runtime:
        last = "the API server has not answered"

        def check(body: Json) -> Runtime | Literal["idle"] | None:
            nonlocal last
            runtime = state.read_runtime(body)
            if pod_uid := state.usable_pod(runtime, time.time()):
                return Runtime(self.api, runtime, pod_uid, self._hold_seconds)
            if state.sleeps(runtime):
                return "idle"
            if last != (last := state.progress(runtime)) and on_progress:
                on_progress(last)
            return None

        try:
            async with asyncio.timeout(timeout):
                with as_client_errors():
                    while True:  # again if it is deleted, or falls idle, while we wait
                        found = await wait_for(self.api, RUNTIMES, await wake(), check)
                        if isinstance(found, Runtime):
                            return found
        except TimedOut:
            raise
        except TimeoutError:
            raise TimedOut(f"{subject} is not ready after {timeout:g} s: {last}") from None
