"""Whether the kubelet still keeps a cgroup for a pod. It removes that once no process is left."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_DEEPEST_ROOT = 5


def has_cgroup(cgroup_mount: Path, pod_uid: str) -> bool:
    """Covers cgroup v1 and v2, both cgroup drivers, and kubelets with a cgroup root."""
    names = (f"pod{pod_uid}", f"pod{pod_uid.replace('-', '_')}.slice")
    for root in _kubepods_directories(cgroup_mount):
        with suppress(FileNotFoundError):  # a container's scope can have such a name too
            parents = [root, *(root / name for name in os.listdir(root) if _is_qos_class(name))]
            if any(name.endswith(names) for parent in parents for name in os.listdir(parent)):
                return True
    return False


@cache
def _kubepods_directories(cgroup_mount: Path) -> list[Path]:
    version_1 = cgroup_mount / "pids"
    top, found = version_1 if version_1.is_dir() else cgroup_mount, []
    for parent, children, _ in os.walk(top):
        found += [Path(parent, name) for name in children if "kubepods" in name]
        is_deepest = len(Path(parent).relative_to(top).parts) >= _DEEPEST_ROOT
        children[:] = [] if is_deepest else [name for name in children if "kubepods" not in name]
    return found


def _is_qos_class(name: str) -> bool:
    return name.removesuffix(".slice").endswith(("burstable", "besteffort"))


def cgroup_version(cgroup_mount: Path) -> int:
    return 2 if (cgroup_mount / "cgroup.controllers").exists() else 1
