"""Checks a pod's directories and makes the missing ones. No file is ever deleted."""

import logging
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from userruntime.agent.roots import Root, Roots
from userruntime.api.reasons import Reason, Refusal
from userruntime.files.walk import (
    PARENT_MODE,
    NotARealDirectory,
    Owner,
    closing_fd,
    find_other_spelling,
    is_there,
    make_mount_directory,
    open_beneath,
)
from userruntime.mounts import paths
from userruntime.mounts.planner import HostMount, PlannedMount
from userruntime.pod.identity import RunAs
from userruntime.pod.subdirectories import Subdirectory

log = logging.getLogger(__name__)

_WRITE_AND_ENTER = 0o3
_NOBODY = 65534
"""Whom an NFS server takes root for, unless told otherwise."""
_NFS_ADVICE = "on NFS, export with no_root_squash, or with the pod's uid as anonuid"


def prepare(
    roots: Roots,
    mounts: Sequence[PlannedMount],
    identity: RunAs,
    *,
    history: Path | None,
    expects_data: bool,
) -> None:
    """`history` is the file in which this node remembers the user's directories."""
    for root in {roots.holding(mount.host_mount.host_path) for mount in mounts}:
        if not root.read_only:
            with _as_refusal(root, root.path):
                roots.require_mounted(root)

    # Look at everything before making anything: a refusal leaves the disk as it was.
    missing = [mount for mount in mounts if not _exists(roots, mount.host_mount.host_path)]
    for host_mount, options in missing:
        if not options.create or roots.holding(host_mount.host_path).read_only:
            raise Refusal(Reason.DATA_MISSING, f"{host_mount.host_path} does not exist; create it")
    own = {
        mount.user_directory
        for mount in mounts
        if mount.user_directory and not roots.holding(mount.host_mount.host_path).read_only
    }
    known = set(history.read_text().split("\n")[:-1]) if history and is_there(history) else set()
    if own and (known or expects_data) and not any(_exists(roots, path) for path in own | known):
        raise Refusal(
            Reason.DATA_MISSING,
            f"the user has run before, but none of their directories is on this node; restore"
            f" {min(own & known or known or own)}, or create it to start them with no data",
        )
    for mount in filter(_holds_lasting_data, missing):
        if (path := mount.user_directory) and path in known and not _exists(roots, path):
            message = f"{path} was here, and has gone; restore it, or create it to go on without"
            raise Refusal(Reason.DATA_MISSING, message)

    for mount in mounts:
        _prepare_one(roots.holding(mount.host_mount.host_path), mount, identity)
    if history and not own <= known:
        _remember(history, own - known)


def _holds_lasting_data(mount: PlannedMount) -> bool:
    """Admins clear out temporary files, and a workspace goes with its chat."""
    host_mount = mount.host_mount
    is_temporary = host_mount.mount_path in ("/tmp", "/var/tmp") or host_mount.is_workspace
    return not (is_temporary or host_mount.read_only)


def provide_subdirectories(roots: Roots, needed: Iterable[Subdirectory], identity: RunAs) -> None:
    owner = Owner(identity.uid, identity.gid)
    for mount, names, _ in needed:
        root = roots.holding(mount.host_path)
        # A full disk must not keep a user from deleting files, so the kubelet may still try.
        with suppress(OSError), root.open(mount.host_path) as top, ExitStack() as stack:
            parent = top
            for depth, name in enumerate(names):
                if _is_link_to_directory(root, mount, parent, names[: depth + 1]):
                    break
                parent = stack.enter_context(closing_fd(_open_or_make(parent, name, owner)))
                # Not one that is closed to the user, who could have renamed it into this place.
                found = os.fstat(parent)
                if found.st_uid == 0 != owner.uid and found.st_mode & stat.S_IROTH:
                    os.fchown(parent, *owner)


def _is_link_to_directory(root: Root, mount: HostMount, parent: int, names: Sequence[str]) -> bool:
    """One within the same mount, which serves as well as the directory itself."""
    try:
        target = os.readlink(names[-1], dir_fd=parent)
    except OSError:
        return False
    in_pod = os.path.normpath(os.path.join(mount.mount_path, *names[:-1], target))
    beneath = paths.relative_to(in_pod, mount.mount_path)
    if beneath is not None:
        with suppress(OSError), root.open(mount.host_path) as top:
            os.close(open_beneath(top, beneath))
            return True
    return False


def _open_or_make(parent: int, name: str, owner: Owner) -> int:
    try:
        return open_beneath(parent, [name], create_mode=PARENT_MODE, owner=owner)
    except NotARealDirectory:  # it would keep the pod, or every command in it, from starting
        os.rename(name, f"{name}.moved-{time.time_ns()}", src_dir_fd=parent, dst_dir_fd=parent)
        return open_beneath(parent, [name], create_mode=PARENT_MODE, owner=owner)


def _remember(history: Path, directories: set[str]) -> None:
    try:
        with history.open("a") as file:
            file.writelines(f"{path}\n" for path in sorted(directories))
    except OSError as error:  # a full disk must not keep a user from deleting files
        log.warning("cannot remember the user's directories: %s", error)


@contextmanager
def _as_refusal(root: Root, path: str) -> Iterator[tuple[str, ...]]:
    """Yields the segments beneath the root's base, and turns failures into refusals."""
    segments = paths.relative_to(path, root.base) or ()
    try:
        yield segments
    except NotARealDirectory as error:
        culprit = paths.join((*paths.split(root.base), *segments[: error.depth + 1]))
        message = f"{culprit} is {error.kind}; remove it, or put a real directory there"
        raise Refusal(Reason.UNSAFE_DIRECTORY, message) from error
    except PermissionError as error:
        message = f"{path}: {error.strerror}, even as root; {_NFS_ADVICE}"
        raise Refusal(Reason.DIRECTORY_NOT_WRITABLE, message) from error
    except OSError as error:
        raise Refusal(Reason.DIRECTORY_NOT_WRITABLE, f"{path}: {error.strerror}") from error


def _exists(roots: Roots, path: str) -> bool:
    try:
        root = roots.holding(path)
    except Refusal:
        return False  # remembered from a root that is no longer installed
    with _as_refusal(root, path) as segments, root.open_base() as base:
        _require_exact_case(base, segments, path)
        try:
            os.close(_open_even_if_closed(base, segments))
        except FileNotFoundError:
            return False
    return True


def _open_even_if_closed(base: int, segments: Sequence[str]) -> int:
    """On NFS a user's directory may be closed to root. It can still be examined, and mounted."""
    try:
        return open_beneath(base, segments)
    except PermissionError:
        with closing_fd(open_beneath(base, segments[:-1])) as parent:
            return os.open(segments[-1], os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


def _open_or_create(base: int, segments: Sequence[str], mount: PlannedMount, owner: Owner) -> int:
    with suppress(FileNotFoundError):
        return _open_even_if_closed(base, segments)
    try:
        return make_mount_directory(base, segments, int(mount.options.mode, 8), owner)
    except PermissionError as error:
        message = (
            f"{mount.host_mount.host_path} is missing, and root may not make it for"
            f" {owner.uid}:{owner.gid}; create it with that owner, or, {_NFS_ADVICE}"
        )
        raise Refusal(Reason.DIRECTORY_NOT_WRITABLE, message) from error


def _require_exact_case(base: int, segments: Sequence[str], path: str) -> None:
    if other := find_other_spelling(base, segments):
        message = f"this disk ignores case, so {path} would be that of {other}; use another name"
        raise Refusal(Reason.UNSAFE_DIRECTORY, message)


def _prepare_one(root: Root, mount: PlannedMount, identity: RunAs) -> None:
    host_mount = mount.host_mount
    path = host_mount.host_path
    if root.read_only:
        if not host_mount.read_only:
            raise Refusal(Reason.UNSAFE_DIRECTORY, f"{path} lies in a read-only root")
        return
    with _as_refusal(root, path) as segments, root.open_base() as base:
        owner = Owner(identity.uid, identity.gid)
        with closing_fd(_open_or_create(base, segments, mount, owner)) as directory:
            _require_exact_case(base, segments, path)  # again: the other may have just been made
            with suppress(PermissionError):  # its mode may do; if not, the refusal says more
                if _needs_chown(directory, mount, identity):
                    os.chown(_path_of(directory), *owner)
            if not host_mount.read_only and (problem := _write_problem(directory, identity)):
                raise Refusal(Reason.DIRECTORY_NOT_WRITABLE, f"{path} {problem}")


def _needs_chown(directory: int, mount: PlannedMount, identity: RunAs) -> bool:
    """Whether it is root's and should be the pod's, as when docker or a backend made it."""
    uid = os.fstat(directory).st_uid
    if mount.host_mount.read_only or identity.uid in (0, uid) or uid not in (0, _NOBODY):
        return False
    if mount.options.user_depth and uid == 0:
        return True
    if uid == _NOBODY and not mount.options.user_depth:
        return False  # it may be meant for other pods, which run as nobody
    # An empty one is as good as new: we may have made it for another pod, or while squashed.
    with os.scandir(_path_of(directory)) as entries:
        return mount.options.create and next(entries, None) is None


def _write_problem(directory: int, identity: RunAs) -> str | None:
    if os.fstatvfs(directory).f_flag & os.ST_RDONLY:
        return "is on a read-only filesystem"
    found = os.fstat(directory)
    if found.st_uid == identity.uid:
        bits = found.st_mode >> 6
    elif found.st_gid in identity.groups or _has_access_list(directory):
        bits = found.st_mode >> 3  # with an ACL, these bits are the most that it can grant
    else:
        bits = found.st_mode
    if identity.overrides_permissions or bits & _WRITE_AND_ENTER == _WRITE_AND_ENTER:
        return None
    return (
        f"belongs to {found.st_uid}:{found.st_gid} with mode {stat.S_IMODE(found.st_mode):04o},"
        f" so uid {identity.uid} cannot write to it; change its owner or the profile's runAsUser"
    )


def _has_access_list(directory: int) -> bool:
    return "system.posix_acl_access" in os.listxattr(_path_of(directory))


def _path_of(descriptor: int) -> str:
    """For the calls that take no descriptor of a closed directory."""
    return f"/proc/self/fd/{descriptor}"
