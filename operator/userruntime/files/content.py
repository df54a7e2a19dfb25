"""Bytes in whatever form a caller has them."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from io import TextIOBase
from typing import Any, Protocol

from userruntime.errors import InvalidArgument

CHUNK_BYTES = 1024 * 1024
_SMALL_BYTES = 32 * 1024


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


Content = bytes | bytearray | memoryview | str | Readable | AsyncIterable[bytes]


def small_bytes(content: Content | None) -> bytes | None:
    """The content, if it is at hand and fits in a pipe."""
    if not isinstance(content, str | bytes | bytearray | memoryview) or len(content) > _SMALL_BYTES:
        return None
    data = content.encode() if isinstance(content, str) else bytes(content)
    return data if len(data) <= _SMALL_BYTES else None


async def read_ahead(content: Content) -> Content:
    """The same content, but at hand if it is a small file. A stream may stall, so it is let be."""
    if not _is_seekable(content):
        return content
    head = b""
    async with aclosing(chunks_of(content)) as chunks:
        async for chunk in chunks:
            head += chunk
            if len(head) > _SMALL_BYTES:
                return _joined(head, content)
    return head


def _is_seekable(content: Any) -> bool:
    try:
        return not isinstance(content, AsyncIterable) and content.seekable()
    except AttributeError:  # also from within, for a member of a streamed tar archive
        return False


async def _joined(head: bytes, rest: Content) -> AsyncGenerator[bytes]:
    yield head
    async with aclosing(chunks_of(rest)) as chunks:
        async for chunk in chunks:
            yield chunk


async def chunks_of(content: Content) -> AsyncGenerator[bytes]:
    if isinstance(content, str):
        yield content.encode()
    elif isinstance(content, bytes | bytearray | memoryview):
        yield bytes(content)
    elif isinstance(content, AsyncIterable):
        async for chunk in content:
            yield chunk
    elif not hasattr(content, "read") or isinstance(content, TextIOBase):
        raise InvalidArgument(
            f"give bytes, text, a binary file or an async iterable, not {type(content).__name__}"
        )
    else:
        # On a pipe, read() would wait for a whole chunk.
        read = getattr(content, "read1", content.read)
        while chunk := await asyncio.to_thread(read, CHUNK_BYTES):
            yield chunk
