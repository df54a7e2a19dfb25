"""One reconcile as a pure function: from the observed state to actions, a status and a time."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from userruntime.api.profile import Lifecycle, Rollout
from userruntime.api.reasons import Cause, ConditionReason, Reason, Refusal
from userruntime.api.runtime import Replacement, RuntimeStatus, TemplateFailure, UserRuntime
from userruntime.pod.build import restart_request
from userruntime.pod.observed import ObservedPod
from userruntime.pod.pull import Pull
from userruntime.reconcile.actions import (
    Action,
    AdoptPod,
    ConfirmNoPod,
    CreateHome,
    CreatePod,
    DeletePod,
    LabelPod,
    RecordEvent,
    StartPull,
    WriteStatus,
)
from userruntime.reconcile.disk import disk_warnings
from userruntime.reconcile.fencing import find_lost_pod, old_pod_killed_at
from userruntime.reconcile.health import STARTING, pod_health
from userruntime.reconcile.holds import guard_eviction
from userruntime.reconcile.lifecycle import Activity, read_activity
from userruntime.reconcile.pacing import BlockedBy
from userruntime.reconcile.placement import (
    misplacement,
    moving_to,
    node_outage,
    placed_pod,
    require_data_accounted_for,
)
from userruntime.reconcile.places import place_kept_until, still_gives_way
from userruntime.reconcile.replacement import (
    ongoing_replacement,
    remove_pod,
    retry_without_pod_at,
    unplanned_replacement,
)
from userruntime.reconcile.running import running_step
from userruntime.reconcile.state import ObservedState, PullState
from userruntime.reconcile.status import available_at, next_status
from userruntime.reconcile.step import Step
from userruntime.reconcile.trial import judge

_STOPPED = {
    Reason.IDLE: "stopped after its idle timeout; a new last-active annotation wakes it",
    Reason.SUSPENDED: "spec.suspend is true",
}
_UNUSED = "it starts on first use; a last-active annotation wakes it"
# For a pod that is filling the disk, and might ignore SIGTERM.
_WRITER_GRACE_SECONDS = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class ReconcileResult:
    """What the controller should do about one runtime."""

    actions: tuple[Action, ...]
    status: RuntimeStatus
    """As it will be once the actions have run."""
    blocked_by: BlockedBy | None = None
    proves_template: bool = False
    pull: Pull | None = None
    """The pull that the runtime relies on, whose pod must stay."""
    keeps_place_on: str | None = None
    requeue_at: float | None = None


class _Ownership(Enum):
    """Whose the pod with the runtime's name is."""

    OWNED = auto()
    ORPHAN = auto()
    """Made for this user and agent, and now without an owner."""
    PREDECESSOR = auto()
    """That of an earlier runtime with the same name."""
    FOREIGN = auto()


def decide(state: ObservedState) -> ReconcileResult:
    runtime, now = state.runtime, state.now
    if runtime.metadata.deletion_timestamp is not None:
        return ReconcileResult(actions=(), status=runtime.status)  # garbage collection cleans up

    profile = state.profiles.valid.get(runtime.spec.profile_name)
    lifecycle = profile.spec.lifecycle if profile else Lifecycle()
    rollout = profile.spec.rollout if profile else Rollout()
    activity = read_activity(state, lifecycle)
    pod = state.pod
    is_live = pod and not pod.terminating and _ownership(pod, runtime) is _Ownership.OWNED
    verdict = judge(state, pod if is_live else None, is_stopped=activity.stopped is not None)
    if verdict.falls_back:
        state = replace(state, falls_back=True)
        step = _on_fallback(state, _next_step(state, activity), verdict.failure)
    else:
        step = _next_step(state, activity)
    if not step.write_status:
        if verdict.failure in (None, runtime.status.template_failure):
            place = _place(state, runtime.status)
            return ReconcileResult(actions=step.before, status=runtime.status, keeps_place_on=place)
        step = replace(step, pod=pod if is_live else None, before=())  # record the failure first

    guard = guard_eviction(state, step.pod, activity.holds, rollout)
    status = next_status(state, activity, step, guard, verdict.failure, rollout.min_ready_seconds)
    # Write even an unchanged status before a delete: the write fails if our cache is stale.
    deletes = any(isinstance(action, DeletePod) for action in step.after)
    first_delete = deletes and state.pod is not None and not state.pod.terminating
    write = (WriteStatus(status),) if first_delete or status != runtime.status else ()
    stays = step.pod if step.pod and not step.pod.terminating and not deletes else None
    label = (LabelPod(stays, guard.is_up),) if stays and stays.held != guard.is_up else ()
    pull = verdict.pull or step.pull
    is_due = pull and state.pulls and state.pulls.progress(pull)[0] is PullState.NOT_BEGUN
    start = (StartPull(pull),) if pull and is_due else ()

    timers = [*step.requeue_at, *verdict.requeue_at, activity.idle_at, activity.holds.until]
    timers += (guard.until, place_kept_until(state, status))
    if lost := find_lost_pod(state):
        timers.append(lost.killed_at)
    if status.replacement and status.replacement.completed_at is None:
        timers.append(available_at(status.conditions, rollout.min_ready_seconds))
    warnings = disk_warnings(runtime.status, status)
    return ReconcileResult(
        actions=(*step.before, *start, *label, *write, *step.after, *warnings),
        status=status,
        blocked_by=step.blocked_by,
        proves_template=verdict.is_proven,
        pull=pull,
        keeps_place_on=_place(state, status),
        requeue_at=min((at for at in timers if at is not None and at > now), default=None),
    )


def _place(state: ObservedState, status: RuntimeStatus) -> str | None:
    return (
        status.replacement.node if status.replacement and place_kept_until(state, status) else None
    )


def _on_fallback(state: ObservedState, step: Step, failure: TemplateFailure | None) -> Step:
    """Says why the pod is not on the profile's template, unless it has a worse problem."""
    if step.outdated and step.blocked_by is not BlockedBy.HALT:
        return step
    how = f"here ({failure.reason}: {failure.message})" if failure else "for another runtime"
    message = f"the new template of RuntimeProfile {state.runtime.spec.profile_name} failed {how}"
    outdated = ConditionReason(Reason.TEMPLATE_FAILED, message)
    return replace(step, outdated=outdated, blocked_by=None if failure else BlockedBy.HALT)


def _next_step(state: ObservedState, activity: Activity) -> Step:
    pod, runtime = state.pod, state.runtime
    if (namespace := runtime.metadata.namespace) not in state.settings.runtime_namespaces:
        allowed = ", ".join(state.settings.runtime_namespaces)
        message = f"the operator manages no pods in namespace {namespace}; use one of: {allowed}"
        return Step(ready=ConditionReason(Reason.NAMESPACE_NOT_ALLOWED, message))
    ownership = pod and _ownership(pod, runtime)
    if pod and ownership is _Ownership.ORPHAN:
        return _act_first(AdoptPod(pod))
    owned = pod if ownership is _Ownership.OWNED else None
    if stop := activity.disk_stop:
        message = f"{stop.message}; a new last-active annotation starts it again"
        why = ConditionReason(stop.reason, message)
        return Step(
            ready=why, after=remove_pod(state, owned, _WRITER_GRACE_SECONDS) if owned else ()
        )
    if activity.stopped:
        is_unused = activity.stopped is Reason.IDLE and activity.activated_at is None
        message = _UNUSED if is_unused else _STOPPED[activity.stopped]
        return _stop(state, owned, ConditionReason(activity.stopped, message))
    if target := moving_to(state):
        return _stop_for_move(state, owned, activity, target)

    if pod is None:
        expected = runtime.status.pod_uid
        if expected and not ongoing_replacement(state, expected):
            return _pod_vanished(state, expected)
        return _start(state)
    if ownership is _Ownership.PREDECESSOR:
        return _wait_for_predecessor(state, pod)
    if ownership is _Ownership.FOREIGN:
        message = f"Pod {runtime.metadata.name} exists and is not ours; delete or rename one"
        return Step(ready=ConditionReason(Reason.NAME_CONFLICT, message))
    if pod.terminating:
        return _pod_terminating(state, pod)
    if pod.exit or pod.terminal:
        return _pod_ended(state, pod)
    if pod.node and pod.node_local and state.home is None and not node_outage(state, pod.node):
        return _create_home(state, pod, pod.node, activity)
    return running_step(state, pod, activity)


def _ownership(pod: ObservedPod, runtime: UserRuntime) -> _Ownership:
    if pod.owner is None:
        same_user = (pod.user, pod.agent) == (runtime.spec.user, runtime.spec.agent)
        if not (pod.labelled and same_user) and pod.uid != runtime.status.pod_uid:
            return _Ownership.FOREIGN
        return _Ownership.PREDECESSOR if pod.terminating else _Ownership.ORPHAN
    if pod.owner.uid == runtime.metadata.uid:
        return _Ownership.OWNED
    return _Ownership.PREDECESSOR if pod.owner.kind == runtime.kind else _Ownership.FOREIGN


def _act_first(action: Action) -> Step:
    """A user is waiting for their pod, so no status write may delay this action."""
    return Step(ready=STARTING, before=(action,), write_status=False)


def _start(state: ObservedState) -> Step:
    try:
        desired = placed_pod(state)
    except Refusal as refusal:
        return Step(ready=refusal.condition, outdated=refusal.condition)
    last = state.runtime.status.replacement
    if last and state.now < (retry_at := retry_without_pod_at(last)):
        return Step(ready=_replacing(last), requeue_at=(retry_at,))
    if lost := find_lost_pod(state):
        message = (
            f"the previous pod was force-deleted, and may still write from {lost.node}; if that"
            " node is off for good, delete its Node"
        )
        return Step(ready=ConditionReason(Reason.WAITING_FOR_PREVIOUS_POD, message))
    if state.now < (killed_at := old_pod_killed_at(state, desired)):
        message = "the previous pod was force-deleted, and may still write to the shared storage"
        waiting = ConditionReason(Reason.WAITING_FOR_PREVIOUS_POD, message)
        return Step(ready=waiting, requeue_at=(killed_at,))
    if outage := node_outage(state, desired.placement.node):
        return Step(ready=ConditionReason(Reason.NODE_UNAVAILABLE, outage))
    try:
        require_data_accounted_for(state, desired)
    except Refusal as refusal:
        return Step(ready=refusal.condition)
    if waiting_for_room := still_gives_way(state, desired.placement.node):
        return Step(ready=waiting_for_room, requeue_at=(state.now + 1,))
    if (rejection := state.rejection_of(desired)) and state.now < rejection.retry_at:
        problem = ConditionReason(Reason.POD_REJECTED, rejection.message)
        return Step(ready=problem, outdated=problem, requeue_at=(rejection.retry_at,))
    return _act_first(CreatePod(desired))


def _create_home(state: ObservedState, pod: ObservedPod, node: str, activity: Activity) -> Step:
    """The node agent starts no pod without a home, so this is the last check of the node."""
    if not pod.started:
        try:
            desired = placed_pod(state)
            if misplacement(pod, desired.placement):
                return running_step(state, pod, activity)
            require_data_accounted_for(state, desired)
        except Refusal as refusal:
            return Step(ready=refusal.condition, pod=pod)
    return _act_first(CreateHome(state.runtime.spec.user, node))


def _stop(state: ObservedState, pod: ObservedPod | None, why: ConditionReason) -> Step:
    if pod is None:
        return Step(ready=why)
    stopping = ConditionReason(Reason.STOPPING, why.message)
    return Step(ready=_unless_node_is_down(state, pod, stopping), after=remove_pod(state, pod))


def _stop_for_move(
    state: ObservedState, pod: ObservedPod | None, activity: Activity, target: str
) -> Step:
    in_use = pod and pod.uid == state.runtime.status.pod_uid and not pod.terminating
    if pod and in_use and pod.is_ready and state.now < activity.holds.until:
        return Step(ready=pod_health(state, pod), pod=pod, awaits_hold=True)
    message = f"the user is being moved to {target}; if the move was interrupted, run it again"
    return _stop(state, pod, ConditionReason(Reason.MOVING, message))


def _pod_vanished(state: ObservedState, pod_uid: str) -> Step:
    deleted = state.deleted_pod
    last_seen = deleted.pod if deleted and deleted.pod.uid == pod_uid else None
    replacement = unplanned_replacement(state, pod_uid, last_seen)
    return Step(
        ready=_replacing(replacement),
        replacement=replacement,
        before=(ConfirmNoPod(),),
        after=(RecordEvent(replacement),),
    )


def _wait_for_predecessor(state: ObservedState, pod: ObservedPod) -> Step:
    message = "the pod of an earlier UserRuntime with this name has not gone yet"
    waiting = ConditionReason(Reason.WAITING_FOR_PREVIOUS_POD, message)
    # Whether to force the delete depends on the UserHome, and we only have this user's.
    may_remove = pod.terminating and pod.user == state.runtime.spec.user
    return Step(
        ready=_unless_node_is_down(state, pod, waiting),
        after=remove_pod(state, pod) if may_remove else (),
    )


def _pod_terminating(state: ObservedState, pod: ObservedPod) -> Step:
    status, removal = state.runtime.status, remove_pod(state, pod)
    ongoing = ongoing_replacement(state, pod.uid)
    if status.pod_uid != pod.uid and not ongoing:  # woken while it was still being stopped
        message = "the previous pod is still stopping"
        waiting = ConditionReason(Reason.WAITING_FOR_PREVIOUS_POD, message)
        return Step(ready=_unless_node_is_down(state, pod, waiting), after=removal)
    replacement = ongoing or unplanned_replacement(state, pod.uid, pod)
    return Step(
        ready=_unless_node_is_down(state, pod, _replacing(replacement)),
        pod=pod,
        replacement=replacement,
        access_revoked_at=status.access_revoked_at,
        after=removal if ongoing else (RecordEvent(replacement), *removal),
    )


def _pod_ended(state: ObservedState, pod: ObservedPod) -> Step:
    """The dead pod stays through the back-off, so that its logs can be read."""
    ongoing = ongoing_replacement(state, pod.uid)
    replacement = ongoing or unplanned_replacement(state, pod.uid, pod)
    if _changed_since_start(state, pod):  # the change may fix the crash, so skip the back-off
        replacement = replacement.model_copy(update={"failures": 0, "not_before": None})
    event = () if ongoing else (RecordEvent(replacement),)
    backing_off = replacement.not_before is not None and state.now < replacement.not_before
    return Step(
        ready=_unless_node_is_down(state, pod, _replacing(replacement)),
        pod=pod,
        replacement=replacement,
        after=(*event, *(() if backing_off else remove_pod(state, pod))),
        requeue_at=(replacement.not_before,),
    )


def _changed_since_start(state: ObservedState, pod: ObservedPod) -> bool:
    try:
        edited = placed_pod(state).fingerprints != pod.fingerprints
    except Refusal:
        return False
    return edited or restart_request(state.runtime) not in (None, pod.restart_at)


def _replacing(replacement: Replacement) -> ConditionReason:
    if replacement.cause == Cause.POD_ENDED and replacement.not_before:
        return ConditionReason(Reason.CRASH_LOOP, f"{replacement.message}; see status.lastExit")
    return ConditionReason(Reason.REPLACING, replacement.message)


def _unless_node_is_down(
    state: ObservedState, pod: ObservedPod, ready: ConditionReason
) -> ConditionReason:
    outage = None if pod.finished else node_outage(state, pod.node)
    return ConditionReason(Reason.NODE_UNAVAILABLE, outage) if outage else ready
