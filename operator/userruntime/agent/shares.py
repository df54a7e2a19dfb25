"""Sums up a shared mount's contents, so that nodes can be compared. Each of these may block."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from io import BufferedReader
from typing import NamedTuple

from userruntime.agent.roots import Roots
from userruntime.api.names import OUR_FILE_PREFIX
from userruntime.files.walk import Found, closing_fd, open_beneath, skipping_errors, walk_tree
from userruntime.mounts import paths

_SAMPLE_BYTES = 64 * 1024


class ShareSummary(NamedTuple):
    """Directories do not count, since the agent makes some for every pod."""

    digest: int
    """Of names, sizes, link targets and contents. Small enough to be a metric's value."""
    files: int
    changed_at: float


def holds_a_file(roots: Roots, pattern: str, reserved: Collection[str]) -> bool:
    roots.require_mounted(roots.holding(pattern))
    directories = roots.matching(paths.parse_pattern(pattern), reserved, lambda: None)
    return any(next(_files(directory), None) for _, directory in directories)


def whole_file(file: BufferedReader) -> bytes:
    return hashlib.file_digest(file, "sha256").digest()


def both_ends(file: BufferedReader) -> bytes:
    """For a walk that is repeated all day, and so must not read every byte."""
    head = file.read(_SAMPLE_BYTES)
    file.seek(max(_SAMPLE_BYTES, file.seek(0, os.SEEK_END) - _SAMPLE_BYTES))
    return head + file.read(_SAMPLE_BYTES)


def summarize(
    roots: Roots, patterns: Mapping[str, Collection[str]], read: Callable[[BufferedReader], bytes]
) -> dict[str, dict[str, ShareSummary]]:
    """By pattern, and then by each directory that matches it. `read` sums up one file."""
    summaries = {}
    for pattern, reserved in patterns.items():
        roots.require_mounted(roots.holding(pattern))
        directories = roots.matching(paths.parse_pattern(pattern), reserved, lambda: None)
        summaries[pattern] = {
            paths.join(names): _summarize(directory, names, read)
            for names, directory in directories
        }
    return summaries


def _summarize(
    directory: int, top: Sequence[str], read: Callable[[BufferedReader], bytes]
) -> ShareSummary:
    digest, files, changed_at = 0, 0, os.fstat(directory).st_ctime
    for names, found in _files(directory):
        with skipping_errors(lambda: None):
            name = os.fsencode(paths.join([*top, *names]))
            entry = b"\0".join(
                [name, b"%d" % found.st_size, _content(directory, (names, found), read)]
            )
            digest ^= int.from_bytes(hashlib.sha256(entry).digest()[:6])  # in any order
            files, changed_at = files + 1, max(changed_at, found.st_ctime)
    return ShareSummary(digest, files, changed_at)


def _files(directory: int) -> Iterator[Found]:
    for names, found in walk_tree(directory):
        is_ours = any(name.startswith(OUR_FILE_PREFIX) for name in names)
        if not is_ours and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
            yield names, found


def _content(directory: int, found: Found, read: Callable[[BufferedReader], bytes]) -> bytes:
    (*parents, name), status = found
    with closing_fd(open_beneath(directory, parents)) as parent:
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(os.fsencode(name), dir_fd=parent)
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, dir_fd=parent), "rb") as file:
            return read(file)
