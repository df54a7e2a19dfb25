"""Keeps an old pod until its node has the new pod's images."""

from typing import NamedTuple

from userruntime.api.reasons import Cause, ConditionReason, Reason
from userruntime.api.times import parse_duration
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
    failure: ConditionReason | None = None
    overdue_at: float | None = None


def check_pull(state: ObservedState, pod: ObservedPod, desired: DesiredPod) -> Pulling | None:
    """None if there is nothing to pull, or no working pod to keep meanwhile."""
    # Images can also differ because admission has rewritten their registry.
    is_edited = not pod.fingerprints.has_same_template(desired.fingerprints)
    if not (state.pulls and is_edited and pod.node and pod.is_ready):
        return None
    if node_outage(state, pod.node):
        return None
    pull = find_pull(desired, pod.node, pod.images)
    if pull is None:
        return None
    progress, puller = state.pulls.progress(pull)
    if puller is None:
        return Pulling(pull, progress)
    if puller.stuck and puller.stuck.reason == Reason.IMAGE_PULL_FAILED:
        return Pulling(pull, progress, puller.stuck)
    deadline = desired.profile.spec.rollout.ready_deadline
    if state.now < (overdue_at := puller.created_at + parse_duration(deadline)):
        return Pulling(pull, progress, overdue_at=overdue_at)
    message = f"the pull has not ended in {deadline}; describe the pod {pull.name}"
    return Pulling(pull, progress, ConditionReason(Reason.IMAGE_PULL_FAILED, message))


def waits_for_pull(pod: ObservedPod, desired: DesiredPod, drift: Drift) -> bool:
    """An edit that takes a directory away does not."""
    loses_mount = drift.cause is Cause.SPEC_CHANGED and not {*pod.host_mounts} <= {
        *desired.host_mounts
    }
    return drift.cause in _CAN_WAIT and not drift.ignores_holds and not loses_mount
