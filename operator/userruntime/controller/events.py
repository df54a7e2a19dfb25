"""Posts Events about runtimes."""

import asyncio
import logging
import secrets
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
        posting = self._background.create_task(self._post_replacement(runtime, replacement))
        await asyncio.wait([posting], timeout=_WAIT_SECONDS)

    def warn(self, runtime: UserRuntime, reason: str, message: str) -> None:
        event = _event(runtime, secrets.token_hex(8), "Warning", reason, message)
        self._background.create_task(self._post(runtime, event))

    async def _post_replacement(self, runtime: UserRuntime, replacement: Replacement) -> None:
        cause, message = replacement.cause, f"Replacing the pod: {replacement.message}"
        kind = "Warning" if cause in _UNPLANNED else "Normal"
        if await self._post(runtime, _event(runtime, replacement.pod_uid, kind, cause, message)):
            metrics.REPLACEMENTS.labels(cause).inc()
            details = {**_details(runtime), "cause": cause, "change": replacement.message}
            log.info("replacing the pod", extra=details)

    async def _post(self, runtime: UserRuntime, event: Json) -> bool:
        """False if an Event of that name was posted before."""
        for delay in _RETRY_DELAYS:
            await asyncio.sleep(delay)
            try:
                await self._api.request("POST", EVENTS.path(runtime.metadata.namespace), event)
                break
            except REQUEST_ERRORS as error:
                if isinstance(error, ApiError) and error.code == HTTPStatus.CONFLICT:
                    return False
                log.warning("cannot post an Event: %r", error, extra=_details(runtime))
        return True


def _details(runtime: UserRuntime) -> dict[str, str]:
    return {"runtime": f"{runtime.metadata.namespace}/{runtime.metadata.name}"}


def _event(runtime: UserRuntime, suffix: str, kind: str, reason: str, message: str) -> Json:
    now = format_time(time.time())
    identity = runtime.metadata.model_dump(include={"name", "namespace", "uid"})
    return {
        "metadata": {"name": f"{runtime.metadata.name}.{suffix}"},
        "involvedObject": {"apiVersion": runtime.api_version, "kind": runtime.kind, **identity},
        "type": kind,
        "reason": reason,
        "message": message[:_MESSAGE_LIMIT],
        "source": {"component": "userruntime-operator"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
