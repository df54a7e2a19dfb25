"""Turns a step into a status. Equal facts give an equal status, so nothing is written at rest."""

from collections.abc import Iterable, Mapping

from userruntime.api.meta import (
    ANNOTATIONS_VALID,
    READY,
    RECONCILING,
    STALLED,
    UP_TO_DATE,
    WITHIN_QUOTA,
    Condition,
    find_condition,
)
from userruntime.api.reasons import DISK_STOPS, FINAL_REASONS, ConditionReason, Reason
from userruntime.api.runtime import (
    PastReplacement,
    Phase,
    Replacement,
    RuntimeStatus,
    TemplateFailure,
)
from userruntime.api.schema import MESSAGE_LIMIT
from userruntime.reconcile.disk import disk_use, quota_warning
from userruntime.reconcile.fencing import find_lost_pod, stopping_on
from userruntime.reconcile.holds import EvictionGuard
from userruntime.reconcile.lifecycle import Activity
from userruntime.reconcile.pacing import BlockedBy
from userruntime.reconcile.state import ObservedState
from userruntime.reconcile.step import Step

_CURRENT = ConditionReason(Reason.CURRENT, "no change is waiting")
_STOPPED_PHASES = {Reason.IDLE: Phase.IDLE, Reason.SUSPENDED: Phase.SUSPENDED}
_HISTORY_LENGTH = 3
_HISTORY_CHARACTERS = 200


def merge_conditions(
    previous: Iterable[Condition],
    wanted: Mapping[str, tuple[bool, ConditionReason]],
    *,
    generation: int,
    now: float,
) -> list[Condition]:
    """The wanted conditions, each with its old transition time unless its status changed."""
    since = {(old.type, old.status == "True"): old.last_transition_time for old in previous}
    return [
        Condition(
            type=kind,
            status="True" if is_true else "False",
            reason=why.reason,
            message=why.message[:MESSAGE_LIMIT],
            observed_generation=generation,
            last_transition_time=since.get((kind, is_true), now),
        )
        for kind, (is_true, why) in wanted.items()
    ]


def next_status(
    state: ObservedState,
    activity: Activity,
    step: Step,
    guard: EvictionGuard,
    template_failure: TemplateFailure | None,
    min_ready_seconds: int,
) -> RuntimeStatus:
    old, now, pod = state.runtime.status, state.now, step.pod
    generation = state.runtime.metadata.generation
    same_pod = pod is not None and pod.uid == old.pod_uid
    # The old pod's readiness must not count towards its successor's minReadySeconds.
    previous = [c for c in old.conditions if same_pod or c.status == "False" or c.type != READY]
    disk = disk_use(state)
    wanted = _conditions(activity, step)
    if warning := quota_warning(disk):
        wanted[WITHIN_QUOTA] = (warning.reason != Reason.OVER_QUOTA, warning)
    conditions = merge_conditions(previous, wanted, generation=generation, now=now)
    first_ready_at = old.first_ready_at if same_pod else None
    if first_ready_at is None and pod and pod.is_ready:
        first_ready_at = now
    # Leave the node and the IP out during a normal start: each would cost one more write.
    shown = None if step.ready.reason == Reason.STARTING else pod
    started = pod if pod and (pod.is_ready or pod.exit) else None
    replacement = step.replacement or old.replacement
    if replacement and replacement.completed_at is None:
        due_at = available_at(conditions, min_ready_seconds)
        if activity.stopped or (due_at is not None and now >= due_at):
            done = {"completed_at": int(now), "holds_slot": False, "not_before": None}
            replacement = replacement.model_copy(update=done)
    lost = find_lost_pod(state)
    return RuntimeStatus(
        observed_generation=generation,
        phase=_phase(activity, step, replacement),
        conditions=conditions,
        pod_uid=pod.uid if pod else None,
        node=shown.node if shown else None,
        pod_ip=shown.ip if shown else None,
        mount_fingerprint=(started and started.fingerprints.mounts) or old.mount_fingerprint,
        first_ready_at=first_ready_at,
        activated_at=activity.activated_at,
        access_revoked_at=step.access_revoked_at,
        held=(pod is not None and now < activity.holds.until) or None,
        held_since=_held_since(old, activity, step, now) if same_pod else None,
        drain_held_since=guard.drain_held_since,
        released_at=activity.released_at,
        lapsed_holds=(same_pod and activity.holds.lapsed) or None,
        last_active=activity.last_active,
        last_active_seen_at=activity.last_active_seen_at,
        busy_until=activity.busy_until,
        restart_at=pod.restart_at if pod else old.restart_at,
        replacement=replacement,
        history=_history(old, replacement),
        template_failure=template_failure,
        lost_pod_node=lost.node if lost else stopping_on(state, named_in_status=pod is not None),
        lost_pod_at=lost.at if lost else None,
        last_exit=pod.exit if pod and pod.exit and not pod.terminating else old.last_exit,
        disk=disk,
        disk_stop=activity.disk_stop,
    )


def available_at(conditions: Iterable[Condition], min_ready_seconds: int) -> float | None:
    ready = find_condition(conditions, READY)
    if ready is None or ready.status != "True":
        return None
    # Transition times are rounded down to the second.
    return ready.last_transition_time + (min_ready_seconds + 1 if min_ready_seconds else 0)


def _history(old: RuntimeStatus, replacement: Replacement | None) -> list[PastReplacement] | None:
    last = old.replacement
    if last is None or replacement is None or replacement.pod_uid == last.pod_uid:
        return old.history
    past = PastReplacement(
        at=last.started_at,
        cause=last.cause,
        message=last.message[:_HISTORY_CHARACTERS],
        last_words=last.last_words,
    )
    return [past, *(old.history or ())][:_HISTORY_LENGTH]


def _held_since(old: RuntimeStatus, activity: Activity, step: Step, now: float) -> float | None:
    """When busyDeadline began to count. A pause, a rejected pod or a gap in the holds resets it."""
    if step.blocked_by is BlockedBy.HOLD or step.awaits_hold or activity.idle_but_for_holds:
        return old.held_since or now
    outstayed = step.blocked_by is BlockedBy.SLOT and now < activity.holds.until
    return old.held_since if outstayed or step.replacement else None


def _conditions(activity: Activity, step: Step) -> dict[str, tuple[bool, ConditionReason]]:
    is_ready = step.ready.reason == Reason.RUNNING
    wanted = {
        READY: (is_ready, step.ready),
        UP_TO_DATE: (step.outdated is None, step.outdated or _CURRENT),
    }
    if step.ready.reason in FINAL_REASONS:
        wanted[STALLED] = (True, step.ready)
    elif not is_ready and step.ready.reason not in (*_STOPPED_PHASES, *DISK_STOPS):
        wanted[RECONCILING] = (True, step.ready)
    if activity.malformed:
        wanted[ANNOTATIONS_VALID] = (
            False,
            ConditionReason(Reason.MALFORMED_TIME, activity.malformed),
        )
    return wanted


def _phase(activity: Activity, step: Step, replacement: Replacement | None) -> Phase:
    if activity.stopped:
        return _STOPPED_PHASES[activity.stopped]
    if step.ready.reason in (Reason.RUNNING, Reason.NOT_READY):
        return Phase.RUNNING
    if step.ready.reason == Reason.PULLING_IMAGE:
        return Phase.RUNNING
    if step.ready.reason in FINAL_REASONS:
        left_alone = step.outdated and step.pod and step.pod.is_ready
        return Phase.RUNNING if left_alone else Phase.FAILED
    if replacement is None or replacement.completed_at is not None:
        return Phase.PENDING
    # A pod that got ready just before its delete is kept, and has its turn later.
    called_off = step.replacement is None and step.pod and step.pod.uid == replacement.pod_uid
    return Phase.PENDING if called_off else Phase.REPLACING
