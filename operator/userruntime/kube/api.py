"""Requests in raw JSON. The typed client costs three times the CPU and drops unknown fields."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Self

import aiohttp
import orjson

from userruntime.api.names import MANAGER
from userruntime.api.schema import Json
from userruntime.kube.credentials import Credentials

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
        if response.content_type == "application/json":
            status = await response.json(loads=orjson.loads)
            return cls(response.status, status.get("message") or str(response.reason))
        return cls(response.status, (await response.text()).strip() or str(response.reason))

    @property
    def is_stale(self) -> bool:
        """The object is not as we last saw it."""
        return self.code in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)


# A request that failed in one of these ways may still have taken effect.
TRANSPORT_ERRORS = (aiohttp.ClientError, TimeoutError)
REQUEST_ERRORS = (ApiError, *TRANSPORT_ERRORS)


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
        self._connector = aiohttp.TCPConnector(ssl=credentials.tls, limit=0)
        self.session = self.new_session()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.session.close()
        await self._connector.close()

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
        for _ in range(2):  # the second time with a token that has just been read again
            if authorization := await self.credentials.authorization():
                request.headers["Authorization"] = authorization
            response = await send(request)
            if response.status != HTTPStatus.UNAUTHORIZED:
                return response
            error = await ApiError.from_response(response)
            await self.credentials.refresh()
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
                    result: Json = orjson.loads(await response.read())
                    return result
                error = await ApiError.from_response(response)
            if error.code != HTTPStatus.TOO_MANY_REQUESTS or attempt == _THROTTLED_ATTEMPTS:
                raise error
            retry_after = int(response.headers.get("Retry-After", 1))
            await asyncio.sleep(min(retry_after, _LONGEST_RETRY_AFTER))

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
