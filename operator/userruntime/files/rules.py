"""Which paths are a user's. Pure, and the same inside a pod and on the host."""

import re
from collections.abc import Sequence

from userruntime.errors import FileTooLarge, InvalidArgument
from userruntime.mounts import paths
from userruntime.mounts.planner import HostMount

WORKSPACE_MOUNT = "workspace"
DEFAULT_READ_LIMIT = 64 * 1024 * 1024
# The surrogates that are left stand for bytes that are not UTF-8, as in `os.listdir`.
_is_path = re.compile("[^\0\ud800-\udc7f\udd00-\udfff]{1,4095}").fullmatch


def check_path(path: str) -> None:
    if not isinstance(path, str) or not _is_path(path):
        raise InvalidArgument(f"{path!r:.80} is not a path")


def absolute(path: str, host_mounts: Sequence[HostMount]) -> str:
    """A relative path starts at the workspace. `..` stays: its meaning depends on links."""
    check_path(path)
    if path.startswith("/"):
        return path
    for host_mount in host_mounts:
        if host_mount.name == WORKSPACE_MOUNT:
            return f"{host_mount.mount_path}/{path}"
    raise InvalidArgument(
        f"{path!r} is relative, and there is no mount named {WORKSPACE_MOUNT} to start from"
    )


def locate(path: str, host_mounts: Sequence[HostMount]) -> tuple[HostMount, tuple[str, ...]] | None:
    """The innermost mount that holds a resolved container path, and the segments beneath it."""
    for host_mount in sorted(host_mounts, key=lambda mount: -len(mount.mount_path)):
        if (beneath := paths.relative_to(path, host_mount.mount_path)) is not None:
            return host_mount, beneath
    return None


def check_size(path: str, size: int, limit: int | None) -> None:
    if limit is not None and size > limit:
        raise FileTooLarge(path, f": the limit is {limit} bytes")


def check_mode(mode: int | None) -> None:
    if mode is not None and not 0 <= mode <= 0o777:
        raise InvalidArgument(f"{mode:#o} is not a mode such as 0o644")
