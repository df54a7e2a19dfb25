"""Watches one object."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from http import HTTPStatus

import aiohttp
import orjson

from userruntime.api.schema import Json
from userruntime.kube.api import REQUEST_ERRORS, Api, ApiError
from userruntime.kube.resources import Resource

_RENEW_SECONDS = 20
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=_RENEW_SECONDS + 5)
_RETRY_SECONDS = 0.5
_LARGEST_OBJECT = 4 * 1024 * 1024
# Not "", for the newest: on an etcd that reports no progress, that fails until some object changes.
_ANY_VERSION = "0"
_TRANSIENT_CODES = (HTTPStatus.GONE, HTTPStatus.TOO_MANY_REQUESTS)


async def wait_for[T](
    api: Api, resource: Resource, body: Json, check: Callable[[Json], T | None]
) -> T | None:
    """The first result of `check` that is not None, or None if the object is deleted first."""
    async with aclosing(follow(api, resource, body)) as bodies:
        async for latest in bodies:
            if (result := check(latest)) is not None:
                return result
    return None


async def follow(api: Api, resource: Resource, body: Json) -> AsyncGenerator[Json]:
    """Yields `body` and each later state of it, through any outage. Ends when it is deleted."""
    metadata = body["metadata"]
    path = resource.path(metadata.get("namespace"), metadata["name"])
    yield body
    expired = None
    while True:
        # An object that has been quiet for long has a version too old to watch from.
        version = body["metadata"]["resourceVersion"]
        watch = _events(api, resource, metadata, _ANY_VERSION if version == expired else version)
        try:
            async with aclosing(watch) as events:
                async for event in events:
                    if int(event["object"]["metadata"]["resourceVersion"]) <= int(version):
                        continue  # from a server whose cache is behind what we have read
                    body = event["object"]
                    if event["type"] == "DELETED" or body["metadata"]["uid"] != metadata["uid"]:
                        return
                    yield body
        except REQUEST_ERRORS as error:
            _raise_if_lasting(error)
            if isinstance(error, ApiError) and error.code == HTTPStatus.GONE:
                expired = version
            await asyncio.sleep(_RETRY_SECONDS)
        # Reading it again is as cheap as resuming, and works however long the gap was.
        try:
            current = await api.find(path)
        except REQUEST_ERRORS as error:
            _raise_if_lasting(error)
            continue
        if current is None or current["metadata"]["uid"] != metadata["uid"]:
            return
        body = current
        yield body


async def _events(
    api: Api, resource: Resource, metadata: Json, version: str
) -> AsyncGenerator[Json]:
    """With any version, the first event has the state that the server has cached."""
    params = {
        "watch": "true",
        "fieldSelector": f"metadata.name={metadata['name']}",
        "resourceVersion": version,
        "timeoutSeconds": str(_RENEW_SECONDS),
    }
    url = api.credentials.server + resource.path(metadata.get("namespace"))
    async with api.session.get(
        url, params=params, timeout=_TIMEOUT, read_bufsize=_LARGEST_OBJECT
    ) as response:
        if not response.ok:
            raise await ApiError.from_response(response)
        async for line in response.content:
            event = orjson.loads(line)
            if event["type"] == "ERROR":
                raise ApiError(event["object"]["code"], event["object"]["message"])
            yield event


def _raise_if_lasting(error: Exception) -> None:
    if isinstance(error, ApiError) and error.code < 500 and error.code not in _TRANSIENT_CODES:
        raise error
