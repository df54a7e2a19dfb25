"""Keeps a user on the node that holds their data."""

from dataclasses import replace

from userruntime.api.home import Home
from userruntime.api.reasons import Cause, Reason, Refusal
from userruntime.mounts.profiles import ValidProfile
from userruntime.pod.desired import DesiredPod, Placement, desired_pod
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.state import ObservedState


def placed_pod(state: ObservedState) -> DesiredPod:
    """The pod that the runtime should have, and where. Raises Refusal if it can have none."""
    runtime = state.runtime
    profile = state.profiles.require(runtime.spec.profile_name)
    desired = desired_pod(profile, runtime, state.settings)
    home = state.home if profile.spec.storage == "NodeLocal" else None
    if home and profile.spec.node not in (None, home.node):
        raise Refusal(
            Reason.DATA_MISSING,
            f"the data of user {home.user} is on {home.node}, but RuntimeProfile {profile.name}"
            f" runs on {profile.spec.node}; copy the data, then edit UserHome {home.name}",
        )
    # A Node younger than the home was rebuilt, so its agent may not know that the user has run.
    node = home and state.nodes.get(home.node)
    moved = bool(home and (home.edited or (node and node.created_at > home.created_at)))
    ran_on_these_mounts = runtime.status.mount_fingerprint == desired.fingerprints.mounts
    last = runtime.status.replacement
    placement = Placement(
        node=_pinned_node(profile, home),
        node_selector=state.settings.data_node_selector,
        expects_data=moved or ran_on_these_mounts,
        recreated=last is not None and last.cause == Cause.CLEARED_LATE and not last.completed_at,
    )
    return replace(desired, placement=placement)


def _pinned_node(profile: ValidProfile, home: Home | None) -> str | None:
    return home.node if home else profile.spec.node


def node_outage(state: ObservedState, name: str | None) -> str | None:
    if name is None:
        return None
    node = state.nodes.get(name)
    if node is None:
        return f"node {name} does not exist"
    return None if node.ready else f"node {name} is not ready"


def misplacement(pod: ObservedPod, placement: Placement) -> str | None:
    present = pod.node or pod.pinned_to
    if present and placement.node and present != placement.node:
        return f"the user lives on {placement.node}, not on {present}"
    if pod.node is None and pod.pinned_to and placement.node is None:
        return f"the user no longer lives on {pod.pinned_to}"
    return None


def declared_dead(state: ObservedState, pod: ObservedPod) -> bool:
    """An admin moved the UserHome away from a node that does not answer."""
    home = state.home
    moved = home is not None and home.edited and home.node != pod.node
    return moved and pod.node_local and node_outage(state, pod.node) is not None
