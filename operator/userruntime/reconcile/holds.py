"""Which holds last, and whether they put off an eviction."""

from dataclasses import dataclass

from userruntime.api.holds import read_holds, renewal_id
from userruntime.api.profile import Rollout
from userruntime.api.times import parse_duration
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.state import ObservedState

# After an outage, whoever kept busy-until ahead of the clock gets this long to do so again.
_RECONNECT_SECONDS = 20
_GAP_SECONDS = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class HoldSummary:
    """All of a runtime's holds, with busy-until among them."""

    until: float
    """When they end, unless one is renewed."""
    lasting_until: float
    """The same, without the brief ones."""
    lapsed: list[str]


@dataclass(frozen=True, slots=True)
class EvictionGuard:
    """Whether the pod should have the label that makes the API server refuse to evict it."""

    is_up: bool = False
    drain_held_since: float | None = None
    until: float | None = None


def sum_up_holds(state: ObservedState, busy_until: float) -> HoldSummary:
    """Time in which no operator led counts against no hold: nobody may have got a renewal in."""
    status = state.runtime.status
    if status.held and state.pod and state.pod.held and 0 < busy_until <= state.leading_since:
        busy_until = state.leading_since + _RECONNECT_SECONDS
    until = lasting_until = busy_until
    lapsed = []
    for key, hold in read_holds(state.runtime.metadata.annotations):
        if hold.pod_uid != status.pod_uid:
            continue
        renewal = renewal_id(key, hold)
        end = (
            max(state.renewals_seen_at.get(renewal, state.now), state.leading_since) + hold.seconds
        )
        if end <= state.now or renewal in (status.lapsed_holds or ()):
            lapsed.append(renewal)
        else:
            until = max(until, end)
            lasting_until = lasting_until if hold.brief else max(lasting_until, end)
    return HoldSummary(until=until, lasting_until=lasting_until, lapsed=sorted(lapsed))


def guard_eviction(
    state: ObservedState, pod: ObservedPod | None, holds: HoldSummary, rollout: Rollout
) -> EvictionGuard:
    """A refused eviction leaves no trace, so busyDeadline counts from the cordon before it."""
    if pod is None:
        return EvictionGuard()
    now, status, node = state.now, state.runtime.status, state.nodes.get(pod.node or "")
    until, since = holds.lasting_until, None
    if node and node.cordoned:
        # After a long time unheld the deadline starts again: a drain would have taken the pod.
        had_gap = not status.held and now > (status.released_at or 0) + _GAP_SECONDS
        since = status.drain_held_since if status.pod_uid == pod.uid else None
        since = None if had_gap and now < until else since
        since = since or (now if now < until else None)
    if since:
        until = min(until, since + parse_duration(rollout.busy_deadline))
    return EvictionGuard(now < until, since, until)
