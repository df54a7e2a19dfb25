"""Keeps a second writer off Shared storage while a force-deleted pod may still run.

A node agent waits for old processes on its own node, but there the next pod may start on another.
Status holds what is known of the old pod, since the leader often dies with that pod's node.
"""

from typing import NamedTuple

from userruntime.mounts.profiles import ValidProfile
from userruntime.pod.build import DEFAULT_GRACE_SECONDS
from userruntime.reconcile.state import ObservedState

# Added to the grace period: the kubelet needs time to notice a forced deletion, and to kill.
_KILL_MARGIN_SECONDS = 5
# Kubernetes calls a node ready for up to 55 s after it was cut off.
_NODE_SILENCE_SECONDS = 60
# A node that is still ready this long after a deletion has heard of it.
_NODE_NOTICE_SECONDS = 120


class LostPod(NamedTuple):
    """A pod that left the API before its kubelet said that it had ended."""

    node: str | None
    at: float
    killed_at: float | None = None
    """None until the node is back."""


def find_lost_pod(state: ObservedState) -> LostPod | None:
    profile = state.profiles.valid.get(state.runtime.spec.profile_name)
    if state.pod or (profile and profile.spec.storage == "NodeLocal"):
        return None
    lost = _unfinished_pod(state)
    if lost is None or (profile and profile.node and lost.node in (None, profile.node)):
        return None
    seconds_to_kill = _seconds_to_kill(state, profile)
    killed_at = lost.at + max(seconds_to_kill, _NODE_SILENCE_SECONDS)
    if lost.node:
        node = state.nodes.get(lost.node)
        if node is None or node.out_of_service:
            return None  # an admin has declared it dead
        if not node.ready:
            return lost
        killed_at = max(killed_at, node.ready_since + seconds_to_kill)
    return lost._replace(killed_at=killed_at) if state.now < killed_at else None


def stopping_on(state: ObservedState, *, named_in_status: bool) -> str | None:
    """The node of a pod that status has let go of, and that could yet be force-deleted."""
    pod = state.pod
    return pod.node if pod and not (named_in_status or pod.node_local or pod.finished) else None


def _unfinished_pod(state: ObservedState) -> LostPod | None:
    status, deleted = state.runtime.status, state.deleted_pod
    if status.lost_pod_at is not None:
        return LostPod(status.lost_pod_node, status.lost_pod_at)
    node = status.node or status.lost_pod_node
    if deleted and status.pod_uid in (None, deleted.pod.uid):
        pod = deleted.pod
        # Unless we saw its deletion, it may have been scheduled since we last saw it.
        if pod.finished or (pod.terminating and pod.node is None):
            return None
        if node or state.now < deleted.at + _NODE_NOTICE_SECONDS:
            return LostPod(pod.node or node, deleted.at)
    return LostPod(node, state.now) if status.pod_uid or node else None


def _seconds_to_kill(state: ObservedState, profile: ValidProfile | None) -> int:
    pod_spec = profile.template["spec"] if profile else {}
    grace: int = pod_spec.get("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS)
    own_grace = state.deleted_pod.pod.grace_seconds if state.deleted_pod else 0
    return max(grace, own_grace) + _KILL_MARGIN_SECONDS
