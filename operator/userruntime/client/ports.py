"""A port on this machine's loopback that leads to a port in the pod."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from userruntime.client.failures import as_client_errors
from userruntime.client.pod import Pod
from userruntime.errors import ClientError, InvalidArgument
from userruntime.kube.exec import open_socket
from userruntime.kube.forward import forward
from userruntime.kube.resources import PODS

log = logging.getLogger(__name__)


@asynccontextmanager
async def forwarded(pod: Pod, port: int, local_port: int) -> AsyncIterator[int]:
    if not (0 < port < 65536 and 0 <= local_port < 65536):
        raise InvalidArgument("a port is a number from 1 to 65535")
    path = PODS.path(pod.namespace, pod.name, "portforward")
    connections: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        cause = None
        try:
            await pod.check()
            with as_client_errors():
                cause = await forward(pod.api, path, port, reader, writer)
        except ClientError as error:
            cause = str(error)
        finally:
            writer.close()
        if cause:
            log.warning("cannot reach port %d of %s: %s", port, pod.name, cause)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(serve(reader, writer)))
        task.add_done_callback(connections.discard)

    with as_client_errors():  # a missing right is an error here, and not a dropped connection
        async with open_socket(pod.api, path, [("ports", str(port))]):
            pass
    server = await asyncio.start_server(accept, "127.0.0.1", local_port)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
