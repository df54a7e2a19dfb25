"""Whether the kubelet still keeps a cgroup for a pod. It removes that once no process is left."""

from collections.abc import Iterator
from pathlib import Path

_DEEPEST = 5


def has_cgroup(cgroup_mount: Path, pod_uid: str) -> bool:
    """Covers cgroup v1 and v2, both cgroup drivers, and kubelets with a cgroup root."""
    version_1 = cgroup_mount / "pids"
    names = (f"pod{pod_uid}", f"pod{pod_uid.replace('-', '_')}.slice")
    top = version_1 if version_1.is_dir() else cgroup_mount
    return any(name.endswith(names) for name in _kubelet_cgroups(top, _DEEPEST))


def _kubelet_cgroups(directory: Path, depth: int) -> Iterator[str]:
    try:
        children = [child for child in directory.iterdir() if child.is_dir()]
    except FileNotFoundError:
        return
    for child in children:
        yield child.name
        is_pod = child.name.startswith("pod") or "-pod" in child.name
        if depth and not is_pod and ("kube" in child.name or "kubepods" in directory.name):
            yield from _kubelet_cgroups(child, depth - 1)
