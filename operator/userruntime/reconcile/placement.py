"""Keeps a user on the node that holds their data."""

from dataclasses import replace

from userruntime.api.reasons import Cause, Reason, Refusal
from userruntime.mounts.inventory import conflict_message, describe_awaited
from userruntime.mounts.profiles import ValidProfile
from userruntime.pod.desired import DesiredPod, Placement, desired_pod
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.state import ObservedState


def placed_pod(state: ObservedState) -> DesiredPod:
    """The pod that the runtime should have, and where. Raises Refusal if it can have none."""
    runtime = state.runtime
    profile = state.profiles.require(runtime.spec.profile_name)
    if state.falls_back and state.trial and state.trial.fallback:
        profile = state.trial.fallback
    desired = desired_pod(profile, runtime, state.settings)
    node_local = profile.spec.storage == "NodeLocal"
    home = state.home if node_local else None
    lives_on = _where_user_lives(state) if node_local else None
    if lives_on and profile.node not in (None, lives_on):
        user = runtime.spec.user
        raise Refusal(
            Reason.DATA_MISSING,
            f"the data of user {user} is on {lives_on}, but RuntimeProfile {profile.name} runs on"
            f" {profile.node}; run `kubectl userruntime move {user} --to {profile.node}`",
        )
    # A Node younger than the home was rebuilt, so its agent may not know that the user has run.
    node = home and state.nodes.get(home.node)
    moved = bool(home and (home.edited or (node and node.created_at > home.created_at)))
    ran_on_these_mounts = runtime.status.mount_fingerprint == desired.fingerprints.mounts
    last, pinned_to = runtime.status.replacement, _pinned_node(profile, lives_on)
    free_to_choose = node_local and not pinned_to
    placement = Placement(
        node=pinned_to,
        avoided_nodes=state.inventory.without_share(profile) if free_to_choose else (),
        preferred_node=last.node if last and not last.completed_at and not pinned_to else None,
        node_selector=state.settings.data_node_selector,
        expects_data=moved or ran_on_these_mounts,
        recreated=last is not None and last.cause == Cause.CLEARED_LATE and not last.completed_at,
    )
    return replace(desired, placement=placement)


def _where_user_lives(state: ObservedState) -> str | None:
    """The UserHome says. If there is none, the disks do."""
    if state.home:
        return state.home.node
    user = state.runtime.spec.user
    holders = state.inventory.holders(user)
    if holders and state.inventory.strays(user, holders[0]):
        raise Refusal(Reason.DATA_CONFLICT, conflict_message(user, holders))
    return holders[0] if holders else None


def _pinned_node(profile: ValidProfile, lives_on: str | None) -> str | None:
    return lives_on or profile.node


def require_data_accounted_for(state: ObservedState, desired: DesiredPod) -> None:
    """Raises Refusal if the pod would get new directories while old ones may be somewhere else."""
    profile, user, node = desired.profile, state.runtime.spec.user, desired.placement.node
    holders, home = state.inventory.holders(user), state.home
    # After an edit to the home, the node agent makes no new directories.
    if profile.spec.storage != "NodeLocal" or (home and (home.edited or node in holders)):
        return
    if node and node in holders:
        awaited = state.inventory.awaited_for_copy(profile, user, node)
    else:  # before blaming the home, hear from its own node too
        awaited = state.inventory.awaited(profile, target=None if holders else node)
    if awaited:
        message = f"the user may have data on a node that we wait for: {describe_awaited(awaited)}"
        raise Refusal(Reason.WAITING_FOR_DATA_NODES, message)
    if home and holders:
        raise Refusal(
            Reason.DATA_MISSING,
            f"UserHome {home.name} names {home.node}, but the directories of user {user} are on"
            f" {' and '.join(holders)}; delete the UserHome, and the right one will be created",
        )


def moving_to(state: ObservedState) -> str | None:
    """The node that `move` is taking the user to, once it needs their pods stopped."""
    profile = state.profiles.valid.get(state.runtime.spec.profile_name)
    if profile is None:  # an invalid profile leaves its pods running, and they too must stop
        return state.home.moving_to if state.home and state.pod and state.pod.node_local else None
    if profile.spec.storage != "NodeLocal":
        return None
    return (state.home and state.home.moving_to) or profile.moving_to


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
    if pod.node in placement.avoided_nodes:
        return f"the share on {pod.node} is empty"
    if pod.node is None and not set(pod.avoided_nodes) <= set(placement.avoided_nodes):
        return "the user may now start on more nodes"
    return None


def declared_dead(state: ObservedState, pod: ObservedPod) -> bool:
    """An admin moved the UserHome away from a node that does not answer."""
    home = state.home
    moved = home is not None and home.edited and home.node != pod.node
    return moved and pod.node_local and node_outage(state, pod.node) is not None
