"""What the kubelet says only in an Event: that it cannot make a pod's sandbox or its volumes."""

from typing import NamedTuple

from userruntime.api.schema import MESSAGE_LIMIT, Json

WARNINGS = "type=Warning,source=kubelet"
_SETUP_FAILURES = ("FailedCreatePodSandBox", "FailedMount")


class PodWarning(NamedTuple):
    """One such Event."""

    uid: str
    version: int
    pod_name: str
    pod_uid: str
    message: str | None
    """None if the Event is about something else."""


def read_warning(event: Json) -> PodWarning:
    metadata, pod = event["metadata"], event["involvedObject"]
    reason, message = event.get("reason"), event.get("message", "")
    # The node agent explains a missing host path, and the kubelet's time-out names no cause.
    is_vague = "hostPath type check failed" in message or "timed out waiting" in message
    is_cause = reason in _SETUP_FAILURES and not is_vague
    return PodWarning(
        metadata["uid"],
        int(metadata["resourceVersion"]),
        pod.get("name", ""),
        pod.get("uid", ""),
        f"{reason}: {message}"[:MESSAGE_LIMIT] if is_cause else None,
    )
