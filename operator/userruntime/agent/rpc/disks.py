"""Describes the node's roots, for `usage` and `doctor`."""

import math
import os
import time

from userruntime.agent import usage
from userruntime.agent.roots import Root, Roots
from userruntime.api.profile import MountLayout
from userruntime.api.reasons import Refusal
from userruntime.api.schema import Json
from userruntime.files.walk import NotARealDirectory, open_beneath


def describe_usage(roots: Roots, layouts: list[Json], seconds: float | None) -> Json:
    """Gives up after `seconds`, so that no walk goes on for a caller who has left."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)

    def check_time() -> None:
        if time.monotonic() > deadline:
            raise ValueError(f"measuring takes more than {seconds:g} s")

    found = usage.measure(roots, map(MountLayout.model_validate, layouts), pace=check_time)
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
    for root in roots.read_only:
        # Nothing is written there, so its space is of no interest.
        disks.setdefault(root.path, {"size": 0, "free": 0, "inodes": 0, "freeInodes": 0})
        if problem := _why_unusable(root):
            disks[root.path]["problem"] = f"the read-only root {root.path} {problem}"
    return disks


def _why_unusable(root: Root) -> str | None:
    try:
        with root.open_base() as base:
            os.close(open_beneath(base, [os.path.basename(root.path)]))
    except FileNotFoundError:
        return "does not exist"
    except NotARealDirectory as error:
        return f"is {error.kind}"
    except OSError as error:
        return f"cannot be opened: {error.strerror}"
    return None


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
