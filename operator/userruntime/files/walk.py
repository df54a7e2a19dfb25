"""Opens, makes and walks directories by descriptor, so that no symlink is ever followed."""

import errno
import os
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from userruntime.mounts import paths
from userruntime.mounts.quota import Amount

# Each level of a walk holds two descriptors, and a user can nest directories without end.
DEEPEST = 200
PARENT_MODE = 0o755
_BLOCK_BYTES = 512

Found = tuple[tuple[str, ...], os.stat_result]


class Owner(NamedTuple):
    """A file's owner and group."""

    uid: int
    gid: int


class NotARealDirectory(OSError):
    """A symlink or a file stands where a directory should."""

    def __init__(self, depth: int, *, is_link: bool) -> None:
        self.kind = "a symbolic link" if is_link else "not a directory"
        super().__init__(errno.ENOTDIR, f"segment {depth + 1} is {self.kind}")
        self.depth = depth
        self.is_link = is_link


@contextmanager
def closing_fd(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def open_beneath(
    root: int,
    segments: Sequence[str],
    *,
    create_mode: int | None = None,
    owner: Owner | None = None,
) -> int:
    """A new descriptor for a directory beneath `root`.

    With a `create_mode`, each missing directory is made, and given to `owner`.
    """
    current = os.dup(root)
    for depth, name in enumerate(segments):
        with closing_fd(current) as parent:
            if name in ("", ".", "..") or "/" in name:
                raise ValueError(f"{name!r} is not a path segment")
            is_new = create_mode is not None and _make_directory(parent, name, create_mode)
            try:
                current = _open_directory(parent, name)
            except OSError as error:
                if error.errno not in (errno.ENOTDIR, errno.ELOOP):
                    raise
                mode = os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode
                # A directory now means that a link was there a moment ago.
                is_link = stat.S_ISLNK(mode) or stat.S_ISDIR(mode)
                raise NotARealDirectory(depth, is_link=is_link) from None
            if is_new and create_mode is not None:
                _finish_directory(parent, name, current, create_mode, owner)
    return current


def _finish_directory(parent: int, name: str, new: int, mode: int, owner: Owner | None) -> None:
    """Leaves none with the wrong owner, which the next attempt would take for somebody's."""
    try:
        set_mode_and_owner(new, mode, owner)
        if owner and os.geteuid() == 0 and os.fstat(new).st_uid not in (0, owner.uid):
            raise PermissionError(errno.EPERM, "the new directory cannot be given to its user")
    except OSError:
        os.close(new)
        with suppress(OSError):
            os.rmdir(name, dir_fd=parent)
        raise


def make_mount_directory(root: int, segments: Sequence[str], mode: int, owner: Owner | None) -> int:
    """As `open_beneath`. Only the last directory is given away: its parents hold other users'."""
    with closing_fd(open_beneath(root, segments[:-1], create_mode=PARENT_MODE)) as parent:
        return open_beneath(parent, segments[-1:], create_mode=mode, owner=owner)


def find_other_spelling(root: int, segments: Sequence[str]) -> str | None:
    """On a filesystem that ignores case, the existing name that one of the segments would open."""
    with ExitStack() as stack, suppress(FileNotFoundError, NotARealDirectory):
        parent = root
        for depth, name in enumerate(segments, 1):
            try:
                child = stack.enter_context(closing_fd(open_beneath(parent, [name])))
            except PermissionError:
                if depth < len(segments):
                    raise
                child = parent  # the last one need only exist, and may be closed to us
            # Listing is slow, so first see whether case can matter here at all.
            flipped = name.swapcase()
            if flipped != name and os.access(flipped, os.F_OK, dir_fd=parent):
                alike = [entry for entry in os.listdir(parent) if entry.lower() == name.lower()]
                if alike and name not in alike:
                    return alike[0]
            parent = child
    return None


def set_mode_and_owner(descriptor: int, mode: int, owner: Owner | None) -> None:
    """Sets the mode whatever the umask. Only root can give a file away; others keep it."""
    if os.fstat(descriptor).st_mode & 0o1777 != mode:  # chmod would drop an inherited setgid bit
        os.fchmod(descriptor, mode)
    if owner:
        with suppress(PermissionError):
            os.fchown(descriptor, *owner)


def find_matching(
    directory: int,
    above: tuple[str, ...],
    pattern: paths.Pattern,
    reserved: Collection[str],
    on_skip: Callable[[], None],
) -> Iterator[tuple[tuple[str, ...], int]]:
    """The segments and a descriptor of each directory that a pattern matches, beneath the one
    whose segments are `above`.

    It lists only the levels that have a placeholder. `on_skip` is called for unreadable ones.
    """
    if len(above) == len(pattern):
        yield above, directory
        return
    segment = pattern[len(above)]
    for name in os.listdir(directory) if segment.variable else [segment.prefix]:
        if segment.can_match(name, reserved):
            with skipping_errors(on_skip), closing_fd(open_beneath(directory, [name])) as child:
                yield from find_matching(child, (*above, name), pattern, reserved, on_skip)


def walk_tree(
    directory: int, *, depth: int = DEEPEST, on_skip: Callable[[], None] = lambda: None
) -> Iterator[Found]:
    """Everything beneath a directory, parents first, as path segments and `lstat`.

    `on_skip` is called for each directory that cannot be read, or lies deeper than `depth`.
    """

    def walk(parent: int, above: tuple[str, ...]) -> Iterator[Found]:
        with os.scandir(parent) as entries:
            for entry in entries:
                with skipping_errors(on_skip):
                    names, found = (*above, entry.name), entry.stat(follow_symlinks=False)
                    yield names, found
                    if stat.S_ISDIR(found.st_mode) and len(names) > depth:
                        on_skip()
                    elif stat.S_ISDIR(found.st_mode):
                        with closing_fd(open_beneath(parent, [entry.name])) as child:
                            yield from walk(child, names)

    return walk(directory, ())


def space_taken(
    directory: int, on_skip: Callable[[], None], visit: Callable[[Found], None] = lambda _: None
) -> Amount:
    """As `du` counts it, in constant memory: each hard link counts for its share of the file."""
    blocks, files = float(os.fstat(directory).st_blocks), 1.0
    with skipping_errors(on_skip):
        for names, found in walk_tree(directory, on_skip=on_skip):
            visit((names, found))
            links = 1 if stat.S_ISDIR(found.st_mode) else max(1, found.st_nlink)
            blocks, files = blocks + found.st_blocks / links, files + 1 / links
    return Amount(round(blocks) * _BLOCK_BYTES, round(files))


@contextmanager
def skipping_errors(on_skip: Callable[[], None]) -> Iterator[None]:
    """For one step of a walk through files that their user may be changing."""
    try:
        yield
    except FileNotFoundError, NotARealDirectory:
        pass  # it is gone, or is a link
    except OSError:
        on_skip()


def is_there(path: os.PathLike[str]) -> bool:
    """Raises if that cannot be known. `Path.exists` takes a failing disk for a missing file."""
    try:
        os.stat(path)
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def printable_path(path: str) -> str:
    """A file's name may be any bytes, and JSON takes only Unicode."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _open_directory(parent: int, name: str) -> int:
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


def _make_directory(parent: int, name: str, mode: int) -> bool:
    """Whether this call made it. The kernel reports an existing name before a full disk."""
    try:
        os.mkdir(name, mode, dir_fd=parent)
    except FileExistsError:
        return False
    return True
