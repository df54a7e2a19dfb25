"""A loopback proxy in front of a test API server that can fail in the ways real networks do."""

import asyncio
import ssl
import tempfile
import threading
from pathlib import Path

import aiohttp
from aiohttp import web

from dev.cluster.pki import Authority

_FORWARDED = ("Authorization", "Content-Type", "Accept", "User-Agent")


def _server_tls():
    """As with kubectl, a token is sent only over TLS."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as directory:
        authority = Authority(Path(directory))
        authority.create()
        context.load_cert_chain(authority.certificate("ca"), authority.key("ca"))
    return context


class FaultyProxy:
    """Passes the caller's own token through, so RBAC and the audit log see the real client."""

    def __init__(self, kube):
        self._upstream = kube.server
        self._upstream_tls = ssl.create_default_context(cafile=kube.http.verify)
        self.fault = lambda request: None
        """Returns 429, 500, "lose-reply", "expire", "drop" or None for each request."""
        self.stalled = False
        """While set, watches stay open and deliver nothing. What they miss is not resent."""
        self.seen = []
        self._watches = set()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = self._call(self._start())

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _start(self):
        connector = aiohttp.TCPConnector(ssl=self._upstream_tls, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=_server_tls()).start()
        return f"https://127.0.0.1:{self._runner.addresses[0][1]}"

    def cut_watches(self):
        for transport in list(self._watches):
            self._loop.call_soon_threadsafe(transport.abort)

    def close(self):
        self._call(self._runner.cleanup())
        self._call(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _handle(self, request):
        body, fault = await request.read(), self.fault(request)
        self.seen.append((request.method, request.path, fault))
        if isinstance(fault, int):
            status = {"kind": "Status", "code": fault, "message": "injected"}
            return web.json_response(status, status=fault, headers={"Retry-After": "1"})
        if fault == "expire":
            return web.Response(text='{"type": "ERROR", "object": {"code": 410}}\n')
        try:
            if fault != "drop":
                headers = {
                    key: request.headers[key] for key in _FORWARDED if key in request.headers
                }
                url = self._upstream + request.path_qs
                async with self._session.request(
                    request.method, url, data=body or None, headers=headers
                ) as reply:
                    if "watch" in request.query:
                        return await self._stream(request, reply)
                    content = await reply.read()
                if fault != "lose-reply":
                    return web.Response(
                        status=reply.status, body=content, content_type=reply.content_type
                    )
        except aiohttp.ClientError, ConnectionError:
            pass
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _stream(self, request, reply):
        response = web.StreamResponse(status=reply.status)
        response.content_type = reply.content_type
        await response.prepare(request)
        self._watches.add(transport := request.transport)
        try:
            async for chunk in reply.content.iter_any():
                if self.stalled:
                    await asyncio.Future()  # silent until the client gives up
                await response.write(chunk)
        finally:
            self._watches.discard(transport)
        return response
