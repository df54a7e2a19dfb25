"""The HTTP endpoints: /readyz, /healthz and /metrics."""

import time
from collections.abc import Sequence
from http import HTTPStatus

import prometheus_client
from aiohttp import web

from userruntime.manager.informer import Informer

_UNREADY_SECONDS = 70
_DEAD_SECONDS = 180


def probes(informers: Sequence[Informer]) -> web.Application:
    def check(limit: float, *, synced: bool) -> web.Response:
        now = time.monotonic()
        failing = [
            informer.name
            for informer in informers
            if now - informer.answered_at > limit or (synced and not informer.ready.is_set())
        ]
        if failing:
            text = f"no answer to the watch of {', '.join(failing)}\n"
            return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE, text=text)
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return check(_UNREADY_SECONDS, synced=True)

    async def alive(_: web.Request) -> web.Response:
        return check(_DEAD_SECONDS, synced=False)

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    app = web.Application()
    app.add_routes(
        [web.get("/readyz", ready), web.get("/healthz", alive), web.get("/metrics", metrics)]
    )
    return app
