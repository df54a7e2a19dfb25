"""A folder travels as one tar stream, since a call for each file would cost far more."""

import os
import posixpath
import shutil
import stat
import tarfile
import tempfile
from collections.abc import AsyncIterator, Container, Iterable, Iterator
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from userruntime.cli.flags import Problem
from userruntime.cli.local import Local
from userruntime.cli.output import Progress
from userruntime.client import directories, transfer
from userruntime.client.deadline import Deadline
from userruntime.client.runtime import Runtime, pod_of
from userruntime.errors import NoSuchFile, NotAFile
from userruntime.files.content import CHUNK_BYTES
from userruntime.files.staging import StagedFile
from userruntime.files.walk import closing_fd

_BATCH_BYTES = 128 * 1024


async def tar_members(tree: Iterable[Local], progress: Progress) -> AsyncIterator[bytes]:
    """Small files go together, since each message has a cost of its own."""
    batch = bytearray()
    for local in tree:
        for piece in _member(local, progress):
            batch += piece
            if len(batch) >= _BATCH_BYTES:
                yield bytes(batch)
                batch.clear()
    yield bytes(batch)


def _member(local: Local, progress: Progress) -> Iterator[bytes]:
    header = tarfile.TarInfo("/".join(["files", *local.names]))
    header.type = tarfile.DIRTYPE if local.size is None else tarfile.REGTYPE
    header.mode = 0o755 if local.size is None or local.executable else 0o644
    header.size, header.mtime = local.size or 0, int(local.path.stat().st_mtime)
    yield header.tobuf(tarfile.GNU_FORMAT)
    if local.size is None:
        return
    remaining = local.size
    with local.path.open("rb", buffering=0) as file:
        while chunk := file.read(min(remaining + 1, CHUNK_BYTES)):
            if (remaining := remaining - len(chunk)) < 0:
                break
            progress.advance(len(chunk))
            yield chunk
    if remaining:
        raise Problem(f"{local.path} changed while it was being copied")
    yield bytes(-local.size % tarfile.BLOCKSIZE)


@contextmanager
def replacing(place: Path) -> Iterator[BinaryIO]:
    """A file that takes its place only if the block ends well. It keeps the old file's mode."""
    folder = os.open(place.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with closing_fd(folder), StagedFile(folder, mode=0o666) as staged:
            with suppress(FileNotFoundError):
                os.fchmod(staged.file.fileno(), stat.S_IMODE(place.stat().st_mode))
            yield staged.file
            staged.publish(folder, place.name)
    except OSError as error:
        error.filename = error.filename and str(place)  # not the temporary name
        raise


async def fetch_folder(
    runtime: Runtime, source: str, folder: Path, progress: Progress
) -> list[str]:
    """Returns the files that changed meanwhile. Each tar treats those in its own way, so they are
    found by looking before and after, and are read again with whatever else tar left out."""
    pod, deadline = pod_of(runtime), Deadline(None)
    before = await directories.tree(pod, deadline, source)
    _make_folders(folder, [])
    with tempfile.TemporaryFile(dir=folder) as archive:
        async with aclosing(transfer.read_folder(pod, source)) as chunks:
            async for chunk in chunks:
                progress.advance(archive.write(chunk))
        after = await directories.tree(pod, deadline, source)
        files = {
            name for name, found in (*before.items(), *after.items()) if found.info.kind == "file"
        }
        changed = {name for name in files if before.get(name) != after.get(name)}
        _make_folders(folder, [name for name in after if after[name].info.kind == "directory"])
        archive.seek(0)
        arrived = salvage(archive, folder, files - changed)
    for name in sorted((files & after.keys()) - arrived):
        chunks = transfer.read(pod, deadline, posixpath.join(source, name), None, may_shrink=True)
        try:
            with _receiving(_beneath(folder, name), after[name].info.mode) as file:
                async with aclosing(chunks):
                    async for chunk in chunks:
                        progress.advance(file.write(chunk))
        except NoSuchFile, NotAFile:
            changed.add(name)
    return sorted(changed)


def _make_folders(folder: Path, names: Iterable[str]) -> None:
    for place in (folder, *(_beneath(folder, name) for name in names)):
        place.mkdir(parents=True, exist_ok=True)


def salvage(archive: BinaryIO, folder: Path, wanted: Container[str]) -> set[str]:
    """Takes the wanted files that the archive has whole, and returns their names."""
    arrived = set()
    with suppress(tarfile.TarError, KeyError), tarfile.open(fileobj=archive, mode="r:") as members:
        for member in members:
            name = member.name.removeprefix("./")
            if name in wanted and _take(members, member, _beneath(folder, name)):
                arrived.add(name)
    return arrived


def unpack(archive: BinaryIO, folder: Path) -> None:
    """All of an archive, which may hold only folders and files."""
    try:
        with tarfile.open(fileobj=archive) as members:
            for member in members:
                place = _beneath(folder, member.name)
                (place if member.isdir() else place.parent).mkdir(parents=True, exist_ok=True)
                if not member.isdir() and not _take(members, member, place):
                    raise Problem(f"{member.name} is neither a file nor a folder")
    except (tarfile.TarError, KeyError) as error:
        raise Problem("what goes from - into a folder must be a whole tar archive") from error


def _beneath(folder: Path, name: str) -> Path:
    """Neither a pod nor an archive is trusted."""
    names = [segment for segment in name.split("/") if segment != "."]
    if "" in names or ".." in names:
        raise Problem(f"{name!r} leads outside the folder")
    return folder.joinpath(*names)


def _take(members: tarfile.TarFile, member: tarfile.TarInfo, place: Path) -> bool:
    content = members.extractfile(member) if member.isreg() or member.islnk() else None
    if content:
        with _receiving(place, member.mode) as file:
            shutil.copyfileobj(content, file, CHUNK_BYTES)
    return content is not None


@contextmanager
def _receiving(place: Path, mode: int) -> Iterator[BinaryIO]:
    with replacing(place) as file:
        yield file
        if mode & 0o100:  # executable for whoever may read it
            own = os.fstat(file.fileno()).st_mode
            os.fchmod(file.fileno(), own | (own & 0o444) >> 2)
