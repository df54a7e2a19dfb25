"""Keeps a cache in step with the API server, through kopf. No other module imports kopf."""

import asyncio
import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any, cast

import aiohttp
import orjson

from userruntime.api.schema import Json
from userruntime.kube.api import Api, ApiError
from userruntime.kube.resources import Resource
from userruntime.manager.cache import Cache
from userruntime.manager.imports import hidden
from userruntime.manager.queue import Backoff

with hidden("kubernetes"):  # kopf would load it for features that we do not use, at 11 MiB
    import kopf

log = logging.getLogger(__name__)

# The server ends each watch after this long, so one that lasts longer has gone silent.
_WATCH_SECONDS = 40
_SILENT_SECONDS = 50
_DISCOVERY_SECONDS = 15
_PAGE_SIZE = 100  # a page of pods takes megabytes, which the allocator does not give back
_LONGEST_RETRY_SECONDS = 10


class Informer:
    """One kopf instance, whose event handler feeds one cache.

    Each resource and namespace has its own, because an instance ends at any lasting error, and a
    deleted namespace must not stop the others.

    kopf tells a handler neither where a list ends nor what was deleted while its watch was down.
    We learn both from the pages of its list, which pass through the HTTP session that we give it.
    """

    def __init__(
        self,
        api: Api,
        resource: Resource,
        cache: Cache[Any],
        *,
        namespace: str | None = None,
        field_selector: str | None = None,
    ) -> None:
        self.name = f"{resource.plural} in {namespace}" if namespace else resource.plural
        self.answered_at = time.monotonic()
        self.ready = asyncio.Event()
        """Set once the cache has synced, or the namespace has turned out to be forbidden."""
        self._api = api
        self._resource = resource
        self._cache = cache
        self._namespace = namespace
        self._field_selector = field_selector
        self._discovered = False
        self._list_version = 0
        self._listed: set[str] = set()
        """The UIDs on the pages so far."""
        self._unhandled: set[tuple[str, int]] = set()
        """The UIDs and versions on those pages that have yet to reach the handler."""
        self._last_page_seen = False

    async def run(self, on_start: Callable[[], None]) -> None:
        """kopf installs signal handlers at each start. `on_start` can put ours back."""
        asyncio.get_running_loop().set_exception_handler(report_loop_error)
        backoff = Backoff(first=0.2, longest=_LONGEST_RETRY_SECONDS)
        while True:
            started_at = time.monotonic()
            try:
                async with self._api.new_session(self._inspect_response) as session:
                    await self._run_kopf(session, on_start)
            except Exception as error:
                log.warning("the watch of %s failed: %r", self.name, error)
            if time.monotonic() - started_at > _LONGEST_RETRY_SECONDS:
                backoff.reset(self.name)
            await asyncio.sleep(backoff.next_delay(self.name))

    async def _run_kopf(self, session: aiohttp.ClientSession, on_start: Callable[[], None]) -> None:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            return kopf.AiohttpSession(server=self._api.credentials.server, aiohttp_session=session)

        # The only kind of handler for which kopf writes no annotation or finalizer.
        @kopf.on.event(*self._resource, registry=registry)
        async def on_event(event: kopf.RawEvent, **_: Any) -> None:
            self._handle(cast(Json, event["object"]), deleted=event["type"] == "DELETED")

        self._discovered = False
        # Not kopf.operator(): on exit it cancels every task that was started after it.
        tasks = await kopf.spawn_tasks(
            registry=registry,
            settings=_settings(self._resource, self._field_selector),
            standalone=True,
            memo=(),  # kopf keeps a copy for each object, and the default is a dict
            identity=cast(Any, self.name),  # the default needs our uid to be in /etc/passwd
            clusterwide=self._namespace is None,
            namespaces=[self._namespace] if self._namespace else [],
        )
        on_start()
        try:
            await asyncio.wait(tasks, timeout=_DISCOVERY_SECONDS, return_when="FIRST_COMPLETED")
            # kopf looks a resource up once, and would wait for ever if its CRD came later.
            if not self._discovered and not any(task.done() for task in tasks):
                raise LookupError("the API server does not serve this resource")
            ended, _ = await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
            ended.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _handle(self, body: Json, *, deleted: bool) -> None:
        revision = _, version = _revision(body)
        # kopf has a queue for each object, so an event can arrive after a later list.
        if version <= self._list_version and revision not in self._unhandled:
            return
        try:
            (self._cache.delete if deleted else self._cache.put)(body)
        finally:
            self._unhandled.discard(revision)
            self._check_synced()

    async def _inspect_response(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if not request.url.path.endswith(self._resource.path(self._namespace)):
            return await send(request)  # API discovery
        self._discovered = True
        response = await send(request)
        # Deleting a namespace deletes our Role in it. We stay healthy, and serve the others.
        forbidden = response.status == HTTPStatus.FORBIDDEN and self._namespace is not None
        if response.ok or forbidden:
            self.answered_at = time.monotonic()
        if forbidden:
            self.ready.set()
            raise await ApiError.from_response(response)
        if response.ok and "watch" not in request.url.query:
            page = orjson.loads(await response.read())
            self._on_page(page, is_first="continue" not in request.url.query)
        return response

    def _on_page(self, page: Json, *, is_first: bool) -> None:
        if is_first:
            self._listed, self._unhandled = set(), set()
        revisions = list(map(_revision, page["items"]))
        self._listed.update(uid for uid, _ in revisions)
        self._unhandled.update(revisions)
        self._list_version = int(page["metadata"]["resourceVersion"])
        self._last_page_seen = not page["metadata"].get("continue")
        self._check_synced()

    def _check_synced(self) -> None:
        if self._last_page_seen and not self._unhandled:
            self._cache.retain(self._listed, self._list_version)
            self._cache.mark_synced()
            self._listed, self._last_page_seen = set(), False
            self.ready.set()


def report_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """An instance that ends during discovery leaves its requests to fail on our closed session."""
    task = context.get("future")
    if isinstance(task, asyncio.Task) and _is_from_kopf(task):
        log.debug("kopf left a request behind: %r", context.get("exception"))
    else:
        loop.default_exception_handler(context)


def _is_from_kopf(task: asyncio.Task[Any]) -> bool:
    code = getattr(task.get_coro(), "cr_code", None)
    return code is not None and Path(code.co_filename).is_relative_to(Path(kopf.__file__).parent)


def _revision(body: Json) -> tuple[str, int]:
    return body["metadata"]["uid"], int(body["metadata"]["resourceVersion"])


class _NoDiffBase(kopf.DiffBaseStorage):
    """An event handler needs no diff, and the default storage deep-copies each object for one."""

    def build(self, **_: Any) -> Any:
        return None

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _settings(resource: Resource, field_selector: str | None) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffBase()
    # Otherwise kopf kills the whole process ten minutes after one instance has ended.
    settings.process.ultimate_exiting_timeout = None
    settings.queueing.idle_timeout = 0.05  # how long an object's task and last event stay in memory
    settings.watching.initial_streaming = False  # a streamed list has no pages to inspect
    settings.watching.chunk_size = _PAGE_SIZE
    settings.watching.server_timeout = _WATCH_SECONDS
    settings.watching.client_timeout = _SILENT_SECONDS
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = _SILENT_SECONDS
    settings.networking.error_backoffs = (0.5, 1, 2)
    if field_selector:
        settings.watching.field_selectors[resource.group, resource.version, resource.plural] = (
            field_selector
        )
    return settings
