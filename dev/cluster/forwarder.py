"""Carries TCP connections from a socket in the host's network into the cluster's.

The bytes move by splice(2), so they never enter Python.
"""

import os
import socket
import sys
from contextlib import suppress
from threading import Thread

_CHUNK = 1 << 16


def forward(listener: socket.socket, target: tuple[str, int]) -> None:
    """Serve until the listener is shut down."""
    while True:
        try:
            client, _ = listener.accept()
        except ConnectionAbortedError:
            continue
        except OSError:
            return
        Thread(target=_connect, args=(client, target), daemon=True).start()


def _connect(client: socket.socket, target: tuple[str, int]) -> None:
    with client, suppress(OSError), socket.create_connection(target) as server:
        for side in (client, server):
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream = Thread(target=_pump, args=(client, server), daemon=True)
        upstream.start()
        _pump(server, client)
        upstream.join()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    pipe_out, pipe_in = os.pipe()
    try:
        while waiting := os.splice(source.fileno(), pipe_in, _CHUNK):
            while waiting:
                waiting -= os.splice(pipe_out, sink.fileno(), waiting)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        # Wake the other direction, which may be waiting on a quiet watch.
        for side in (source, sink):
            with suppress(OSError):
                side.shutdown(socket.SHUT_RDWR)
    finally:
        os.close(pipe_out)
        os.close(pipe_in)


if __name__ == "__main__":
    # To the same address as that of an inherited listener, in this process's network.
    inherited = socket.socket(fileno=int(sys.argv[1]))
    forward(inherited, inherited.getsockname())
