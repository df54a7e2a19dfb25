"""The next step for a runtime, by the state of its pod."""

from enum import Enum, auto

from userruntime.api.reasons import Cause, ConditionReason, Reason, Refusal
from userruntime.api.runtime import Replacement, UserRuntime
from userruntime.pod.build import restart_request
from userruntime.pod.desired import unmanaged_namespace
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.actions import (
    Action,
    AdoptPod,
    ConfirmNoPod,
    CreateHome,
    CreatePod,
    RecordEvent,
)
from userruntime.reconcile.fencing import find_lost_pod
from userruntime.reconcile.health import STARTING, pod_health
from userruntime.reconcile.lifecycle import Activity
from userruntime.reconcile.placement import (
    misplacement,
    moving_to,
    node_outage,
    placed_pod,
    require_data_accounted_for,
)
from userruntime.reconcile.places import still_gives_way
from userruntime.reconcile.replacement import (
    ongoing_replacement,
    remove_pod,
    retry_without_pod_at,
    unplanned_replacement,
)
from userruntime.reconcile.running import running_step
from userruntime.reconcile.state import ObservedState
from userruntime.reconcile.step import Step

_STOPPED = {
    Reason.IDLE: "stopped after its idle timeout; a new last-active annotation wakes it",
    Reason.SUSPENDED: "spec.suspend is true",
}
_UNUSED = "it starts on first use; a last-active annotation wakes it"
# For a pod that is filling the disk, and might ignore SIGTERM.
_WRITER_GRACE_SECONDS = 2


class _Ownership(Enum):
    """Whose the pod with the runtime's name is."""

    OWNED = auto()
    ORPHAN = auto()
    """Made for this user and agent, and now without an owner."""
    PREDECESSOR = auto()
    """That of an earlier runtime with the same name."""
    FOREIGN = auto()


def live_pod(state: ObservedState) -> ObservedPod | None:
    """The runtime's own pod, unless that is being deleted."""
    pod = state.pod
    is_owned = pod and _ownership(pod, state.runtime) is _Ownership.OWNED
    return pod if pod and is_owned and not pod.terminating else None


def next_step(state: ObservedState, activity: Activity) -> Step:
    pod, runtime = state.pod, state.runtime
    if refusal := unmanaged_namespace(runtime.metadata.namespace, state.settings):
        return Step(ready=refusal.condition)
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
        message = "the previous pod was force-deleted, and may still write to the shared storage"
        if lost.killed_at is None:
            message += f" from {lost.node}; if that node is off for good, delete its Node"
        return Step(ready=ConditionReason(Reason.WAITING_FOR_PREVIOUS_POD, message))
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
