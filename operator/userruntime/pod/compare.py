"""Finds and words the differences between pods."""

from collections.abc import Iterable

from userruntime.api import names
from userruntime.mounts.planner import HostMount
from userruntime.pod.fingerprints import FINGERPRINT_ANNOTATIONS, mount_fingerprint
from userruntime.pod.observed import ObservedPod

_CHANGES_SHOWN = 8


def find_tampering(pod: ObservedPod) -> str | None:
    for name, value in zip(FINGERPRINT_ANNOTATIONS, pod.fingerprints, strict=True):
        if value is None:
            return f"the annotation {name} is missing"
    if pod.user is None:
        return f"the annotation {names.POD_CONFIG} is missing or unreadable"
    if not pod.labelled or pod.profile_name is None:
        return f"the label {names.MANAGED_BY_LABEL} or {names.PROFILE_LABEL} is missing"
    if pod.fingerprints.mounts != mount_fingerprint(pod.host_mounts):
        return "the pod's mounts do not match its mount fingerprint"
    return "an image was edited on the pod" if pod.image_edited else None


def describe_mount_changes(present: Iterable[HostMount], wanted: Iterable[HostMount]) -> str:
    old = {mount.name: mount for mount in present}
    new = {mount.name: mount for mount in wanted}
    changes = [
        _change(old.get(name), new.get(name))
        for name in sorted(old | new)
        if old.get(name) != new.get(name)
    ]
    if len(changes) > _CHANGES_SHOWN:
        changes[_CHANGES_SHOWN:] = [f"and {len(changes) - _CHANGES_SHOWN} more"]
    return ", ".join(changes)


def _change(old: HostMount | None, new: HostMount | None) -> str:
    if old is None or new is None:
        return f"{old} removed" if old else f"{new} added"
    if old.host_path != new.host_path:
        return f"{new} moved to {new.host_path}"
    if old.read_only != new.read_only:
        return f"{new} made {'read-only' if new.read_only else 'writable'}"
    return f"{new} now at {new.mount_path}"
