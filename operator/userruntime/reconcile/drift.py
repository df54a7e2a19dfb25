"""Compares the observed pod with the desired one, and names each reason to replace it."""

from collections.abc import Iterator
from typing import NamedTuple

from userruntime.api.reasons import Cause, ClearanceReason
from userruntime.api.times import parse_duration
from userruntime.mounts.planner import revoked_access
from userruntime.pod.build import restart_is_forced, restart_request
from userruntime.pod.compare import describe_mount_changes, find_tampering
from userruntime.pod.desired import DesiredPod
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.placement import misplacement
from userruntime.reconcile.state import ObservedState


class Drift(NamedTuple):
    """One reason to replace a pod."""

    cause: Cause
    message: str
    due_at: float = 0
    ignores_holds: bool = False


def find_drifts(
    state: ObservedState, pod: ObservedPod, desired: DesiredPod, revoked: str | None
) -> Iterator[Drift]:
    """The most urgent first. One with a `due_at` in the future is not drift yet."""
    profile, has, wants = desired.profile, pod.fingerprints, desired.fingerprints
    mounts = describe_mount_changes(pod.host_mounts, desired.host_mounts)
    if tampering := find_tampering(pod):
        yield Drift(Cause.POD_TAMPERED, tampering)
    if has.runtime != wants.runtime:
        yield Drift(Cause.SPEC_CHANGED, mounts or "the UserRuntime's spec changed")
    if elsewhere := misplacement(pod, desired.placement):
        yield Drift(Cause.HOME_MOVED if pod.node_local else Cause.PROFILE_CHANGED, elsewhere)
    if state.falls_back and state.is_on_trial and _has_failed(state, pod):
        yield Drift(Cause.ROLLED_BACK, "the pod goes back to the last template that worked")
    if revoked:
        yield Drift(Cause.ACCESS_REVOKED, mounts or revoked)
    if restart_request(state.runtime) not in (None, pod.restart_at):
        is_forced = restart_is_forced(state.runtime)
        yield Drift(Cause.RESTART_REQUESTED, "a restart was requested", ignores_holds=is_forced)
    if has.mounts != wants.mounts or has.profile != wants.profile:
        message = mounts or f"the template of RuntimeProfile {profile.name} changed"
        yield Drift(Cause.PROFILE_CHANGED, message)
    if lifetime := profile.spec.lifecycle.max_lifetime:
        due_at = pod.created_at + parse_duration(lifetime)
        yield Drift(Cause.LIFETIME_REACHED, f"the pod is older than {lifetime}", due_at)
    if pod.cleared and pod.cleared.reason == ClearanceReason.CLEARED_LATE:
        yield Drift(Cause.CLEARED_LATE, pod.cleared.message)


def _has_failed(state: ObservedState, pod: ObservedPod) -> bool:
    """Whether it has never been ready, or will not be again."""
    status = state.runtime.status
    was_ready = status.pod_uid == pod.uid and status.first_ready_at is not None
    return not pod.is_ready and (pod.stuck is not None or not was_ready)


def find_revocation(state: ObservedState, pod: ObservedPod) -> str | None:
    """Access that the pod has and its profile no longer grants.

    That is the profile which the pod was built from: editing profileName must not keep it.
    """
    runtime = state.runtime
    profile = state.profiles.valid.get(pod.profile_name or runtime.spec.profile_name)
    if profile is None:
        return None
    if runtime.metadata.namespace not in profile.spec.namespaces:
        return f"namespace {runtime.metadata.namespace} removed from RuntimeProfile {profile.name}"
    return revoked_access(profile, runtime.spec, pod.host_mounts, state.profiles)
