"""`cp`: files and folders to and from a runtime. Each file arrives whole or not at all."""

import asyncio
import os
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing
from pathlib import Path

from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.local import Local, local_tree, read_stdin
from userruntime.cli.runtime.folders import replacing, tar_members, unpack
from userruntime.cli.runtime.lifecycle import awake
from userruntime.client import transfer
from userruntime.client.runtime import Runtime, held_pod
from userruntime.errors import NotAFile
from userruntime.files.content import chunks_of
from userruntime.files.rules import absolute

_REMOTE = re.compile(r"([a-z0-9][-a-z0-9.]*):(.+)", re.DOTALL)


async def copy(cluster: Cluster, source: str, target: str) -> int:
    remote_source, remote_target = _REMOTE.fullmatch(source), _REMOTE.fullmatch(target)
    if remote_target and not remote_source:
        tree = [] if source == "-" else list(local_tree(Path(source)))
        runtime = await awake(cluster, remote_target[1])
        async with runtime.hold():
            await _upload(runtime, tree, remote_target[2])
    elif remote_source and not remote_target:
        runtime = await awake(cluster, remote_source[1])
        async with runtime.hold():
            await _download(runtime, remote_source[2], target)
    else:
        raise Problem("exactly one side must be NAME:PATH; put ./ before a local name with a colon")
    return 0


async def _upload(runtime: Runtime, tree: list[Local], target: str) -> None:
    if not tree:
        await runtime.write_file(target, read_stdin())
        return
    top, target_path = tree[0], absolute(target, await runtime.mounts())
    beneath = f"{target.rstrip('/')}/{_own_name(top.path)}"

    async def contents(file: Local) -> AsyncIterator[bytes]:
        with file.path.open("rb") as opened:
            async for chunk in chunks_of(opened):
                progress.advance(len(chunk))
                yield chunk

    def send(place: str) -> Awaitable[int]:
        return runtime.write_file(place, contents(top), mode=0o755 if top.executable else None)

    with output.Progress(str(top.path), sum(local.size or 0 for local in tree)) as progress:
        if top.size is None:
            exists = (await runtime.exec(["test", "-d", target_path])).exit_code == 0
            place = beneath if exists or target.endswith("/") else target
            async with held_pod(runtime) as pod:
                await transfer.write_folder(pod, place, tar_members(tree, progress))
            return
        try:
            await send(beneath if target.endswith("/") else target)
        except NotAFile:
            await send(beneath)


async def _download(runtime: Runtime, source: str, target: str) -> None:
    if target == "-":
        async with aclosing(runtime.stream_file(source)) as chunks:
            async for chunk in chunks:
                await asyncio.to_thread(output.write_through, sys.stdout.buffer, chunk)
        return
    place = _place(source, target)
    with output.Progress(source) as progress:
        try:
            await _fetch(runtime, source, place, progress)
        except NotAFile:
            await _fetch_folder(runtime, source, place, progress)


def _own_name(path: Path) -> str:
    return os.path.basename(os.path.abspath(path))


def _place(source: str, target: str) -> Path:
    into = target.endswith("/") or os.path.isdir(target)
    place = Path(target, os.path.basename(os.path.normpath(f"/{source}"))) if into else Path(target)
    if not place.parent.is_dir():
        raise Problem(f"{place.parent} is not a folder")
    if place.exists() and not (place.is_file() or place.is_dir()):
        raise Problem(f"{place} is not a regular file; use - and a redirection")
    return place


async def _fetch(runtime: Runtime, source: str, place: Path, progress: output.Progress) -> None:
    with replacing(place) as file:
        async with aclosing(runtime.stream_file(source)) as chunks:
            async for chunk in chunks:
                progress.advance(file.write(chunk))


async def _fetch_folder(
    runtime: Runtime, source: str, place: Path, progress: output.Progress
) -> None:
    with tempfile.TemporaryFile(dir=place.parent) as archive:
        async with held_pod(runtime) as pod, aclosing(transfer.read_folder(pod, source)) as chunks:
            async for chunk in chunks:
                progress.advance(archive.write(chunk))
        archive.seek(0)
        unpack(archive, place)
