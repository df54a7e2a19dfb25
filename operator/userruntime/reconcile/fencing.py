"""Keeps a second writer off Shared storage while a force-deleted pod may still run.

A node agent waits for old processes on its own node, but there the next pod may start on another.
"""

from typing import NamedTuple

from userruntime.mounts.profiles import ValidProfile
from userruntime.pod.build import DEFAULT_GRACE_SECONDS
from userruntime.pod.desired import DesiredPod
from userruntime.reconcile.state import ObservedState

# Added to the grace period: the kubelet needs time to notice a forced deletion, and to kill.
_KILL_MARGIN_SECONDS = 5
# Kubernetes calls a node ready for up to 55 s after it was cut off.
_NODE_SILENCE_SECONDS = 60
# A node that is still ready this long after a deletion has heard of it.
_NODE_NOTICE_SECONDS = 120


class LostPod(NamedTuple):
    """A pod that left the API while its kubelet was out of reach."""

    node: str
    killed_at: float | None
    """None until the node is back."""


def find_lost_pod(state: ObservedState) -> LostPod | None:
    status, deleted = state.runtime.status, state.deleted_pod
    profile = state.profiles.valid.get(state.runtime.spec.profile_name)
    if state.pod or (profile and profile.spec.storage == "NodeLocal"):
        return None
    last_node = status.node
    if deleted and state.now < deleted.at + _NODE_NOTICE_SECONDS:
        last_node = None if deleted.pod.finished else deleted.pod.node
    name = status.lost_pod_node or last_node or ""
    node = state.nodes.get(name)
    if node is None or node.out_of_service:
        return None  # an admin has declared it dead
    if not node.ready:
        return LostPod(name, None)
    killed_at = node.ready_since + _seconds_to_kill(profile)
    return LostPod(name, killed_at) if status.lost_pod_node and state.now < killed_at else None


def old_pod_killed_at(state: ObservedState, desired: DesiredPod) -> float:
    """When a force-deleted pod's processes will have ended, or else its node is not ready."""
    if desired.profile.spec.storage == "NodeLocal" or desired.placement.node:
        return 0
    if deleted := state.deleted_pod:
        if deleted.pod.finished or deleted.pod.node is None:
            return 0
        return deleted.at + max(
            deleted.pod.grace_seconds + _KILL_MARGIN_SECONDS, _NODE_SILENCE_SECONDS
        )
    last = state.runtime.status.replacement
    if last is None or last.completed_at is not None:
        return 0
    return last.started_at + max(_seconds_to_kill(desired.profile), _NODE_SILENCE_SECONDS)


def _seconds_to_kill(profile: ValidProfile | None) -> int:
    pod_spec = profile.template["spec"] if profile else {}
    grace: int = pod_spec.get("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS)
    return grace + _KILL_MARGIN_SECONDS
