"""Whether a runtime should have a pod now: suspension, idleness, wakes and holds."""

from dataclasses import dataclass

from userruntime.api.names import BUSY_UNTIL, LAST_ACTIVE
from userruntime.api.profile import Lifecycle
from userruntime.api.reasons import DISK_STOPS, Reason
from userruntime.api.runtime import DiskStop, Phase
from userruntime.api.schema import MESSAGE_LIMIT
from userruntime.api.times import parse_duration, parse_time
from userruntime.reconcile.holds import HoldSummary, sum_up_holds
from userruntime.reconcile.state import ObservedState

_LONGEST_TIME = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Activity:
    """What a runtime's suspend field and time annotations mean at this moment."""

    stopped: Reason | None
    """Idle or Suspended, if the runtime should have no pod."""
    disk_stop: DiskStop | None
    activated_at: float | None
    idle_at: float | None
    holds: HoldSummary
    idle_but_for_holds: bool
    """Past the idle timeout, and kept up only by a brief hold, which is then asked to end."""
    released_at: float | None
    last_active: str | None
    last_active_seen_at: float | None
    busy_until: str | None
    malformed: str | None
    """The message for annotations that are not valid times."""


def read_activity(state: ObservedState, lifecycle: Lifecycle) -> Activity:
    runtime, pod, now = state.runtime, state.pod, state.now
    status, annotations = runtime.status, runtime.metadata.annotations
    malformed = [key for key in (LAST_ACTIVE, BUSY_UNTIL) if _is_malformed(annotations.get(key))]
    # A typo must neither drop a hold nor wake anybody, so the last good value stands in for it.
    last_active = status.last_active if LAST_ACTIVE in malformed else annotations.get(LAST_ACTIVE)
    busy_until = status.busy_until if BUSY_UNTIL in malformed else annotations.get(BUSY_UNTIL)
    busy_at = parse_time(busy_until) if busy_until else 0
    holds = sum_up_holds(state, busy_at)
    is_held = now < holds.until
    released_at = now if status.held and not is_held else status.released_at

    # Any new value wakes, however the client's clock is set.
    woken = last_active not in (None, status.last_active)
    seen_at = now if woken else status.last_active_seen_at
    # The hold of the work that filled the disk must not start it again.
    woken = woken or (busy_at > now and status.disk_stop is None)
    disk_stop = None if woken and status.phase is Phase.IDLE else status.disk_stop
    if pod and pod.uid == status.pod_uid and pod.disk and pod.disk.reason in DISK_STOPS:
        disk_stop = DiskStop(reason=pod.disk.reason, message=pod.disk.message[:MESSAGE_LIMIT])
    was_used = pod or status.pod_uid or status.mount_fingerprint or last_active
    awaits_first_use = lifecycle.start_on_first_use and not was_used
    stopped: Reason | None = None
    activated_at, idle_at, idle_but_for_holds = status.activated_at, None, False
    if runtime.spec.suspend:
        stopped, disk_stop = Reason.SUSPENDED, None
    elif disk_stop or (not woken and (status.phase is Phase.IDLE or awaits_first_use)):
        stopped = Reason.IDLE
    else:
        if activated_at is None or status.phase in (Phase.IDLE, Phase.SUSPENDED):
            activated_at = now
        if lifecycle.idle_timeout:
            active_at = max(parse_time(last_active), seen_at or 0) if last_active else 0
            latest = max(activated_at, active_at, busy_at, holds.lasting_until, released_at or 0)
            idle_at = latest + parse_duration(lifecycle.idle_timeout)
            if now >= idle_at:
                stopped, idle_but_for_holds = None if is_held else Reason.IDLE, is_held

    complaints = (
        f"{key} is ignored: {annotations[key][:_LONGEST_TIME]!r} is not a time such as"
        " 2030-01-31T12:00:00Z"
        for key in malformed
    )
    return Activity(
        stopped=stopped,
        disk_stop=disk_stop,
        activated_at=activated_at,
        idle_at=idle_at,
        holds=holds,
        released_at=released_at,
        idle_but_for_holds=idle_but_for_holds,
        last_active=last_active,
        last_active_seen_at=seen_at,
        busy_until=busy_until,
        malformed="; ".join(complaints) or None,
    )


def _is_malformed(text: str | None) -> bool:
    if text is None:
        return False
    try:
        parse_time(text)
    except ValueError:
        return True
    return len(text) > _LONGEST_TIME
