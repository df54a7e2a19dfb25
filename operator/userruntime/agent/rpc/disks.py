"""Describes the node's roots, for `usage` and `doctor`."""

import os

from userruntime.agent import usage
from userruntime.agent.roots import Roots
from userruntime.api.profile import MountLayout
from userruntime.api.reasons import Refusal
from userruntime.api.schema import Json


def describe_usage(roots: Roots, layouts: list[Json]) -> Json:
    found = usage.measure(roots, map(MountLayout.model_validate, layouts))
    users = dict(found.users)
    shared = dict(found.shared)
    return {
        "users": users,
        "shared": shared,
        "disks": _disks(found.disks),
        "skipped": found.skipped,
    }


def describe_roots(roots: Roots) -> Json:
    disks = _disks(usage.free_space(roots))
    for root in roots.data:
        try:
            roots.require_mounted(root)
            if os.statvfs(root.mounted_at).f_flag & os.ST_RDONLY:
                disks[root.path]["problem"] = f"{root.path} is on a read-only filesystem"
        except (Refusal, OSError) as error:
            disks[root.path]["problem"] = str(error)
    return disks


def _disks(disks: dict[str, usage.Space]) -> Json:
    return {
        path: {
            "size": space.size,
            "free": space.free,
            "inodes": space.inodes,
            "freeInodes": space.free_inodes,
        }
        for path, space in disks.items()
    }
