"""Runs a command in any pod, over the WebSocket protocol of pods/exec.

Every message starts with the number of its channel. The `kubernetes` library's own exec is no use
here, because it merges stdout and stderr.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from enum import IntEnum
from http import HTTPStatus
from typing import Literal, NamedTuple

import aiohttp
import orjson

from userruntime.api.schema import Json
from userruntime.errors import ExecFailed
from userruntime.kube.api import Api, ApiError
from userruntime.kube.resources import PODS

# Only v5 can close stdin. But the API server translates it, at twice the cost of passing v4 on.
_CLOSABLE, _PLAIN = "v5.channel.k8s.io", "v4.channel.k8s.io"
_NOT_RUNNING = ("container not found", "pod does not exist")
"""The kubelet's words. Its refusals carry no reason."""
_FRAME_BYTES = 256 * 1024
_KEEPALIVE_SECONDS = 10
# A command that has stopped reading its input also keeps the server from reading our goodbye.
_CLOSE_SECONDS = 0.1


class _Channel(IntEnum):
    STDIN = 0
    STDOUT = 1
    STDERR = 2
    STATUS = 3
    RESIZE = 4
    CLOSE = 255


class Output(NamedTuple):
    stream: Literal["stdout", "stderr"]
    data: bytes


class Process:
    """Iterate over it for its output. A slow reader slows the command down; nothing piles up."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._waiting_since = math.inf
        self.exit_code: int | None = None
        """Set when the output has ended."""
        self.has_ended = False
        """Also true of a command that could not be started."""

    def __aiter__(self) -> Process:
        return self

    async def __anext__(self) -> Output:
        while self.exit_code is None:
            self._waiting_since = time.monotonic()
            try:
                message = await self._socket.receive()
            finally:
                self._waiting_since = math.inf
            if message.type is not aiohttp.WSMsgType.BINARY:
                raise ExecFailed("the connection was lost before the command ended")
            if data := message.data[1:]:
                if message.data[0] == _Channel.STATUS:
                    self.has_ended = True
                    self.exit_code = _exit_code(orjson.loads(data))
                else:
                    is_error = message.data[0] == _Channel.STDERR
                    return Output("stderr" if is_error else "stdout", data)
        raise StopAsyncIteration

    async def wait(self) -> int:
        """The exit code. Output that has not been read is dropped."""
        while self.exit_code is None:
            await anext(self, None)
        return self.exit_code

    async def write(self, data: bytes) -> None:
        """Raises ConnectionError once the command has ended."""
        for start in range(0, len(data), _FRAME_BYTES):
            await self._send(_Channel.STDIN, data[start : start + _FRAME_BYTES])
            await asyncio.sleep(0)  # a send that need not wait lets no other task run

    async def close_stdin(self) -> None:
        await self._send(_Channel.CLOSE, bytes([_Channel.STDIN]))

    async def resize(self, columns: int, rows: int) -> None:
        await self._send(_Channel.RESIZE, orjson.dumps({"Width": columns, "Height": rows}))

    async def keep_alive(self) -> None:
        """Proxies drop a silent connection, and an empty message counts as traffic.

        Never while output is queued: a server that has finished answers with a reset, which
        discards what a slow reader has yet to read.
        """
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(_KEEPALIVE_SECONDS)
                if time.monotonic() - self._waiting_since > _KEEPALIVE_SECONDS:
                    await self._socket.send_bytes(b"")

    async def _send(self, channel: _Channel, data: bytes) -> None:
        await self._socket.send_bytes(bytes([channel]) + data)


@asynccontextmanager
async def open_exec(
    api: Api,
    namespace: str,
    pod: str,
    argv: Sequence[str],
    *,
    container: str | None = None,
    stdin: bool = False,
    tty: bool = False,
    closable: bool = True,
) -> AsyncIterator[Process]:
    """Leaving the block closes the connection. Kubernetes does not end the command with it.

    `closable=False` is faster, for a caller that will not use `close_stdin`.
    """
    flags = {"stdin": stdin, "stdout": True, "stderr": not tty, "tty": tty}
    params = [
        *(("command", word) for word in argv),
        *((flag, "true") for flag, is_set in flags.items() if is_set),
        *([("container", container)] if container else []),
    ]
    protocol = _CLOSABLE if stdin and closable else _PLAIN
    opening = open_socket(api, PODS.path(namespace, pod, "exec"), params, protocol)
    async with AsyncExitStack() as stack:
        try:
            process = Process(await stack.enter_async_context(opening))
        except ApiError as error:
            # With v5 before Kubernetes 1.36, the same words come after the upgrade, as a status.
            if any(words in error.message for words in _NOT_RUNNING):
                raise ExecFailed(error.message) from error
            raise
        keepalive = asyncio.create_task(process.keep_alive())
        try:
            yield process
        finally:
            keepalive.cancel()


@asynccontextmanager
async def open_socket(
    api: Api, path: str, params: Sequence[tuple[str, str]], protocol: str = _PLAIN
) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
    url = api.credentials.server + path
    async with api.new_session(_explain_refusal) as session:
        socket = await session.ws_connect(url, params=params, protocols=[protocol])
        try:
            yield socket
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(socket.close(), _CLOSE_SECONDS)


async def _explain_refusal(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp's own handshake error drops the body, which has the cause."""
    response = await send(request)
    if response.status != HTTPStatus.SWITCHING_PROTOCOLS:
        raise await ApiError.from_response(response)
    return response


def _exit_code(status: Json) -> int:
    if status.get("status") == "Success":
        return 0
    for cause in status.get("details", {}).get("causes", ()):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise ExecFailed(status.get("message", "the command ended with no exit code"))
