"""Posts each replacement's Event."""

import asyncio
import logging
import time
from http import HTTPStatus

from userruntime.api.reasons import Cause
from userruntime.api.runtime import Replacement, UserRuntime
from userruntime.api.schema import Json
from userruntime.api.times import format_time
from userruntime.controller import metrics
from userruntime.kube.api import REQUEST_ERRORS, Api, ApiError
from userruntime.kube.resources import EVENTS

log = logging.getLogger(__name__)

_UNPLANNED = (Cause.POD_ENDED, Cause.POD_DELETED, Cause.POD_TAMPERED)
_MESSAGE_LIMIT = 1024
_WAIT_SECONDS = 0.25
_RETRY_DELAYS = (0, 0.5, 2, 8, 30)


class EventRecorder:
    """Posts in the background, so that an Event which fails never delays a replacement."""

    def __init__(self, api: Api, background: asyncio.TaskGroup) -> None:
        self._api = api
        self._background = background

    async def record(self, runtime: UserRuntime, replacement: Replacement) -> None:
        """Waits briefly: the Event is then usually stored before we can crash and lose it."""
        posting = self._background.create_task(self._post(runtime, replacement))
        await asyncio.wait([posting], timeout=_WAIT_SECONDS)

    async def _post(self, runtime: UserRuntime, replacement: Replacement) -> None:
        namespace, event = runtime.metadata.namespace, _event(runtime, replacement)
        details = {"runtime": f"{namespace}/{runtime.metadata.name}", "cause": replacement.cause}
        for delay in _RETRY_DELAYS:
            await asyncio.sleep(delay)
            try:
                await self._api.request("POST", EVENTS.path(namespace), event)
                break
            except REQUEST_ERRORS as error:
                if isinstance(error, ApiError) and error.code == HTTPStatus.CONFLICT:
                    return  # its name has the old pod's UID, so it was posted before
                log.warning("cannot post an Event: %r", error, extra=details)
        metrics.REPLACEMENTS.labels(replacement.cause).inc()
        log.info("replacing the pod", extra={**details, "change": replacement.message})


def _event(runtime: UserRuntime, replacement: Replacement) -> Json:
    now = format_time(time.time())
    identity = runtime.metadata.model_dump(include={"name", "namespace", "uid"})
    return {
        "metadata": {"name": f"{runtime.metadata.name}.{replacement.pod_uid}"},
        "involvedObject": {"apiVersion": runtime.api_version, "kind": runtime.kind, **identity},
        "type": "Warning" if replacement.cause in _UNPLANNED else "Normal",
        "reason": replacement.cause,
        "message": f"Replacing the pod: {replacement.message}"[:_MESSAGE_LIMIT],
        "source": {"component": "userruntime-operator"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
