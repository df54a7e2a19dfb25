"""Keeps busy-until ahead of the clock. A caller that dies leaves a hold that soon runs out."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from http import HTTPStatus

from userruntime.api.names import BUSY_UNTIL
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.api.times import format_time
from userruntime.client import state
from userruntime.client.deadline import Deadline
from userruntime.client.failures import as_client_errors
from userruntime.client.tasks import Background, SharedRequests
from userruntime.errors import ClusterError, PodGone
from userruntime.kube.api import REQUEST_ERRORS, Api, ApiError
from userruntime.kube.follow import follow
from userruntime.kube.resources import RUNTIMES

log = logging.getLogger(__name__)

_POINTER = f"/metadata/annotations/{BUSY_UNTIL.replace('/', '~1')}"
_RENEW_BELOW = 2 / 3
_CHECKS_PER_HOLD = 6
_WATCH_SECONDS = 30


class Holds:
    """The holds on one pod. However many overlap, one task renews them.

    While calls keep coming, a watch shows whether the pod is still there, and a call that finds a
    hold in place makes no request.
    """

    def __init__(
        self, api: Api, background: Background, runtime: UserRuntime, pod_uid: str, seconds: float
    ) -> None:
        self._api = api
        self._background = background
        self._path = RUNTIMES.path(runtime.metadata.namespace, runtime.metadata.name)
        self._seen = runtime
        self._pod_uid = pod_uid
        self._seconds = seconds
        self._count = 0
        self._renewal: asyncio.Task[None] | None = None
        self._requests: SharedRequests[UserRuntime] = SharedRequests(background)
        self._watch: asyncio.Task[None] | None = None
        self._watch_until = 0.0

    @asynccontextmanager
    async def hold(self, deadline: Deadline | None = None) -> AsyncIterator[None]:
        if not self.current():
            async with (deadline or Deadline(None)).starting():
                await self._begin()
        self._watch_until = time.monotonic() + _WATCH_SECONDS
        self._count += 1
        self._renewal = self._renewal or asyncio.create_task(self._renew())
        try:
            yield
        finally:
            self._count -= 1
            if not self._count:
                self._renewal.cancel()
                self._renewal = None

    @property
    def latest(self) -> UserRuntime:
        """The runtime as it was last seen, which during a hold is recent."""
        return self._seen

    def current(self) -> UserRuntime | None:
        """The runtime, if it is watched, is held, and runs this pod."""
        runtime = self._seen
        is_watched = self._watch and not self._watch.done()
        if not is_watched or runtime.spec.suspend or self._runs_low(runtime):
            return None
        return runtime if state.runs_pod(runtime, self._pod_uid) else None

    def saw(self, runtime: UserRuntime) -> None:
        """Replies and events come by different connections, and so in any order."""
        if int(runtime.metadata.resource_version) >= int(self._seen.metadata.resource_version):
            self._seen = runtime

    async def _begin(self) -> None:
        """One request both places the hold and shows that the pod is still there."""
        gone = PodGone(self._seen.metadata.name)
        try:
            with as_client_errors():
                runtime = await self._requests.run(None, self._extend)
        except ClusterError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                raise gone from None
            raise
        state.refuse_if_suspended(runtime)
        if not state.runs_pod(runtime, self._pod_uid):
            raise gone
        if not self._watch or self._watch.done():
            self._watch = self._background.keep(asyncio.create_task(self._follow(runtime)))

    async def _follow(self, first: UserRuntime) -> None:
        """Without it, as when the right to watch is missing, each call makes its request."""
        with suppress(*REQUEST_ERRORS):
            async with aclosing(follow(self._api, RUNTIMES, first.as_json())) as bodies:
                await anext(bodies)
                async for body in bodies:  # at least three times a minute
                    self.saw(state.read_runtime(body))
                    if time.monotonic() > self._watch_until:
                        return

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(self._seconds / _CHECKS_PER_HOLD)
            if self._runs_low(self._seen):
                try:
                    await asyncio.wait_for(self._extend(), self._seconds * _RENEW_BELOW / 2)
                except REQUEST_ERRORS as error:
                    log.warning("cannot renew the hold on %s: %r", self._seen.metadata.name, error)

    def _runs_low(self, runtime: UserRuntime) -> bool:
        return state.held_until(runtime) < time.time() + self._seconds * _RENEW_BELOW

    async def _extend(self) -> UserRuntime:
        """Writes only over the value that it has seen, so a later one is never undone."""
        may_write = self._runs_low(self._seen) and self._seen.status.pod_uid == self._pod_uid
        runtime = self._seen if may_write else await self._read()
        while self._runs_low(runtime) and runtime.status.pod_uid == self._pod_uid:
            seen = runtime.metadata.annotations.get(BUSY_UNTIL)
            until = format_time(math.ceil(time.time() + self._seconds))
            operations: list[Json] = [
                {"op": "test", "path": "/status/podUID", "value": self._pod_uid},
                {"op": "test", "path": _POINTER, "value": seen},
                {"op": "add", "path": _POINTER, "value": until},
            ]
            try:
                runtime = state.read_runtime(await self._api.json_patch(self._path, operations))
                self.saw(runtime)
                return runtime
            except ApiError as error:
                if error.code != HTTPStatus.UNPROCESSABLE_ENTITY:
                    raise
                runtime = await self._read()
                unmoved = runtime.metadata.annotations.get(BUSY_UNTIL) == seen
                if unmoved and runtime.status.pod_uid == self._pod_uid:
                    raise
        return runtime

    async def _read(self) -> UserRuntime:
        runtime = state.read_runtime(await self._api.request("GET", self._path))
        self.saw(runtime)
        return runtime
