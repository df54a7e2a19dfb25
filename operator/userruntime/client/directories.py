"""Lists, matches, makes and removes inside a pod, under the same rules as reading and writing."""

import re
import stat
from typing import Literal, NamedTuple

from userruntime import errors
from userruntime.client.deadline import Deadline
from userruntime.client.pod import Pod
from userruntime.client.transfer import call
from userruntime.files.rules import check_path

_RECORD = re.compile(rb"([0-9a-f]+) (\d+) (-?\d+) (\d+ \S+ \S+)[^/]* \./?(.*?)//\n", re.DOTALL)
Kind = Literal["file", "directory", "link", "other"]
_KINDS: dict[int, Kind] = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "link",
}
_has_wildcard = re.compile(r"[*?[\\]").search


class FileInfo(NamedTuple):
    name: str
    kind: Kind
    size: int
    mode: int
    """The permission bits, such as 0o644."""
    modified: int
    """Seconds since 1970."""


class Version(NamedTuple):
    """A file as it was at one moment. A write or a replacement gives another version."""

    info: FileInfo
    stamp: bytes


def read_records(answer: bytes) -> list[Version]:
    """What `describe` of transfer.sh printed."""
    versions = []
    for bits, size, modified, stamp, name in _RECORD.findall(answer):
        mode = int(bits, 16) & 0xFFFF
        kind = _KINDS.get(stat.S_IFMT(mode), "other")
        text = name.decode(errors="surrogateescape")
        info = FileInfo(text, kind, int(size), stat.S_IMODE(mode), int(modified))
        versions.append(Version(info, stamp))
    return versions


async def describe(pod: Pod, deadline: Deadline, path: str) -> FileInfo:
    if not (versions := read_records(await call(pod, deadline, "stat", path))):
        raise errors.FileError(f"{path!r}: the pod's answer makes no sense")
    return versions[0].info._replace(name=path.rstrip("/").rpartition("/")[2])


async def list_dir(pod: Pod, deadline: Deadline, path: str) -> list[FileInfo]:
    return sorted(version.info for version in read_records(await call(pod, deadline, "list", path)))


async def tree(pod: Pod, deadline: Deadline, path: str) -> dict[str, Version]:
    """Everything beneath a directory, by its path from there. No link is followed."""
    versions = read_records(await call(pod, deadline, "tree", path))
    return {version.info.name: version for version in versions}


def split_pattern(pattern: str) -> tuple[str, list[str]]:
    """The directory before the first wildcard, with its slash, and the segments to match."""
    check_path(pattern)
    segments = pattern.rstrip("/").split("/")
    fixed = next((at for at, text in enumerate(segments) if _has_wildcard(text)), len(segments) - 1)
    wild = [segment for segment in segments[fixed:] if segment not in ("", ".")]
    if ".." in wild or not wild:
        raise errors.InvalidArgument(f"{pattern!r:.80} has '..' after a wildcard, or names nothing")
    wild += ["*"] * (wild[-1] == "**")
    return "".join(f"{segment}/" for segment in segments[:fixed]), wild


async def glob(pod: Pod, deadline: Deadline, pattern: str) -> list[str]:
    directory, segments = split_pattern(pattern)
    try:
        answer = await call(pod, deadline, "glob", directory or ".", *segments, shown=pattern)
    except errors.NoSuchFile, errors.NotADirectory:
        return []
    matches = answer.decode(errors="surrogateescape").split("\0")[:-1]
    return sorted({directory + match[1:] for match in matches})


async def make_dir(pod: Pod, deadline: Deadline, path: str) -> None:
    await call(pod, deadline, "mkdir", path)


async def remove(pod: Pod, deadline: Deadline, path: str, recursive: bool) -> None:
    check_path(path)
    directory, slash, name = path.rstrip("/").rpartition("/")
    if name in ("", ".", ".."):
        raise errors.InvalidArgument(f"{path!r:.80} does not end in a name")
    flag = "-r" if recursive else ""
    await call(pod, deadline, "remove", directory + slash or ".", name, flag, shown=path)
