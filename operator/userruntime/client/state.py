"""What a client concludes from a UserRuntime. Pure."""

from collections.abc import Iterable

from pydantic import ValidationError

from userruntime.api.holds import standing_holds
from userruntime.api.meta import READY, STALLED, UP_TO_DATE, Condition, find_condition
from userruntime.api.names import BUSY_UNTIL, LAST_ACTIVE
from userruntime.api.reasons import ConditionReason, Reason
from userruntime.api.runtime import Phase, RuntimeSpec, UserRuntime
from userruntime.api.schema import Json, describe_error
from userruntime.api.stored import read_stored
from userruntime.api.times import parse_time
from userruntime.errors import InvalidArgument, RuntimeFailed, RuntimeSuspended
from userruntime.mounts.planner import requested_workspaces
from userruntime.pod.build import restart_is_forced, restart_request

DELETED = ConditionReason("Deleted", "the UserRuntime was deleted")


def read_runtime(body: Json) -> UserRuntime:
    """A backend may be older than the cluster's CRD, so fields that it does not know are fine."""
    return read_stored(UserRuntime, body)


def wanted_spec(
    user: str, agent: str | None, workspaces: Iterable[str], profile: str | None
) -> RuntimeSpec:
    """Only what the caller gave counts as set."""
    if isinstance(workspaces, str):
        raise InvalidArgument("workspaces is a list of paths, not one string")
    fields = {"agent": agent, "profileName": profile, "workspaces": sorted(set(workspaces)) or None}
    return _valid({"user": user} | {k: v for k, v in fields.items() if v is not None})


def amended(present: RuntimeSpec, wanted: RuntimeSpec) -> RuntimeSpec:
    """The present spec, with the wanted profile and with the wanted workspaces added."""
    mounted = requested_workspaces(present)
    added = [path for path in requested_workspaces(wanted) if path not in mounted]
    changes: Json = {"workspaces": [*present.workspaces, *added]} if added else {}
    if "profile_name" in wanted.model_fields_set:
        changes["profileName"] = wanted.profile_name
    return _valid(present.as_json() | changes) if changes else present


def _valid(spec: Json) -> RuntimeSpec:
    try:
        return RuntimeSpec.model_validate(spec)
    except ValidationError as error:
        raise InvalidArgument(describe_error(error, show_value=True)) from None


def refuse_if_suspended(runtime: UserRuntime) -> None:
    if runtime.spec.suspend:
        raise RuntimeSuspended(f"UserRuntime {runtime.metadata.name} is suspended")


def is_observed(runtime: UserRuntime) -> bool:
    return runtime.status.observed_generation == runtime.metadata.generation


def usable_pod(runtime: UserRuntime, now: float) -> str | None:
    """The UID of a pod to use, or None while one is on its way. Raises if none will come."""
    refuse_if_suspended(runtime)
    status = runtime.status
    if runtime.metadata.deletion_timestamp is not None:
        return None
    if not is_observed(runtime) or _restart_is_due(runtime, now):
        return None
    if stalled := _holding(runtime, STALLED):
        raise RuntimeFailed(stalled.reason, stalled.message)
    return status.pod_uid if _holding(runtime, READY) else None


def starting_pod(runtime: UserRuntime) -> str | None:
    """The UID of a pod that is as the spec wants it, and is starting with no sign of trouble."""
    status, ready = runtime.status, find_condition(runtime.status.conditions, READY)
    is_current = (
        runtime.metadata.deletion_timestamp is None
        and is_observed(runtime)
        and restart_request(runtime) in (None, status.restart_at)
        and _holding(runtime, UP_TO_DATE)
    )
    return status.pod_uid if is_current and ready and ready.reason == Reason.STARTING else None


def has_checks(pod_spec: Json) -> bool:
    """Whether the pod says when it can be used, by a probe, a hook or a readiness gate."""
    return bool(pod_spec.get("readinessGates")) or any(
        "readinessProbe" in container
        or "startupProbe" in container
        or "postStart" in container.get("lifecycle", {})
        for container in (*pod_spec["containers"], *pod_spec.get("initContainers", ()))
    )


def _restart_is_due(runtime: UserRuntime, now: float) -> bool:
    """Asked for, and neither carried out nor put off."""
    status = runtime.status
    if status.pod_uid is None or restart_request(runtime) in (None, status.restart_at):
        return False
    is_put_off = is_held(runtime, now) and not restart_is_forced(runtime)
    return _holding(runtime, UP_TO_DATE) is not None and not is_put_off


def sleeps(runtime: UserRuntime) -> bool:
    """Stopped as idle, with no wake left for the operator to see."""
    status, annotations = runtime.status, runtime.metadata.annotations
    return status.phase is Phase.IDLE and status.last_active == annotations.get(LAST_ACTIVE)


def runs_pod(runtime: UserRuntime, pod_uid: str) -> bool:
    """The operator writes status before it deletes a pod, and before it creates the next."""
    status, ready = runtime.status, find_condition(runtime.status.conditions, READY)
    is_starting = ready is not None and ready.reason == Reason.STARTING
    return status.pod_uid == pod_uid and (status.phase is Phase.RUNNING or is_starting)


def why_gone(runtime: UserRuntime, pod_uid: str) -> ConditionReason | None:
    """None unless this pod has been stopped or replaced, or that has begun."""
    status, ready = runtime.status, find_condition(runtime.status.conditions, READY)
    if runtime.metadata.deletion_timestamp is not None:
        return DELETED
    last = (
        status.replacement if status.replacement and status.replacement.pod_uid == pod_uid else None
    )
    is_going = last and not last.completed_at and status.phase in (Phase.REPLACING, Phase.FAILED)
    if status.pod_uid == pod_uid and not is_going:
        return None
    if last:
        return ConditionReason(last.cause, last.message)
    if ready and status.pod_uid is None:
        is_stop = ready.reason == Reason.STOPPING and status.phase in (Phase.IDLE, Phase.SUSPENDED)
        return ConditionReason(str(status.phase) if is_stop else ready.reason, ready.message)
    return ConditionReason(Reason.REPLACING, "the runtime has another pod now")


def is_held(runtime: UserRuntime, now: float) -> bool:
    """By the operator's word, or by a hold that it has yet to see."""
    status = runtime.status
    is_news = runtime.metadata.annotations.get(BUSY_UNTIL) != status.busy_until
    unseen = standing_holds(runtime) or (is_news and held_until(runtime) > now)
    return status.pod_uid is not None and bool(status.held or unseen)


def has_work(runtime: UserRuntime, now: float) -> bool:
    """As `is_held`, without the brief holds, which may only be lingering."""
    is_lasting = any(not hold.brief for hold in standing_holds(runtime).values())
    return is_lasting or held_until(runtime) > now


def held_until(runtime: UserRuntime) -> float:
    try:
        return parse_time(runtime.metadata.annotations.get(BUSY_UNTIL, ""))
    except ValueError:
        return 0


def progress(runtime: UserRuntime) -> str:
    ready = find_condition(runtime.status.conditions, READY)
    if runtime.metadata.deletion_timestamp is not None:
        return "it is being deleted"
    if ready is None or not is_observed(runtime):
        return "the operator has not looked at it yet"
    return f"{ready.reason}: {ready.message}"


def _holding(runtime: UserRuntime, kind: str) -> Condition | None:
    condition = find_condition(runtime.status.conditions, kind)
    return condition if condition and condition.status == "True" else None
