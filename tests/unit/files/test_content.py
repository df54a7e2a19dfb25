"""Reading ahead changes no content, and waits for no stream."""

import io
import os
import tarfile

import pytest

from userruntime.errors import InvalidArgument
from userruntime.files.content import CHUNK_BYTES, chunks_of, read_ahead, small_bytes

SMALL = 32 * 1024


class ShortReads(io.BytesIO):
    def read1(self, size):
        return super().read1(min(size, 1000))


async def whole(content):
    return b"".join([chunk async for chunk in chunks_of(content)])


@pytest.mark.parametrize("size", [0, 1, SMALL, SMALL + 1, 2 * CHUNK_BYTES + 1])
@pytest.mark.parametrize("kind", [io.BytesIO, ShortReads])
async def test_a_file_is_read_from_its_position_and_is_at_hand_if_small(kind, size):
    data = os.urandom(size)
    file = kind(b"skipped" + data)
    file.seek(len(b"skipped"))
    content = await read_ahead(file)
    assert small_bytes(content) == (data if size <= SMALL else None)
    assert file.tell() <= len(b"skipped") + CHUNK_BYTES
    assert await whole(content) == data


async def test_a_pipe_is_not_waited_for():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe, os.fdopen(writing, "wb"):
        assert await read_ahead(pipe) is pipe


async def test_a_member_of_a_streamed_archive_stays_whole():
    archive, member = io.BytesIO(), tarfile.TarInfo("a")
    member.size = 3
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(b"abc"))
    archive.seek(0)
    with tarfile.open(fileobj=archive, mode="r|") as tar:
        assert await whole(await read_ahead(tar.extractfile(tar.next()))) == b"abc"


async def test_a_text_file_is_refused():
    with pytest.raises(InvalidArgument, match="not StringIO"):
        await read_ahead(io.StringIO("a"))
