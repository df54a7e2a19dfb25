"""The entry point: one connection pool, for the runtimes of one namespace."""

import asyncio
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Self
from weakref import WeakValueDictionary

from userruntime.api.runtime import RuntimeSpec, UserRuntime
from userruntime.api.schema import Json
from userruntime.client import state
from userruntime.client.commands import DEFAULT_OUTPUT_LIMIT, Completed, command_line
from userruntime.client.failures import as_client_errors
from userruntime.client.host import HostAccess
from userruntime.client.objects import Held, Objects
from userruntime.client.pod import Pod
from userruntime.client.runtime import Runtime, pod_of
from userruntime.client.tasks import Background, SharedRequests
from userruntime.client.waiting import HELD, Progress, until_usable, when_released
from userruntime.errors import InvalidArgument, PodGone, TimedOut
from userruntime.files import artifacts
from userruntime.files.artifacts import Artifact
from userruntime.files.content import Content
from userruntime.files.disk import Disk
from userruntime.files.host import HostFiles
from userruntime.files.rules import DEFAULT_READ_LIMIT
from userruntime.kube.api import Api
from userruntime.kube.credentials import Credentials

DEFAULT_NAMESPACE = "userruntime"
DEFAULT_TIMEOUT = 120.0
_STATUS_SECONDS = 0.2
"""How long the operator may take to record that a pod has gone."""
_LINGERING_SECONDS = 2
_ANYBODY = "anybody"
_USER_AGENT = "userruntime-client"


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
        self._host = HostAccess(self.api, self.namespace, self._disk)
        self._background = Background()
        self._wakes: SharedRequests[Json] = SharedRequests(self._background)
        self._pods: WeakValueDictionary[str, Pod] = WeakValueDictionary()
        self._latest_pods: WeakValueDictionary[tuple[str, str | None], Pod] = WeakValueDictionary()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._background.close()
        finally:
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
        early: bool = False,
        now: bool = False,
    ) -> Runtime:
        """Creates or wakes the user's runtime, and returns when its pod can be used.

        Workspaces are added to those that it has. A new one, or another profile, replaces the pod,
        once no work holds it or else `now`.
        With `early` it returns as soon as commands run, when the pod's address may not be known.
        """
        wake = partial(self._provide, state.wanted_spec(user, agent, workspaces, profile), now)
        subject = f"the runtime of user {user}"
        runtime = await until_usable(
            self.api, wake, self._handle, subject, timeout, on_progress, early
        )
        self._latest_pods[user, agent] = pod_of(runtime)
        return runtime

    async def prewarm(
        self,
        user: str,
        agent: str | None = None,
        workspaces: Iterable[str] = (),
        profile: str | None = None,
        *,
        now: bool = False,
    ) -> str:
        """As `ensure`, but returns the runtime's name without waiting for its pod or for work."""
        wake = partial(self._provide, state.wanted_spec(user, agent, workspaces, profile), now)
        with as_client_errors():
            try:
                body = await wake()
            except Held:  # perhaps only by a hold that lingers after its last call
                try:
                    releasing = when_released(self.api, wake, lambda _: None)
                    body = await asyncio.wait_for(releasing, _LINGERING_SECONDS)
                except TimeoutError:
                    raise TimedOut(f"the runtime of user {user} is as it was: {HELD}") from None
        return str(body["metadata"]["name"])

    async def runtime(
        self,
        name: str,
        timeout: float | None = DEFAULT_TIMEOUT,
        *,
        on_progress: Progress | None = None,
        early: bool = False,
    ) -> Runtime:
        """As `ensure`, for a UserRuntime that exists."""
        if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name):
            raise InvalidArgument(f"{name!r} cannot be the name of a UserRuntime")
        wake = partial(self._wakes.run, name, partial(self._objects.wake, name))
        subject = f"UserRuntime {name}"
        return await until_usable(
            self.api, wake, self._handle, subject, timeout, on_progress, early
        )

    async def exec(
        self,
        user: str,
        argv: Sequence[str],
        *,
        agent: str | None = None,
        workspaces: Iterable[str] = (),
        profile: str | None = None,
        stdin: Content | None = None,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        limit: int = DEFAULT_OUTPUT_LIMIT,
        now: bool = False,
    ) -> Completed:
        """Creates or wakes the user's runtime, and runs a command as soon as the container runs.

        The time-out covers both.
        """
        command_line(argv, env or {}, cwd)  # a call that cannot work wakes nobody
        wanted = state.wanted_spec(user, agent, workspaces, profile)
        began = time.monotonic()

        def left() -> float | None:
            return None if timeout is None else max(round(timeout - time.monotonic() + began, 2), 0)

        async def run() -> Completed:
            patience = DEFAULT_TIMEOUT if timeout is None else left()
            runtime = self._in_use(wanted) or await self.ensure(
                user, agent, wanted.workspaces, profile, patience, early=True, now=now
            )
            return await runtime.exec(
                argv, stdin=stdin, timeout=left(), env=env, cwd=cwd, limit=limit
            )

        with suppress(PodGone):  # nothing was started, and the next pod is on its way
            return await run()
        await asyncio.sleep(_STATUS_SECONDS)
        return await run()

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
        wanted = state.wanted_spec(user, agent, workspaces, profile)
        files: HostFiles | Runtime | None = self._in_use(state.wanted_spec(user, agent, (), None))
        if files is None:
            spec, name = await self._look_up(wanted)
            files = await (self.runtime(name, early=True) if name else self._host.files(spec))
            if isinstance(files, Runtime):
                self._latest_pods[user, agent] = pod_of(files)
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

    async def _provide(self, wanted: RuntimeSpec, now: bool) -> Json:
        """Writes to one object take turns in the API server, so equal calls at once share one."""
        key = wanted.model_dump_json(exclude_unset=True), now
        return await self._wakes.run(key, partial(self._objects.provide, wanted, now=now))

    def _handle(self, runtime: UserRuntime, pod_uid: str) -> Runtime:
        pod = self._pods.get(pod_uid) or Pod(
            self.api, self._background, runtime, pod_uid, self._hold_seconds
        )
        self._pods[pod_uid] = pod
        pod.holds.saw(runtime)
        return Runtime(pod, runtime)

    def _in_use(self, wanted: RuntimeSpec) -> Runtime | None:
        """The user's runtime, if it is held and is as wanted. Then it needs no wake."""
        pod = self._latest_pods.get((wanted.user, wanted.agent))
        if not pod or not (runtime := pod.holds.current()):
            return None
        if state.amended(runtime.spec, wanted) != runtime.spec:
            return None
        usable = state.usable_pod(runtime, time.time()) or state.starting_pod(runtime)
        return Runtime(pod, runtime) if usable == pod.uid else None
