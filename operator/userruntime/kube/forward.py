"""Joins a local connection to a port in a pod, over the WebSocket protocol of pods/portforward."""

import asyncio
from contextlib import suppress

import aiohttp

from userruntime.kube.api import Api
from userruntime.kube.exec import open_socket

_DATA, _ERROR = b"\0", b"\1"
_CHUNK_BYTES = 64 * 1024
_PING_SECONDS = 20


async def forward(
    api: Api,
    path: str,
    port: int,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> str | None:
    """Until either side closes. Returns the node's complaint, if it has one."""

    async def send() -> None:
        with suppress(ConnectionError):
            while True:
                try:
                    data = await asyncio.wait_for(reader.read(_CHUNK_BYTES), _PING_SECONDS)
                except TimeoutError:
                    await socket.send_bytes(b"")  # proxies drop a silent connection
                    continue
                if not data:
                    return
                await socket.send_bytes(_DATA + data)

    async def receive() -> str | None:
        greeted = set()
        with suppress(ConnectionError):
            async for message in socket:
                if message.type is not aiohttp.WSMsgType.BINARY:
                    break
                channel, data = message.data[:1], message.data[1:]
                if channel not in greeted:  # each begins with the port's number
                    greeted.add(channel)
                elif channel == _ERROR:
                    return str(data.decode(errors="replace"))
                else:
                    writer.write(data)
                    await writer.drain()
        return None

    async with open_socket(api, path, [("ports", str(port))]) as socket:
        sending, receiving = asyncio.create_task(send()), asyncio.create_task(receive())
        try:
            await asyncio.wait([sending, receiving], return_when=asyncio.FIRST_COMPLETED)
            return receiving.result() if receiving.done() else None
        finally:
            sending.cancel()
            receiving.cancel()
