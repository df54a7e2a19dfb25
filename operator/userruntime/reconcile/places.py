"""Keeps a replaced runtime's place on a full node.

The scheduler would give the old pod's room to a pod that is already waiting, before the successor
exists. So our waiting pods are withdrawn for that moment, and made again afterwards.
"""

from userruntime.api.meta import READY, find_condition
from userruntime.api.reasons import ConditionReason, Reason
from userruntime.api.runtime import Replacement, RuntimeStatus
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.state import ObservedState

_WITHDRAWAL_SECONDS = 5
_SCHEDULING_SECONDS = 20


def place_kept_until(state: ObservedState, status: RuntimeStatus) -> float | None:
    """None unless the runtime is between two pods. A stuck one must not block others for long."""
    last, pod = status.replacement, state.pod
    is_successor = last and pod and pod.uid != last.pod_uid
    # On an unproven template the successor may crash, and the room is needed once more.
    if is_successor and pod and (pod.node or pod.scheduled) and not (state.trial and pod.node):
        return None
    return _has_priority_until(state, last)


def _has_priority_until(state: ObservedState, last: Replacement | None) -> float | None:
    if last is None or last.node is None or last.completed_at is not None:
        return None
    known = state.pod or (state.deleted_pod and state.deleted_pod.pod)
    until = last.started_at + (known.grace_seconds if known else 0) + _SCHEDULING_SECONDS
    return until if state.now < until else None


def rivals_leave_by(state: ObservedState, replacement: Replacement) -> float | None:
    """Until when the old pod waits for the pods that would take its room to be withdrawn."""
    has_rivals = replacement.node and not {None, replacement.node}.isdisjoint(state.contested_nodes)
    until = replacement.started_at + _WITHDRAWAL_SECONDS
    return until if has_rivals and state.now < until else None


def must_give_way(state: ObservedState, pod: ObservedPod) -> bool:
    is_rival = pod.waits_for_room and _is_kept(state, pod.pinned_to)
    return is_rival and not _has_priority_until(state, state.runtime.status.replacement)


def still_gives_way(state: ObservedState, node: str | None) -> ConditionReason | None:
    """For a runtime whose pod was withdrawn. Its condition stays as the scheduler worded it."""
    ready = find_condition(state.runtime.status.conditions, READY)
    if ready and ready.reason == Reason.UNSCHEDULABLE and _is_kept(state, node):
        return ConditionReason(ready.reason, ready.message)
    return None


def _is_kept(state: ObservedState, node: str | None) -> bool:
    return node in state.kept_places if node else bool(state.kept_places)
