"""Keeps this client's hold on one pod, as an annotation that it renews and then removes."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from http import HTTPStatus

from userruntime.api.holds import Hold, read_holds, standing_holds
from userruntime.api.names import HOLD_PREFIX, RELEASE_HOLDS
from userruntime.api.reasons import ConditionReason
from userruntime.api.runtime import UserRuntime
from userruntime.client import state
from userruntime.client.deadline import Deadline
from userruntime.client.failures import as_client_errors
from userruntime.client.tasks import Background, SharedRequests
from userruntime.errors import HoldLost, PodGone
from userruntime.kube.api import MERGE_PATCH, REQUEST_ERRORS, Api, ApiError
from userruntime.kube.follow import follow
from userruntime.kube.resources import RUNTIMES

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
# A call that takes longer puts off evictions too, until a moment after its end.
_BRIEF_SECONDS = 0.5
_LASTING_GAP_SECONDS = 1
# The annotation stays this long after a call, so that the next one needs no request...
_LINGER_SECONDS = 10
# ...unless something waits for it. Calls that follow each other at once are still not parted.
_AWAITED_LINGER_SECONDS = 0.2
_RETRY_SECONDS = 1
_REQUEST_SECONDS = 5
_OPERATOR_SECONDS = 1


class Holding:
    """What `Runtime.hold` yields."""

    def __init__(self, holds: Holds) -> None:
        self._holds = holds

    @property
    def lost(self) -> HoldLost | None:
        """What the block will raise, once the pod has been stopped or replaced."""
        why = self._holds.why_gone
        return why and HoldLost(*why)

    async def until_lost(self) -> HoldLost:
        while not self.lost:
            await asyncio.sleep(_TICK_SECONDS)
        return self.lost


class Holds:
    """However many calls and blocks overlap, they share one annotation.

    While that stands, a watch shows whether the pod is still there, and a call makes no request.
    """

    def __init__(
        self, api: Api, background: Background, runtime: UserRuntime, pod_uid: str, seconds: float
    ) -> None:
        self.latest = runtime
        """The runtime as it was last seen, which during a hold is recent."""
        self.why_gone: ConditionReason | None = None
        self.on_gone: Callable[[], None] = lambda: None
        """Called now and then, while calls are open on a pod that is going."""
        self._api = api
        self._background = background
        self._path = RUNTIMES.path(runtime.metadata.namespace, runtime.metadata.name)
        self._pod_uid = pod_uid
        self._seconds = seconds
        self._key = HOLD_PREFIX + secrets.token_hex(8)
        self._requests: SharedRequests[None] = SharedRequests(background)
        self._keeper: asyncio.Task[None] | None = None
        self._watch: asyncio.Task[None] | None = None

        self._standing: Hold | None = None
        """Our hold, as `latest` has it."""
        self._may_be_stored = False
        self._is_releasing = False
        self._renewals = 0
        self._renewed_at = -math.inf
        self._release_request: str | None = None
        """What release-holds was when this hold began. Only a later value asks it to end."""

        self._open: dict[object, float] = {}
        """For each call and block, the time from which it is no longer brief."""
        self._ended_at = self._lasting_ended_at = -math.inf

    @asynccontextmanager
    async def hold(
        self, deadline: Deadline | None = None, *, is_lasting: bool = False
    ) -> AsyncIterator[None]:
        call = object()
        self._open[call] = time.monotonic() + (0 if is_lasting else _BRIEF_SECONDS)
        try:
            if not self.current() or (is_lasting and not self._is_as_wanted()):
                async with (deadline or Deadline(None)).starting():
                    await self._begin()
            yield
        finally:
            self._ended_at = time.monotonic()
            if self._open.pop(call, math.inf) <= self._ended_at:
                self._lasting_ended_at = self._ended_at

    def current(self) -> UserRuntime | None:
        """The runtime, if it is watched, is held, and runs this pod."""
        runtime = self.latest
        is_fresh = time.monotonic() < self._renewed_at + self._seconds / 2
        if not (self._is_watched and self._standing and is_fresh) or self._is_releasing:
            return None
        is_settled = state.is_observed(runtime) and not runtime.spec.suspend
        return runtime if is_settled and state.runs_pod(runtime, self._pod_uid) else None

    def saw(self, runtime: UserRuntime) -> None:
        """Replies and events come by different connections, and so in any order."""
        if int(runtime.metadata.resource_version) >= int(self.latest.metadata.resource_version):
            self.latest = runtime
            self._standing = standing_holds(runtime).get(self._key)
            why = state.why_gone(runtime, self._pod_uid)
            self.why_gone = why and (self.why_gone or why)  # the first cause is the true one

    async def refresh(self) -> None:
        if body := await self._api.find(self._path):
            self.saw(state.read_runtime(body))
        else:
            self.why_gone = self.why_gone or state.DELETED

    async def confirm(self) -> None:
        """Asks if renewals have failed for so long that the hold may have lapsed unnoticed."""
        if time.monotonic() > self._renewed_at + self._seconds and not self.why_gone:
            with as_client_errors():
                await asyncio.wait_for(self.refresh(), _REQUEST_SECONDS)

    async def close(self) -> None:
        self._open.clear()
        self._ended_at = self._lasting_ended_at = -math.inf
        if self._may_be_stored:
            with suppress(*REQUEST_ERRORS):  # then it lapses
                await asyncio.wait_for(self._write(), _RETRY_SECONDS)

    async def _begin(self) -> None:
        """One request both places the hold and shows that the pod is still there."""
        if not self._keeper or self._keeper.done():
            self._background.connections.add(self)
            self._keeper = self._background.keep(asyncio.create_task(self._keep()))
        with as_client_errors():
            await self._requests.run(None, self._write)
            # An edit that came just before the hold may be about to replace the pod.
            give_up_at = time.monotonic() + _OPERATOR_SECONDS
            while not (state.is_observed(self.latest) or self.why_gone):
                if time.monotonic() > give_up_at:
                    break
                await asyncio.sleep(0.05)
                await self.refresh()
        state.refuse_if_suspended(self.latest)
        if self.why_gone or not state.runs_pod(self.latest, self._pod_uid):
            raise PodGone(self.latest.metadata.name)
        if not self._is_watched:
            self._watch = self._background.keep(asyncio.create_task(self._follow()))

    @property
    def _is_watched(self) -> bool:
        return self._watch is not None and not self._watch.done()

    async def _follow(self) -> None:
        """Without it, as when the right to watch is missing, each call makes its request."""
        with suppress(*REQUEST_ERRORS):
            async with aclosing(follow(self._api, RUNTIMES, self.latest.as_json())) as bodies:
                await anext(bodies)
                async for body in bodies:
                    self.saw(state.read_runtime(body))
            self.why_gone = self.why_gone or state.DELETED

    async def _keep(self) -> None:
        """Renews the annotation, and ends when that has been removed or must have lapsed."""
        while self._open or self._may_be_stored:
            await asyncio.sleep(_TICK_SECONDS)
            if self.why_gone and self._open:
                self.on_gone()
            if self._is_as_wanted():
                continue
            try:
                await self._requests.run(None, self._write)
            except REQUEST_ERRORS as error:
                log.warning("cannot write the hold on %s: %r", self.latest.metadata.name, error)
                await asyncio.sleep(_RETRY_SECONDS)
                if not self._open and time.monotonic() > self._ended_at + self._seconds:
                    break
        if self._watch:
            self._watch.cancel()
            self._watch = None

    def _wanted(self) -> Hold | None:
        now, runtime = time.monotonic(), self.latest
        is_awaited = (
            runtime.status.held_since is not None
            or runtime.metadata.annotations.get(RELEASE_HOLDS) != self._release_request
            or not self._is_watched  # we would not learn of it
        )
        linger = _AWAITED_LINGER_SECONDS if is_awaited else min(_LINGER_SECONDS, self._seconds / 3)
        if self.why_gone or not (self._open or now < self._ended_at + linger):
            return None
        is_lasting = now < self._lasting_ended_at + _LASTING_GAP_SECONDS or any(
            at <= now for at in self._open.values()
        )
        return Hold(
            pod_uid=self._pod_uid,
            seconds=self._seconds,
            renewal=self._renewals + 1,
            brief=not is_lasting,
        )

    def _is_as_wanted(self) -> bool:
        wanted, standing = self._wanted(), self._standing
        if wanted is None:
            return not self._may_be_stored
        is_due = time.monotonic() > self._renewed_at + self._seconds / 3
        return standing is not None and standing.brief == wanted.brief and not is_due

    async def _write(self) -> None:
        """Stores what is wanted at this moment, and clears away what dead holders have left."""
        wanted, sent_at, is_first = self._wanted(), time.monotonic(), not self._may_be_stored
        if wanted is None and is_first:
            return await self.refresh()
        standing = standing_holds(self.latest)
        annotations: dict[str, str | None] = {
            key: None
            for key, _ in read_holds(self.latest.metadata.annotations)
            if key not in standing and self._is_watched  # else it may have been renewed since
        }
        annotations[self._key] = wanted.model_dump_json() if wanted else None
        self._renewals += 1
        self._may_be_stored, self._is_releasing = True, wanted is None
        patch = {"metadata": {"annotations": annotations}}
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                body = await self._api.request("PATCH", self._path, patch, content_type=MERGE_PATCH)
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            self.why_gone, self._may_be_stored = self.why_gone or state.DELETED, False
            return None
        self.saw(runtime := state.read_runtime(body))
        self._may_be_stored, self._renewed_at = wanted is not None, sent_at
        if is_first:
            self._release_request = runtime.metadata.annotations.get(RELEASE_HOLDS)
        return None
