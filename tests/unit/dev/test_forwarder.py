import os
import socket
from threading import Thread

import pytest

from dev.cluster.forwarder import forward

pytestmark = pytest.mark.skipif(not hasattr(os, "splice"), reason="needs Linux")


@pytest.fixture
def connection():
    """The client's and the server's end of one forwarded connection."""
    address = ("127.0.0.1", 0)
    with socket.create_server(address) as front, socket.create_server(address) as back:
        Thread(target=forward, args=(front, back.getsockname()), daemon=True).start()
        with (
            socket.create_connection(front.getsockname(), 10) as client,
            back.accept()[0] as server,
        ):
            server.settimeout(10)
            yield client, server
        front.shutdown(socket.SHUT_RDWR)


def test_bytes_arrive_intact(connection):
    client, server = connection
    payload = os.urandom(5_000_000)
    Thread(target=client.sendall, args=(payload,)).start()
    with server.makefile("rb") as stream:
        assert stream.read(len(payload)) == payload


def test_a_reply_can_follow_the_end_of_the_request(connection):
    client, server = connection
    client.shutdown(socket.SHUT_WR)
    assert server.recv(10) == b""
    server.sendall(b"reply")
    assert client.recv(10) == b"reply"
