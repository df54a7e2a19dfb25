"""Keeps an old pod until its node has the new pod's images."""

from typing import NamedTuple

from userruntime.api.reasons import Cause, ConditionReason
from userruntime.pod.desired import DesiredPod
from userruntime.pod.observed import ObservedPod
from userruntime.pod.pull import Pull, find_pull
from userruntime.reconcile.drift import Drift
from userruntime.reconcile.placement import node_outage
from userruntime.reconcile.state import ObservedState, PullState

_CAN_WAIT = (
    Cause.SPEC_CHANGED,
    Cause.RESTART_REQUESTED,
    Cause.PROFILE_CHANGED,
    Cause.LIFETIME_REACHED,
)


class Pulling(NamedTuple):
    """How far a pull has come."""

    pull: Pull
    state: PullState
    failure: ConditionReason | None


def check_pull(state: ObservedState, pod: ObservedPod, desired: DesiredPod) -> Pulling | None:
    """None if there is nothing to pull, or no working pod to keep meanwhile."""
    has, wants = pod.fingerprints, desired.fingerprints
    # Images can also differ because admission has rewritten their registry.
    is_edited = (has.runtime, has.profile) != (wants.runtime, wants.profile)
    if not (state.pulls and is_edited and pod.node and pod.is_ready):
        return None
    if node_outage(state, pod.node):
        return None
    pull = find_pull(desired, pod.node, pod.images)
    return Pulling(pull, *state.pulls.progress(pull)) if pull else None


def waits_for_pull(pod: ObservedPod, desired: DesiredPod, drift: Drift) -> bool:
    """An edit that takes a directory away does not."""
    loses_mount = drift.cause is Cause.SPEC_CHANGED and not {*pod.host_mounts} <= {
        *desired.host_mounts
    }
    return drift.cause in _CAN_WAIT and not drift.ignores_holds and not loses_mount
