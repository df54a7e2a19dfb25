"""Reads and writes files inside a pod, as its user, with no more than busybox has."""

import secrets
import tarfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from importlib.resources import files

from userruntime import errors
from userruntime.client import commands
from userruntime.client.commands import Pod
from userruntime.files import rules
from userruntime.files.content import Content, chunks_of

# Comments stay behind: the script travels in the URL.
_SCRIPT = "\n".join(
    line.strip()
    for line in (files(__package__) / "transfer.sh").read_text().splitlines()
    if line and not line.lstrip().startswith("#")
)
_REFUSALS = {81: errors.OutsideDirectories, 82: errors.NoSuchFile, 83: errors.NotAFile}
_DENIALS = ("Permission denied", "Read-only file system", "Operation not permitted")
_MESSAGE_BYTES = 1024


async def read(
    pod: Pod, path: str, limit: int | None, timeout: float | None
) -> AsyncGenerator[bytes, None]:
    """The script prints the size on a line, then the file if that is within the limit."""
    header, size, received, complaint = b"", None, 0, b""
    argv = _script(pod, "read", path, "" if limit is None else str(limit))
    async with commands.start(pod, argv, timeout=timeout, kill=True) as command:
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
    if size is None or received < size:
        raise errors.FileError(f"{path!r} ended after {received} of {size} bytes")


async def write(
    pod: Pod,
    path: str,
    content: Content,
    limit: int | None,
    mode: int | None,
    timeout: float | None,
) -> int:
    """To the pod a lost connection looks like the end of the input. So a seal follows the data,
    and the file takes its place only if that has arrived, after the right number of bytes."""
    rules.check_mode(mode)
    token, sent = secrets.token_hex(16), 0

    async def sealed() -> AsyncGenerator[bytes, None]:
        nonlocal sent
        async with aclosing(chunks_of(content)) as chunks:
            async for chunk in chunks:
                sent += len(chunk)
                rules.check_size(path, sent, limit)
                yield chunk
        yield f"{token}{sent:020}".encode()

    argv = _script(pod, "write", path, token, "" if mode is None else f"{mode:o}")
    async with commands.start(pod, argv, stdin=sealed(), timeout=timeout, drain=True) as command:
        result = await command.collect()
    _check(result.exit_code, path, result.stderr[-_MESSAGE_BYTES:])
    return sent


async def read_folder(pod: Pod, path: str) -> AsyncGenerator[bytes, None]:
    """A tar archive, which is whole only if the iteration ends with no error."""
    complaint = b""
    async with commands.start(pod, _script(pod, "pack", path), timeout=None, kill=True) as command:
        async for stream, data in command:
            if stream == "stderr":
                complaint = (complaint + data)[-_MESSAGE_BYTES:]
            else:
                yield data
        _check(await command.wait(), path, complaint)


async def write_folder(pod: Pod, path: str, members: AsyncIterator[bytes]) -> None:
    """Merges the tar members beneath `files/` into a folder, once a last one has sealed them."""
    token = secrets.token_hex(16)

    async def sealed() -> AsyncGenerator[bytes, None]:
        async for chunk in members:
            yield chunk
        yield tarfile.TarInfo(token).tobuf() + bytes(2 * tarfile.BLOCKSIZE)

    argv = _script(pod, "unpack", path, token)
    async with commands.start(pod, argv, stdin=sealed(), timeout=None, drain=True) as command:
        result = await command.collect()
    _check(result.exit_code, path, result.stderr[-_MESSAGE_BYTES:])


def _script(pod: Pod, verb: str, path: str, *options: str) -> list[str]:
    roots = [*(host_mount.mount_path for host_mount in pod.host_mounts), "/tmp"]
    return [
        "sh",
        "-c",
        _SCRIPT,
        "sh",
        verb,
        rules.absolute(path, pod.host_mounts),
        *options,
        *roots,
    ]


def _check(code: int, path: str, complaint: bytes) -> None:
    if code in _REFUSALS:
        raise _REFUSALS[code](path)
    if code:
        cause = " ".join(complaint.decode(errors="replace").split()) or f"exit code {code}"
        if cause.endswith(_DENIALS):
            raise errors.AccessDenied(path)
        raise errors.FileError(f"{path!r}: {cause}")
