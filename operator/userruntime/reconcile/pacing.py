"""When a drift may be acted on: holds, pauses, cordons and the rollout's budget."""

from enum import Enum
from typing import NamedTuple

from userruntime.api.profile import Rollout
from userruntime.api.reasons import Cause
from userruntime.api.times import parse_duration
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.drift import Drift
from userruntime.reconcile.placement import node_outage
from userruntime.reconcile.state import ObservedState

REVOCATION_SECONDS = 300
UNREADY_SECONDS = 300


class BlockedBy(Enum):
    """What a replacement waits for. The value completes the sentence in status."""

    HOLD = "its hold to end"
    PAUSE = "the rollout to be resumed"
    NODE = "its node to be ready and uncordoned"
    SLOT = "a slot in the rollout"
    IMAGE = "its node to pull the new image"
    HALT = "the halted rollout"


class _Policy(NamedTuple):
    waits_for_hold: bool = False
    paced: bool = False
    can_be_put_off: bool = False
    """By a pause, or by a cordon, which would leave the successor with nowhere to go."""


_ROUTINE = _Policy(waits_for_hold=True, paced=True, can_be_put_off=True)
_POLICIES = dict.fromkeys(Cause, _Policy()) | {
    Cause.RESTART_REQUESTED: _Policy(waits_for_hold=True),
    Cause.PROFILE_CHANGED: _ROUTINE,
    Cause.LIFETIME_REACHED: _ROUTINE,
    Cause.ACCESS_REVOKED: _Policy(paced=True),
}


class Wait(NamedTuple):
    """Why a replacement cannot begin yet, and when to check again."""

    blocked_by: BlockedBy
    until: float | None


def budget(rollout: Rollout, active_runtimes: int) -> int:
    if isinstance(rollout.max_unavailable, int):
        return rollout.max_unavailable
    return max(1, active_runtimes * int(rollout.max_unavailable.removesuffix("%")) // 100)


def find_wait(
    state: ObservedState,
    pod: ObservedPod,
    drift: Drift,
    rollout: Rollout,
    *,
    held_until: float,
    lacks_image: bool,
) -> Wait | None:
    """None if the replacement may begin now."""
    if _is_unusable(state, pod):
        return None
    now, policy, unusable_at = state.now, _POLICIES[drift.cause], _unusable_at(state, pod)
    if drift.cause is Cause.PROFILE_CHANGED and state.falls_back:
        return Wait(BlockedBy.HALT, unusable_at)
    if policy.can_be_put_off:
        if rollout.paused:
            return Wait(BlockedBy.PAUSE, unusable_at)
        node = state.nodes.get(pod.node or "")
        if node is None or node.cordoned or not node.ready:
            return Wait(BlockedBy.NODE, unusable_at)
    if lacks_image:
        return Wait(BlockedBy.IMAGE, unusable_at)
    if _waits_for_hold(drift):
        held_since = state.runtime.status.held_since or now
        if now < (end := min(held_until, held_since + parse_duration(rollout.busy_deadline))):
            return Wait(BlockedBy.HOLD, min(end, unusable_at or end))
    if policy.paced and not _has_slot(state, pod):
        return Wait(BlockedBy.SLOT, unusable_at)
    return None


def takes_slot(state: ObservedState, pod: ObservedPod, drift: Drift) -> bool:
    """Whether the replacement counts against maxUnavailable."""
    return _POLICIES[drift.cause].paced and not _is_unusable(state, pod)


def _waits_for_hold(drift: Drift) -> bool:
    return _POLICIES[drift.cause].waits_for_hold and not drift.ignores_holds


def _has_slot(state: ObservedState, pod: ObservedPod) -> bool:
    last = state.runtime.status.replacement
    if last is None or not last.holds_slot:
        return state.free_slots > 0
    # This runtime has a slot already. But an old leader's last write can land after a takeover
    # and overdraw the budget, so a slot that is still unused waits until the budget has room.
    return last.pod_uid != pod.uid or state.free_slots >= 0


def _is_unusable(state: ObservedState, pod: ObservedPod) -> bool:
    unusable_at = _unusable_at(state, pod)
    return unusable_at is not None and state.now >= unusable_at


def _unusable_at(state: ObservedState, pod: ObservedPod) -> float | None:
    """When an unready pod counts as unusable, so that replacing it interrupts nobody."""
    status = state.runtime.status
    if pod.is_ready or (pod.started and node_outage(state, pod.node)):
        return None
    if status.pod_uid != pod.uid or status.first_ready_at is None or pod.ready is None:
        return 0
    # The time that its node was away says nothing about the pod.
    node = state.nodes.get(pod.node or "")
    return max(pod.ready.since, node.ready_since if node else 0) + UNREADY_SECONDS
