"""The directories that a pod needs beneath its writable mounts.

Left to the kubelet and the container runtime, they would be root's, and the user could not write.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from userruntime.api.schema import Json
from userruntime.mounts import paths
from userruntime.mounts.planner import HostMount
from userruntime.pod.placeholders import containers_of


class Subdirectory(NamedTuple):
    """A working directory, a mount point or a subPath."""

    mount: HostMount
    names: tuple[str, ...]
    is_working_directory: bool = False
    """No exec can start without it, and its user can delete it."""


def needed_subdirectories(spec: Json, host_mounts: Iterable[HostMount]) -> tuple[Subdirectory, ...]:
    writable = {mount.name: mount for mount in host_mounts if not mount.read_only}
    needed = (
        Subdirectory(writable[volume], names, is_working_directory)
        for container in containers_of(spec)
        for volume, names, is_working_directory in _needs(container)
        if volume in writable and names and ".." not in names
    )
    return tuple(sorted(set(needed)))


def _needs(container: Json) -> Iterator[tuple[str, tuple[str, ...], bool]]:
    """A volume's name, the segments beneath it, and whether it is the working directory."""
    mounts = container.get("volumeMounts", ())
    for mount in mounts:
        # The last segment of a subPath, and of its mount point, may be a file.
        end = -1 if mount.get("subPath") or mount.get("subPathExpr") else None
        yield mount["name"], _segments(mount.get("subPath", ""))[:-1], False
        if outer := _locate(mount["mountPath"], [other for other in mounts if other is not mount]):
            yield outer[0], outer[1][:end], False
    if holding := _locate(container.get("workingDir", ""), mounts):
        yield *holding, True


def _locate(path: str, mounts: Iterable[Json]) -> tuple[str, tuple[str, ...]] | None:
    """The volume of the innermost mount that holds a container path, and the path within it."""
    for mount in sorted(mounts, key=lambda mount: -len(_segments(mount["mountPath"]))):
        beneath = paths.relative_to(paths.join(_segments(path)), mount["mountPath"])
        if beneath is not None:
            within = (*_segments(mount.get("subPath", "")), *beneath)
            return None if mount.get("subPathExpr") or not beneath else (mount["name"], within)
    return None


def _segments(path: str) -> tuple[str, ...]:
    return tuple(segment for segment in paths.split(path) if segment != ".")
