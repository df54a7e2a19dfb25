"""What `list` and `status` say about one runtime. Pure."""

from contextlib import suppress

from userruntime.api.meta import READY, UP_TO_DATE, Condition, find_condition
from userruntime.api.names import LAST_ACTIVE
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.api.times import format_time, parse_time
from userruntime.cli import output
from userruntime.client import state


def summarize(runtime: UserRuntime, now: float) -> Json:
    status, held_until = runtime.status, state.held_until(runtime)
    ready = find_condition(status.conditions, READY)
    outdated = find_condition(status.conditions, UP_TO_DATE)
    last_active = None
    with suppress(ValueError):
        last_active = format_time(parse_time(runtime.metadata.annotations.get(LAST_ACTIVE, "")))
    return {
        "namespace": runtime.metadata.namespace,
        "name": runtime.metadata.name,
        "user": runtime.spec.user,
        "agent": runtime.spec.agent,
        "profile": runtime.spec.profile_name,
        "state": _state(runtime, ready),
        "message": ready.message if ready else "the operator has not looked at it yet",
        "node": status.node,
        "held": state.has_work(runtime, now),
        "heldUntil": format_time(held_until) if held_until > now else None,
        "lastActive": last_active,
        "waiting": _waiting(runtime, ready, outdated),
    }


def _state(runtime: UserRuntime, ready: Condition | None) -> str:
    if runtime.metadata.deletion_timestamp is not None:
        return "Terminating"
    return ready.reason if ready else "Pending"


def _waiting(
    runtime: UserRuntime, ready: Condition | None, outdated: Condition | None
) -> Json | None:
    """The change that the pod does not have yet, unless the state says the same."""
    if ready and not state.is_observed(runtime):
        return {"cause": "SpecChanged", "message": "the operator has not seen the latest edit"}
    if ready and outdated and outdated.status != "True" and outdated.reason != ready.reason:
        return {"cause": outdated.reason, "message": outdated.message}
    return None


def relative(moment: str, now: float) -> str:
    ahead = parse_time(moment) - now
    return f"in {output.duration(ahead)}" if ahead > 0 else f"{output.duration(-ahead)} ago"
