"""Finds the files in a profile's writable mounts that its pods could not change."""

import os
import stat
from collections.abc import Iterator

from userruntime.agent.roots import Roots
from userruntime.agent.rpc.uploads import is_ours
from userruntime.api.profile import MountLayout
from userruntime.api.schema import Json
from userruntime.files.walk import printable_path, walk_tree
from userruntime.mounts import paths
from userruntime.pod.identity import RunAs

_EXAMPLES = 3


def find_unwritable(roots: Roots, layout: MountLayout, identity: RunAs) -> Json:
    count, examples = 0, []
    for mounted in layout.paths:
        if mounted.writable and not identity.overrides_permissions:
            for path, found in _contents(roots, mounted.path, layout):
                if not _can_change(found, identity):
                    count += 1
                    if count <= _EXAMPLES:
                        shown = printable_path(path)
                        examples.append(f"{shown} (owner {found.st_uid}:{found.st_gid})")
    return {"uid": identity.uid, "gid": identity.gid, "count": count, "examples": examples}


def _can_change(found: os.stat_result, identity: RunAs) -> bool:
    """An owner can change the mode, and nobody writes to a link."""
    bit = stat.S_IWGRP if found.st_gid in identity.groups else stat.S_IWOTH
    return found.st_uid == identity.uid or stat.S_ISLNK(found.st_mode) or bool(found.st_mode & bit)


def _contents(
    roots: Roots, mounted: str, layout: MountLayout
) -> Iterator[tuple[str, os.stat_result]]:
    pattern = paths.parse_pattern(mounted)
    for top, directory in roots.matching(pattern, layout.reserved_names, lambda: None):
        found = os.fstat(directory)
        # The agent gives a user's own directory to the pod's uid at the next start, if root has it.
        if paths.USER not in mounted or found.st_uid != 0:
            yield paths.join(top), found
        for names, found in walk_tree(directory):
            if not any(map(is_ours, names)):
                yield paths.join([*top, *names]), found
