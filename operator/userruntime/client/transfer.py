"""Reads and writes files inside a pod, as its user, with no more than busybox has."""

import shlex
import tarfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from userruntime import errors
from userruntime.api.reasons import Reason
from userruntime.client import framing, launch
from userruntime.client.deadline import Deadline
from userruntime.client.pod import Pod
from userruntime.files import rules
from userruntime.files.content import Content, chunks_of, read_ahead, small_bytes
from userruntime.mounts.quota import quota_level

_REFUSALS = {
    81: errors.OutsideDirectories,
    82: errors.NoSuchFile,
    83: errors.NotAFile,
    84: errors.NotADirectory,
}
_DENIALS = ("Permission denied", "Read-only file system", "Operation not permitted")
_MESSAGE_BYTES = 1024


async def call(
    pod: Pod,
    deadline: Deadline,
    verb: str,
    path: str,
    *arguments: str,
    stdin: Content | None = None,
    shown: str | None = None,
) -> bytes:
    """Runs a verb of transfer.sh. An error names `shown`, if that is what the caller gave."""
    words = await _words(pod, deadline, verb, path, *arguments)
    # One that writes is left to end by itself, so that it removes what it has staged.
    kill = verb not in ("write", "unpack")
    result = await launch.run(pod, words, deadline, stdin=stdin, kill=kill)
    _check(result.exit_code, shown or path, result.stderr[-_MESSAGE_BYTES:])
    return result.stdout


async def read(
    pod: Pod, deadline: Deadline, path: str, limit: int | None, *, may_shrink: bool = False
) -> AsyncGenerator[bytes]:
    """The script prints the size on a line, then the file if that is within the limit."""
    header, size, received, complaint = b"", None, 0, b""
    words = await _words(pod, deadline, "read", path, "" if limit is None else str(limit))
    async with launch.start(pod, words, deadline) as command:
        async for stream, data in command:
            if stream == "stderr":
                complaint = (complaint + data)[-_MESSAGE_BYTES:]
                continue
            if size is None:
                header, whole, data = (header + data).partition(b"\n")
                if not whole and len(header) < _MESSAGE_BYTES:
                    continue
                if not header.isdigit() or len(header) >= _MESSAGE_BYTES:
                    raise errors.FileError(f"{path!r}: the pod's answer makes no sense")
                size = int(header)
            received += len(data)
            rules.check_size(path, max(size, received), limit)  # it may be growing
            if data:
                yield data
        _check(await command.wait(), path, complaint)
    if size is None or (received < size and not may_shrink):
        raise errors.FileError(f"{path!r} ended after {received} of {size} bytes")


async def write(
    pod: Pod, deadline: Deadline, path: str, content: Content, limit: int | None, mode: int | None
) -> int:
    """To the pod a lost connection looks like the end of the input. So a seal follows the data,
    and the file takes its place only if that has arrived, after the right number of bytes."""
    rules.check_mode(mode)
    _require_room(pod)
    token, sent = framing.new_token(), 0
    options = token, "" if mode is None else f"{mode:o}"
    async with deadline.starting():
        content = await read_ahead(content)
    if (data := small_bytes(content)) is not None:  # part of the request, so whole or not at all
        rules.check_size(path, len(data), limit)
        await call(pod, deadline, "write", path, *options, framing.as_format(data))
        return len(data)

    async def sealed() -> AsyncGenerator[bytes]:
        nonlocal sent
        async with aclosing(chunks_of(content)) as chunks:
            async for chunk in chunks:
                sent += len(chunk)
                rules.check_size(path, sent, limit)
                yield chunk
        yield f"{token}{sent:020}".encode()

    await call(pod, deadline, "write", path, *options, stdin=sealed())
    return sent


async def read_folder(pod: Pod, path: str) -> AsyncGenerator[bytes]:
    """As much of a tar archive as tar makes. Some give up at a file that shrinks, and all of them
    fail for one that goes, so the caller has to check what is in it."""
    deadline, complaint, has_output = Deadline(None), b"", False
    async with launch.start(pod, await _words(pod, deadline, "pack", path), deadline) as command:
        async for stream, data in command:
            if stream == "stderr":
                complaint = (complaint + data)[-_MESSAGE_BYTES:]
            else:
                has_output = True
                yield data
        if not has_output:
            _check(await command.wait(), path, complaint)


async def write_folder(pod: Pod, path: str, members: AsyncIterator[bytes]) -> None:
    """Merges the tar members beneath `files/` into a folder, once a last one has sealed them."""
    _require_room(pod)
    token = framing.new_token()

    async def sealed() -> AsyncGenerator[bytes]:
        async for chunk in members:
            yield chunk
        yield tarfile.TarInfo(token).tobuf() + bytes(2 * tarfile.BLOCKSIZE)

    await call(pod, Deadline(None), "unpack", path, token, stdin=sealed())


def _require_room(pod: Pod) -> None:
    disk = pod.holds.latest.status.disk
    if disk and quota_level(disk.used, disk.limit) is Reason.OVER_QUOTA:
        raise errors.OverQuota(disk.used, disk.limit)


async def _words(pod: Pod, deadline: Deadline, verb: str, path: str, *arguments: str) -> list[str]:
    async with deadline.starting():
        layout = await pod.layout()
    absolute = "/" + rules.absolute(path, layout.host_mounts).lstrip("/")
    return ["ur_files", shlex.join(layout.roots), verb, absolute, *arguments]


def _check(code: int, path: str, complaint: bytes) -> None:
    if code in _REFUSALS:
        raise _REFUSALS[code](path)
    if code:
        cause = " ".join(complaint.decode(errors="replace").split()) or f"exit code {code}"
        if cause.endswith(_DENIALS):
            raise errors.AccessDenied(path)
        if cause.endswith("Directory not empty"):
            raise errors.DirectoryNotEmpty(path)
        raise errors.FileError(f"{path!r}: {cause}")
