"""Requests in raw JSON. The typed client costs three times the CPU and drops unknown fields."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import Any, Self

import aiohttp
import orjson
from aiohttp.connector import Connection

from userruntime.api.names import MANAGER
from userruntime.api.schema import Json
from userruntime.kube.credentials import Credentials
from userruntime.kube.kubeconfig import CredentialsError

JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_PAGE_SIZE = 250

_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=35, sock_connect=10)
_THROTTLED_ATTEMPTS = 4
_LONGEST_RETRY_AFTER = 5


class ApiError(Exception):
    """An error status from the API server."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    @classmethod
    async def from_response(cls, response: aiohttp.ClientResponse) -> Self:
        status = await _read_object(response)
        message = status.get("message") if status else await response.text(errors="replace")
        return cls(response.status, str(message or "").strip() or str(response.reason))

    @property
    def is_stale(self) -> bool:
        """The object is not as we last saw it."""
        return self.code in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)


# A request that failed in one of these ways may still have taken effect.
TRANSPORT_ERRORS = (aiohttp.ClientError, TimeoutError)
REQUEST_ERRORS = (ApiError, *TRANSPORT_ERRORS)


async def _read_object(response: aiohttp.ClientResponse) -> Json | None:
    try:
        body = orjson.loads(await response.read())
    except orjson.JSONDecodeError:
        return None
    return body if isinstance(body, dict) else None


def _not_an_api_server(response: aiohttp.ClientResponse, answer: str) -> ApiError:
    message = f"{response.url.origin()} answered with {answer}; is it an API server?"
    return ApiError(HTTPStatus.BAD_GATEWAY, message)


def retry_delay(retry_after: str, now: float) -> float:
    """Retry-After holds seconds or, from some proxies, a date."""
    try:
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - now if date else int(retry_after)
    except ValueError, OverflowError:
        seconds = 1
    return max(0, min(seconds, _LONGEST_RETRY_AFTER))


class _Connector(aiohttp.BaseConnector):
    """A pool for each client certificate, since a connection keeps the one that it began with.

    Watches and commands that are under way go on in the old pool.
    """

    def __init__(self, credentials: Credentials) -> None:
        super().__init__()
        self._credentials = credentials
        self._pools: dict[ssl.SSLContext, aiohttp.TCPConnector] = {}

    async def connect(self, *arguments: Any, **keywords: Any) -> Connection:
        tls = self._credentials.tls
        if tls not in self._pools:
            self._pools[tls] = aiohttp.TCPConnector(ssl=tls, limit=0)
        try:
            return await self._pools[tls].connect(*arguments, **keywords)
        except aiohttp.ClientHttpProxyError as error:  # its text has the proxy's password
            proxy = error.request_info.real_url.with_user(None)
            message = f"the proxy {proxy} answered {error.status} {error.message}"
            raise aiohttp.ClientConnectionError(message) from None

    async def close_pools(self) -> None:
        await self.close()
        while self._pools:
            await self._pools.popitem()[1].close()


class Api:
    """One connection pool to one cluster. Use it as an async context manager."""

    def __init__(
        self,
        credentials: Credentials,
        *,
        agent: str = MANAGER,
        middlewares: Sequence[aiohttp.ClientMiddlewareType] = (),
    ) -> None:
        self.credentials = credentials
        self.before_request: Callable[[], None] = lambda: None
        """May raise, to keep a request from being sent."""
        self._agent = agent
        self._middlewares = middlewares
        self._connector = _Connector(credentials)
        self.session = self.new_session()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.session.close()
        await self._connector.close_pools()

    def new_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        identity = [("User-Agent", self._agent), *self.credentials.impersonation]
        return aiohttp.ClientSession(
            connector=self._connector,
            connector_owner=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            # Compressing a list costs the API server more time than sending it saves.
            headers=[("Accept-Encoding", "identity"), *identity],
            middlewares=(*middlewares, self._authenticate, *self._middlewares),
            proxy=self.credentials.proxy,
            timeout=_REQUEST_TIMEOUT,
        )

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = self.credentials.server_name
        login = None
        for _ in range(2):  # the second time with a new login
            try:
                login = await self.credentials.login(rejected=login)
            except CredentialsError as failure:
                raise ApiError(HTTPStatus.UNAUTHORIZED, str(failure)) from failure
            request.headers.pop("Authorization", None)
            if login.authorization:
                request.headers["Authorization"] = login.authorization
            response = await send(request)
            if HTTPStatus.MULTIPLE_CHOICES <= response.status < HTTPStatus.BAD_REQUEST:
                response.close()  # if aiohttp followed it, our token would go there too
                target = response.headers.get("Location", "").partition("?")[0]
                raise _not_an_api_server(response, f"a redirect to {target}")
            if response.status != HTTPStatus.UNAUTHORIZED:
                return response
            error = await ApiError.from_response(response)
        raise error

    async def request(
        self,
        method: str,
        path: str,
        body: Json | Sequence[Json] | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        """Repeats only after a 429, which says that the request was not carried out."""
        url, data = self.credentials.server + path, None if body is None else orjson.dumps(body)
        headers = {"Content-Type": content_type}
        attempt = 0
        while True:
            attempt += 1
            self.before_request()
            async with self.session.request(
                method, url, data=data, params=params, headers=headers
            ) as response:
                if response.ok:
                    if (result := await _read_object(response)) is None:
                        raise _not_an_api_server(response, response.content_type)
                    return result
                error = await ApiError.from_response(response)
            if error.code != HTTPStatus.TOO_MANY_REQUESTS or attempt == _THROTTLED_ATTEMPTS:
                raise error
            await asyncio.sleep(retry_delay(response.headers.get("Retry-After", ""), time.time()))

    async def json_patch(self, path: str, operations: Sequence[Json]) -> Json:
        """A `test` operation that fails is a 422, with no word of which one it was."""
        return await self.request("PATCH", path, operations, content_type=JSON_PATCH)

    async def find(self, path: str) -> Json | None:
        try:
            return await self.request("GET", path)
        except ApiError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def list(self, path: str, **selectors: str) -> AsyncIterator[Json]:
        params = {"limit": str(_PAGE_SIZE), **selectors}
        while True:
            page = await self.request("GET", path, params=params)
            for item in page["items"]:
                yield item
            params["continue"] = page["metadata"].get("continue")
            if not params["continue"]:
                return
