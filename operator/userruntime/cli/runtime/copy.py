"""`cp`: files and folders to and from a runtime. Each file arrives whole or not at all."""

import asyncio
import os
import posixpath
import re
import sys
import tarfile
import tempfile
from collections.abc import AsyncIterator
from contextlib import aclosing
from pathlib import Path
from typing import NamedTuple

from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.local import Local, local_tree, read_stdin
from userruntime.cli.runtime.folders import fetch_folder, replacing, tar_members, unpack
from userruntime.cli.runtime.lifecycle import awake
from userruntime.client import transfer
from userruntime.client.runtime import Runtime, pod_of
from userruntime.errors import NoSuchFile
from userruntime.files.content import chunks_of
from userruntime.files.walk import is_there

_REMOTE = re.compile(r"([^/.:][^/:]*):(.+)", re.DOTALL)


class End(NamedTuple):
    """A source or a target, as it was typed."""

    path: str
    is_folder: bool | None
    """None if there is nothing there."""


def place_for(source: End, name: str, target: End) -> str:
    """The path that the source, which is called `name`, gets. These are `docker cp`'s rules."""
    for end in (source, target):
        if end.is_folder is False and end.path.endswith(("/", "/.")):
            raise Problem(f"{end.path} is not a folder")
    if target.is_folder:
        only_contents = posixpath.basename(source.path.rstrip("/")) == "."
        return target.path if only_contents else posixpath.join(target.path, name)
    if source.is_folder and target.is_folder is False:
        raise Problem(f"{source.path} is a folder, and {target.path} is not")
    if not source.is_folder and target.path.endswith("/"):
        raise Problem(f"there is no folder {target.path}")
    return target.path


def _parent(path: str) -> str:
    return posixpath.dirname(path.rstrip("/")) or "."


async def copy(cluster: Cluster, source: str, target: str) -> int:
    remote_source, remote_target = _REMOTE.fullmatch(source), _REMOTE.fullmatch(target)
    if remote_target and not remote_source:
        if source != "-":
            os.stat(source)  # a slip wakes nobody
        runtime = await awake(cluster, remote_target[1])
        async with runtime.hold():
            await upload(runtime, source, remote_target[2])
    elif remote_source and not remote_target:
        runtime = await awake(cluster, remote_source[1])
        async with runtime.hold():
            await download(runtime, remote_source[2], target)
    else:
        raise Problem("exactly one side must be NAME:PATH; put ./ before a local name with a colon")
    return 0


async def _remote_end(runtime: Runtime, path: str) -> End:
    try:
        return End(path, (await runtime.stat(path)).kind == "directory")
    except NoSuchFile:
        return End(path, None)


def _local_end(path: str) -> End:
    bare = Path(path)  # without a trailing slash, which hides a file
    return End(path, bare.is_dir() if is_there(bare) else None)


async def upload(runtime: Runtime, source: str, target: str) -> None:
    end = await _remote_end(runtime, target)
    if end.is_folder is None and not (await _remote_end(runtime, _parent(target))).is_folder:
        raise Problem(f"there is no folder {_parent(target)}")
    if source != "-":
        name = os.path.basename(os.path.abspath(source))  # noqa: ASYNC240
        place = place_for(_local_end(source), name, end)
        await _send(runtime, list(local_tree(Path(source))), place)
    elif end.is_folder:
        with tempfile.TemporaryFile() as archive, tempfile.TemporaryDirectory() as folder:
            async for chunk in read_stdin():
                archive.write(chunk)
            archive.seek(0)
            unpack(archive, Path(folder))
            await _send(runtime, list(local_tree(Path(folder))), target)
    else:
        await runtime.write_file(place_for(End(source, False), source, end), read_stdin())


async def _send(runtime: Runtime, tree: list[Local], place: str) -> None:
    top = tree[0]

    async def contents() -> AsyncIterator[bytes]:
        with top.path.open("rb") as opened:
            async for chunk in chunks_of(opened):
                progress.advance(len(chunk))
                yield chunk

    with output.Progress(str(top.path), sum(local.size or 0 for local in tree)) as progress:
        if top.size is None:
            await transfer.write_folder(pod_of(runtime), place, tar_members(tree, progress))
        else:
            await runtime.write_file(place, contents(), mode=0o755 if top.executable else None)


async def download(runtime: Runtime, source: str, target: str) -> None:
    end = End(source, (await runtime.stat(source)).kind == "directory")
    name = posixpath.basename(posixpath.normpath(f"/{source}"))
    if target == "-":
        await _print(runtime, end, place_for(end, name, End("", True)) or ".")
        return
    there = _local_end(target)
    if there.is_folder is None and not _local_end(_parent(target)).is_folder:
        raise Problem(f"there is no folder {_parent(target)}")
    place = Path(place_for(end, name, there))
    _check_kind(place, end)
    with output.Progress(source) as progress:
        if end.is_folder:
            changed = await fetch_folder(runtime, source, place, progress)
        else:
            changed = []
            with replacing(place) as file:
                async with aclosing(runtime.stream_file(source)) as chunks:
                    async for chunk in chunks:
                        progress.advance(file.write(chunk))
    _name_changes(source, changed)


def _check_kind(place: Path, source: End) -> None:
    if place.exists() and source.is_folder and not place.is_dir():
        raise Problem(f"{source.path} is a folder, and {place} is not")
    if place.exists() and not source.is_folder and not place.is_file():
        raise Problem(f"{place} is not a regular file; use - and a redirection")


def _name_changes(source: str, changed: list[str]) -> None:
    for name in changed:
        output.remark(f"warning: {posixpath.join(source, name)} changed while it was being copied")


async def _print(runtime: Runtime, source: End, name: str) -> None:
    """A file as it is, and a folder as a tar archive."""
    if not source.is_folder:
        async with aclosing(runtime.stream_file(source.path)) as chunks:
            async for chunk in chunks:
                await asyncio.to_thread(output.write_through, sys.stdout.buffer, chunk)
        return
    with tempfile.TemporaryDirectory() as scratch, output.Progress(source.path) as progress:
        folder = Path(scratch, "folder")
        _name_changes(source.path, await fetch_folder(runtime, source.path, folder, progress))
        with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
            await asyncio.to_thread(archive.add, folder, name)
