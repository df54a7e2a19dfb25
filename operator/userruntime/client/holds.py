"""Keeps busy-until ahead of the clock. A caller that dies leaves a hold that soon runs out."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from userruntime.api.names import BUSY_UNTIL
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.api.times import format_time
from userruntime.client import state
from userruntime.client.failures import as_client_errors
from userruntime.errors import ClusterError, PodGone
from userruntime.kube.api import REQUEST_ERRORS, Api, ApiError
from userruntime.kube.resources import RUNTIMES

log = logging.getLogger(__name__)

_POINTER = f"/metadata/annotations/{BUSY_UNTIL.replace('/', '~1')}"
_RENEW_BELOW = 2 / 3
_CHECKS_PER_HOLD = 6


class Holds:
    """The holds on one pod. However many overlap, one task renews them."""

    def __init__(self, api: Api, runtime: UserRuntime, pod_uid: str, seconds: float) -> None:
        self._api = api
        self._path = RUNTIMES.path(runtime.metadata.namespace, runtime.metadata.name)
        self._seen = runtime
        self._pod_uid = pod_uid
        self._seconds = seconds
        self._count = 0
        self._renewal: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        await self._begin()
        self._count += 1
        self._renewal = self._renewal or asyncio.create_task(self._renew())
        try:
            yield
        finally:
            self._count -= 1
            if not self._count:
                self._renewal.cancel()
                self._renewal = None

    async def _begin(self) -> None:
        """One request both places the hold and shows that the pod is still there."""
        gone = PodGone(self._seen.metadata.name)
        try:
            with as_client_errors():
                runtime = await self._extend()
        except ClusterError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                raise gone from None
            raise
        state.refuse_if_suspended(runtime)
        if not state.runs_pod(runtime, self._pod_uid):
            raise gone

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
        runtime = self._seen if self._runs_low(self._seen) else await self._read()
        while self._runs_low(runtime) and runtime.status.pod_uid == self._pod_uid:
            seen = runtime.metadata.annotations.get(BUSY_UNTIL)
            until = format_time(math.ceil(time.time() + self._seconds))
            operations: list[Json] = [
                {"op": "test", "path": "/status/podUID", "value": self._pod_uid},
                {"op": "test", "path": _POINTER, "value": seen},
                {"op": "add", "path": _POINTER, "value": until},
            ]
            try:
                self._seen = state.read_runtime(await self._api.json_patch(self._path, operations))
                return self._seen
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
        if state.runs_pod(runtime, self._pod_uid):
            self._seen = runtime
        return runtime
