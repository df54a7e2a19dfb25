"""Records a pod's replacement, with its back-off, and removes the old pod safely."""

from userruntime.api.reasons import Cause
from userruntime.api.runtime import Replacement
from userruntime.api.schema import MESSAGE_LIMIT
from userruntime.pod.observed import LOST_WITH_NODE, ObservedPod
from userruntime.reconcile.actions import DeletePod
from userruntime.reconcile.placement import declared_dead
from userruntime.reconcile.state import ObservedState

# A pod that lived this long resets the back-off.
_SETTLED_SECONDS = 120
_LONGEST_BACK_OFF = {Cause.POD_ENDED: 300, Cause.POD_DELETED: 10}
_LAST_WORDS_CHARACTERS = 200


def remove_pod(
    state: ObservedState, pod: ObservedPod, grace: int | None = None
) -> tuple[DeletePod, ...]:
    """The next delete, if one is due. The name must stay taken while a container may run."""
    if pod.deletion_grace == 0:
        return ()  # only somebody's finalizer keeps it now
    if pod.finished or declared_dead(state, pod):
        return (DeletePod(pod, force=True),)
    if pod.terminating or pod.terminal:
        return ()  # the API server would drop a terminal pod at once, running containers or not
    return (DeletePod(pod, grace_seconds=grace and min(grace, pod.grace_seconds)),)


def ongoing_replacement(state: ObservedState, pod_uid: str) -> Replacement | None:
    last = state.runtime.status.replacement
    return last if last and last.pod_uid == pod_uid and last.completed_at is None else None


def new_replacement(
    state: ObservedState, pod_uid: str, cause: Cause, message: str, *, paced: bool = False
) -> Replacement:
    """The runtime keeps its slot until a new pod is available, so a bad edit uses up the budget."""
    last = state.runtime.status.replacement
    return Replacement(
        cause=cause,
        message=message[:MESSAGE_LIMIT],
        pod_uid=pod_uid,
        started_at=state.now,
        holds_slot=paced or (last is not None and last.holds_slot),
    )


def unplanned_replacement(
    state: ObservedState, pod_uid: str, pod: ObservedPod | None
) -> Replacement:
    """The record for a pod that ended or was deleted without our asking."""
    now, last = state.now, state.runtime.status.replacement
    if pod and not pod.terminating and (pod.exit or pod.terminal):
        cause, message = Cause.POD_ENDED, _how_it_ended(pod)
    else:
        cause, message = Cause.POD_DELETED, (pod and pod.disruption) or "the pod was deleted"
    failures = 1
    if last and last.started_at >= (state.runtime.status.activated_at or 0):
        lifetime = now - (pod.created_at if pod else last.started_at)
        failures += last.failures if lifetime < _SETTLED_SECONDS else 0
    delay = min(2 ** min(failures - 1, 10), _LONGEST_BACK_OFF[cause]) if failures > 1 else 0
    words = pod.exit.message if pod and pod.exit and cause is Cause.POD_ENDED else ""
    changes = {
        "failures": failures,
        "node": last.node if last and last.completed_at is None else None,
        "not_before": int(now + delay) if delay else None,
        "last_words": words[-_LAST_WORDS_CHARACTERS:] or None,
    }
    return new_replacement(state, pod_uid, cause, message).model_copy(update=changes)


def retry_without_pod_at(last: Replacement) -> float:
    """Without the dead pod we cannot tell if its spec was fixed since, so cap the back-off."""
    return min(last.not_before or 0, last.started_at + _LONGEST_BACK_OFF[Cause.POD_DELETED])


def own_exit(pod: ObservedPod) -> str | None:
    """How a container ended, with its last words, unless the node or an eviction ended it."""
    end = pod.exit
    if end is None or pod.disruption or (end.exit_code, end.reason) == LOST_WITH_NODE:
        return None
    return "\n".join(filter(None, (_how_it_ended(pod), end.message[-_LAST_WORDS_CHARACTERS:])))


def _how_it_ended(pod: ObservedPod) -> str:
    if pod.disruption or not pod.exit:
        return pod.disruption or "the pod ended"
    end = pod.exit
    if (end.exit_code, end.reason) == LOST_WITH_NODE:
        return f"node {pod.node} was rebooted, or lost its containers"
    message = f"container {end.container} exited with code {end.exit_code} ({end.reason})"
    if end.reason == "OOMKilled":
        message += (
            ": it went over its memory limit, and on cgroup v2 one command that does so ends the"
            " whole container, unless the kubelet has singleProcessOOMKill"
        )
    return message
