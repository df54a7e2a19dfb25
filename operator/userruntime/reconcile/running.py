"""The step for a live pod that the runtime owns: keep it, or begin to replace it."""

from dataclasses import replace

from userruntime.api.meta import UP_TO_DATE
from userruntime.api.reasons import Cause, ConditionReason, Reason, Refusal
from userruntime.pod.fingerprints import runtime_fingerprint
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.actions import DryRunPod, RecordEvent
from userruntime.reconcile.drift import Drift, find_drifts, find_revocation
from userruntime.reconcile.health import RUNNING, agent_overdue_at, first_words, pod_health
from userruntime.reconcile.lifecycle import Activity
from userruntime.reconcile.pacing import REVOCATION_SECONDS, BlockedBy, Wait, find_wait, takes_slot
from userruntime.reconcile.placement import placed_pod
from userruntime.reconcile.places import must_give_way, rivals_leave_by
from userruntime.reconcile.pulling import check_pull, waits_for_pull
from userruntime.reconcile.replacement import (
    new_replacement,
    ongoing_replacement,
    remove_pod,
    unplanned_replacement,
)
from userruntime.reconcile.state import ObservedState, PullState
from userruntime.reconcile.step import Step


def running_step(state: ObservedState, pod: ObservedPod, activity: Activity) -> Step:
    if must_give_way(state, pod):
        return Step(ready=pod_health(state, pod), after=remove_pod(state, pod))
    revoked = find_revocation(state, pod)
    if not revoked:
        return _check_drift(state, pod, activity, revoked)

    # Revoked access is paced like any edit, but only up to a deadline.
    revoked_at = state.runtime.status.access_revoked_at or state.now
    deadline = revoked_at + REVOCATION_SECONDS
    if state.now >= deadline:
        step = _begin_replacement(state, pod, Drift(Cause.ACCESS_REVOKED, revoked), paced=False)
    else:
        step = _check_drift(state, pod, activity, revoked)
    return replace(step, access_revoked_at=revoked_at, requeue_at=(*step.requeue_at, deadline))


def _check_drift(
    state: ObservedState, pod: ObservedPod, activity: Activity, revoked: str | None
) -> Step:
    try:
        desired = placed_pod(state)
    except Refusal as refusal:
        return _keep_outdated(state, pod, refusal.condition)

    timers = [agent_overdue_at(pod)]
    waiting: tuple[Drift, Wait] | None = None
    pulling = check_pull(state, pod, desired)
    is_pulling = pulling is not None and pulling.state is not PullState.OVER
    for drift in find_drifts(state, pod, desired, revoked):
        if drift.due_at > state.now:
            timers.append(drift.due_at)
            continue
        if rejection := state.rejection_of(desired):
            # Keep the old pod, and take no slot, until a dry run of the new one passes.
            problem = ConditionReason(Reason.POD_REJECTED, rejection.message)
            retry = (DryRunPod(desired),) if state.now >= rejection.retry_at else ()
            step = _keep_outdated(state, pod, problem)
            return replace(step, after=retry, requeue_at=(rejection.retry_at,))
        wait = find_wait(
            state,
            pod,
            drift,
            desired.profile.spec.rollout,
            held_until=activity.holds.until,
            lacks_image=is_pulling and waits_for_pull(pod, desired, drift),
        )
        if wait is None:
            step = _begin_replacement(state, pod, drift, paced=takes_slot(state, pod, drift))
            return replace(step, before=(DryRunPod(desired),), pull=pulling and pulling.pull)
        timers.append(wait.until)
        if waiting is None or wait.blocked_by is BlockedBy.HOLD:  # that starts busyDeadline
            waiting = (drift, wait)

    step = Step(ready=pod_health(state, pod), pod=pod, requeue_at=tuple(timers))
    if waiting is None:
        return step
    drift, wait = waiting
    message = f"{drift.message}; the pod waits for {wait.blocked_by.value}"
    step = replace(step, outdated=ConditionReason(drift.cause, message), blocked_by=wait.blocked_by)
    if pulling is None or wait.blocked_by in (BlockedBy.PAUSE, BlockedBy.NODE, BlockedBy.HALT):
        return step
    if pulling.failure:
        step = _keep_outdated(state, pod, first_words(state, UP_TO_DATE, pulling.failure, pod))
    elif drift.cause is Cause.SPEC_CHANGED:  # Ready would say that the pod reflects the spec
        # Calls go on meanwhile, unless they would be for mounts that the pod lacks.
        serves = (
            pod.fingerprints.mounts == desired.fingerprints.mounts
            and pod.profile_name == desired.profile.name
        )
        reason = Reason.PULLING_IMAGE if serves else Reason.REPLACING
        step = replace(step, ready=ConditionReason(reason, message))
    return replace(step, pull=pulling.pull, requeue_at=(*step.requeue_at, pulling.overdue_at))


def _keep_outdated(state: ObservedState, pod: ObservedPod, problem: ConditionReason) -> Step:
    """No new pod can be made. The old one stays Ready if it matches the runtime's own spec."""
    matches_spec = pod.fingerprints.runtime == runtime_fingerprint(state.runtime.spec)
    usable = matches_spec and pod_health(state, pod) == RUNNING
    return Step(ready=RUNNING if usable else problem, pod=pod, outdated=problem)


def _begin_replacement(
    state: ObservedState, pod: ObservedPod, drift: Drift, *, paced: bool
) -> Step:
    replacement = new_replacement(state, pod.uid, drift.cause, drift.message, paced=paced)
    if earlier := ongoing_replacement(state, pod.uid):
        kept = {"started_at": earlier.started_at, "not_before": earlier.not_before}
        replacement = replacement.model_copy(update={**kept, "failures": earlier.failures})
    elif drift.cause is Cause.POD_TAMPERED and not pod.started:
        # A webhook may be altering real pods but not dry runs. Back off, or this would loop.
        loss = unplanned_replacement(state, pod.uid, None)
        replacement = loss.model_copy(update={"cause": drift.cause, "message": drift.message})
    if drift.cause is not Cause.HOME_MOVED:
        replacement = replacement.model_copy(update={"node": pod.node})
    waits_until = rivals_leave_by(state, replacement)
    return Step(
        ready=ConditionReason(Reason.REPLACING, replacement.message),
        pod=pod,
        replacement=replacement,
        after=(RecordEvent(replacement), *(() if waits_until else remove_pod(state, pod))),
        requeue_at=(waits_until,),
    )
