"""A folder travels as one tar stream, since an exec for each file would cost 30 ms apiece."""

import os
import shutil
import stat
import tarfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from userruntime.cli.flags import Problem
from userruntime.cli.local import Local
from userruntime.cli.output import Progress
from userruntime.files.content import CHUNK_BYTES, chunks_of
from userruntime.files.staging import StagedFile
from userruntime.files.walk import closing_fd


async def tar_members(tree: Iterable[Local], progress: Progress) -> AsyncIterator[bytes]:
    for local in tree:
        header = tarfile.TarInfo("/".join(["files", *local.names]))
        header.type = tarfile.DIRTYPE if local.size is None else tarfile.REGTYPE
        header.mode = 0o755 if local.size is None or local.executable else 0o644
        header.size, header.mtime = local.size or 0, int(local.path.stat().st_mtime)
        yield header.tobuf(tarfile.GNU_FORMAT)
        if local.size is None:
            continue
        remaining = local.size
        with local.path.open("rb") as file:
            async for chunk in chunks_of(file):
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


def unpack(archive: BinaryIO, folder: Path) -> None:
    """Takes folders and files' contents, and nothing else: the pod is not trusted."""
    try:
        with tarfile.open(fileobj=archive, mode="r:") as members:
            for member in members:
                names = [name for name in member.name.split("/") if name != "."]
                if "" in names or ".." in names:
                    raise Problem(f"the pod sent {member.name!r}, which leads outside the folder")
                place = folder.joinpath(*names)
                if member.isdir():
                    place.mkdir(parents=True, exist_ok=True)
                elif (member.isreg() or member.islnk()) and (
                    content := members.extractfile(member)
                ):
                    with replacing(place) as file:
                        shutil.copyfileobj(content, file, CHUNK_BYTES)
                    if member.mode & 0o100:  # executable for whoever may read it
                        mode = place.stat().st_mode
                        place.chmod(mode | (mode & 0o444) >> 2)
    except (tarfile.TarError, KeyError) as error:
        raise Problem(f"the pod sent a damaged archive: {error}") from error
