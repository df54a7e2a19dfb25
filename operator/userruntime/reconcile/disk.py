"""Puts the node agent's measurements of a user's disk use into status."""

from collections.abc import Iterator
from contextlib import suppress

from userruntime.api.reasons import ConditionReason, Reason
from userruntime.api.runtime import DiskUse, RuntimeStatus
from userruntime.api.sizes import parse_size
from userruntime.mounts.quota import quota_level
from userruntime.reconcile.actions import RecordWarning
from userruntime.reconcile.state import ObservedState

_WORSE = (Reason.NEAR_QUOTA, Reason.OVER_QUOTA)


def disk_use(state: ObservedState) -> DiskUse | None:
    """With no pod to measure for, the last figure stands."""
    runtime, pod = state.runtime, state.pod
    profile = state.profiles.valid.get(runtime.spec.profile_name)
    if profile is None:
        return runtime.status.disk
    limit = profile.spec.quota and profile.spec.quota.limit_for(runtime.spec.user)
    used = runtime.status.disk and runtime.status.disk.used
    if pod and pod.user == runtime.spec.user and pod.disk and pod.disk.is_true:
        with suppress(ValueError):
            parse_size(pod.disk.message)
            used = pod.disk.message
    return DiskUse(used=used, limit=limit) if used and limit else None


def quota_warning(disk: DiskUse | None) -> ConditionReason | None:
    level = quota_level(disk.used, disk.limit) if disk else None
    if disk is None or level is None:
        return None
    consequence = "the pod is stopped if that grows" if level is Reason.OVER_QUOTA else "free some"
    return ConditionReason(level, f"{disk.used} of {disk.limit} is used; {consequence}")


def disk_warnings(old: RuntimeStatus, new: RuntimeStatus) -> Iterator[RecordWarning]:
    """One Event for each step towards the limit."""
    before, now = quota_warning(old.disk), quota_warning(new.disk)
    if now and (before is None or (before.reason, now.reason) == _WORSE):
        yield RecordWarning(*now)
    if new.disk_stop and not old.disk_stop:
        yield RecordWarning(new.disk_stop.reason, new.disk_stop.message)
