"""What applying some objects would do to each pod. The operator's own `decide` says it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from userruntime.api.data_node import NodeReport
from userruntime.api.home import HomeIndex, read_home
from userruntime.api.meta import UP_TO_DATE, find_condition
from userruntime.api.names import BUSY_UNTIL
from userruntime.api.node import Node
from userruntime.api.profile import RuntimeProfile
from userruntime.api.reasons import FINAL_REASONS, Reason
from userruntime.api.runtime import HALTING, Phase, UserRuntime
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.api.stored import read_stored
from userruntime.cli.manifests.reading import ObjectKey
from userruntime.client.state import held_until
from userruntime.mounts.inventory import Inventory
from userruntime.mounts.profiles import ValidatedProfiles, validate_profiles
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.actions import CreatePod, DeletePod, DryRunPod
from userruntime.reconcile.decide import ReconcileResult, decide
from userruntime.reconcile.pacing import BlockedBy
from userruntime.reconcile.state import ObservedState, Trial
from userruntime.reconcile.trial import find_trial

_IMMUTABLE = ("user", "agent", "storage")


class Effect(StrEnum):
    START = "Start"
    REPLACE = "Replace"
    STOP = "Stop"
    REFUSE = "Refuse"
    STILL_FAILING = "StillFailing"
    NONE = "None"


class Outcome(NamedTuple):
    """What would happen to one runtime's pod."""

    effect: Effect
    cause: str = ""
    message: str = ""
    waits_for: str | None = None
    """hold, pause, node, slot or halt."""
    held_until: str | None = None


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """The cluster's objects at one moment."""

    settings: Settings
    objects: Mapping[ObjectKey, Json]
    """Runtimes, profiles and homes."""
    pods: Mapping[ObjectKey, ObservedPod]
    """By their runtime's key."""
    nodes: Mapping[str, Node]
    reports: Mapping[str, NodeReport]

    def of_kind(self, kind: str) -> Iterator[tuple[ObjectKey, Json]]:
        return ((key, body) for key, body in self.objects.items() if key.kind == kind)

    def profiles(self) -> ValidatedProfiles:
        profiles = (read_stored(RuntimeProfile, body) for _, body in self.of_kind("RuntimeProfile"))
        inventory = Inventory(self.reports, self.nodes, self.settings)
        return validate_profiles(profiles, self.settings, inventory.user_paths)


def applied(live: Any, previous: Any, wanted: Any) -> Any:
    """The merge of `kubectl apply`: a field stays unless the file had it before, or nulls it."""
    if not isinstance(wanted, dict):
        return wanted
    live, previous = (old if isinstance(old, dict) else {} for old in (live, previous))
    kept = {key: value for key, value in live.items() if key not in wanted and key not in previous}
    return kept | {
        key: applied(live.get(key), previous.get(key), value)
        for key, value in wanted.items()
        if value is not None
    }


def changed_immutable(old_spec: Json, new_spec: Json) -> str | None:
    return next((name for name in _IMMUTABLE if old_spec.get(name) != new_spec.get(name)), None)


def observed_states(
    before: Snapshot, changes: Mapping[ObjectKey, Json], now: float
) -> Iterator[tuple[ObjectKey, ObservedState]]:
    """For each runtime that the changes concern, what the operator would see once they are in."""
    after = replace(before, objects={**before.objects, **changes})
    validated = after.profiles()
    profiles = {key.name for key in changes if key.kind == "RuntimeProfile"}
    profiles |= before.profiles().valid.keys() ^ validated.valid.keys()
    users = {body["spec"]["user"] for key, body in changes.items() if key.kind == "UserHome"}
    inventory = Inventory(after.reports, after.nodes, after.settings, scans_are_instant=True)
    homes = HomeIndex(read_home(body) for _, body in after.of_kind("UserHome"))
    halted = dict(_halted_trials(after, validated))
    for key, body in sorted(after.of_kind("UserRuntime")):
        spec, pod = body["spec"], after.pods.get(key)
        used = {spec["profileName"], pod and pod.profile_name}
        if key in changes or spec["user"] in users or used & profiles:
            state = ObservedState(
                now=now,
                settings=after.settings,
                profiles=validated,
                runtime=read_stored(UserRuntime, body),
                pod=pod,
                home=homes.get(spec["user"]),
                inventory=inventory,
                nodes=after.nodes,
                trial=halted.get(spec["profileName"]),
            )
            yield key, state


def _halted_trials(objects: Snapshot, profiles: ValidatedProfiles) -> Iterator[tuple[str, Trial]]:
    """A template that has not failed yet is assumed to work."""
    failures = (
        (body["spec"]["profileName"], body.get("status", {}).get("templateFailure", {}))
        for _, body in objects.of_kind("UserRuntime")
    )
    failed = {(name, one["template"]) for name, one in failures if one.get("blame") in HALTING}
    for key, body in objects.of_kind("RuntimeProfile"):
        profile, working = (
            profiles.valid.get(key.name),
            body.get("status", {}).get("workingTemplate"),
        )
        trial = find_trial(profile, working) if profile else None
        if trial and trial.fallback and (key.name, trial.fingerprint) in failed:
            yield key.name, replace(trial, is_halted=True)


def fails_already(
    forecast: Outcome, state: ObservedState, before: Snapshot, changes: Mapping[ObjectKey, Json]
) -> bool:
    """Whether a refusal is the one that the runtime has now, and so not the files' doing."""

    def is_edited(key: ObjectKey) -> bool:
        return key in changes and changes[key]["spec"] != before.objects.get(key, {}).get("spec")

    runtime = state.runtime
    if is_edited(ObjectKey(runtime.kind, runtime.metadata.namespace, runtime.metadata.name)):
        return False
    same_profile = not is_edited(ObjectKey("RuntimeProfile", "", runtime.spec.profile_name))
    return any(
        condition.reason == forecast.cause
        and (same_profile or condition.message == forecast.message)
        for condition in runtime.status.conditions
    )


def new_pod(result: ReconcileResult) -> CreatePod | DryRunPod | None:
    return next((a for a in result.actions if isinstance(a, CreatePod | DryRunPod)), None)


def outcome(state: ObservedState) -> tuple[Outcome, ReconcileResult]:
    result = decide(state)
    status = result.status
    if isinstance(new_pod(result), CreatePod):
        return Outcome(Effect.START), result
    if result.blocked_by and (waiting := find_condition(status.conditions, UP_TO_DATE)):
        held = result.blocked_by is BlockedBy.HOLD and held_until(state.runtime) > state.now
        until = state.runtime.metadata.annotations.get(BUSY_UNTIL) if held else None
        change = waiting.message.rpartition("; ")[0] or waiting.message
        blocked_by = result.blocked_by.name.lower()
        return Outcome(Effect.REPLACE, waiting.reason, change, blocked_by, until), result
    if any(isinstance(action, DeletePod) for action in result.actions):
        if status.phase in (Phase.IDLE, Phase.SUSPENDED):
            return Outcome(Effect.STOP, status.phase), result
        if last := status.replacement:
            slot = "slot" if last.holds_slot else None
            return Outcome(Effect.REPLACE, last.cause, last.message, slot), result
    refusals = (
        c for c in status.conditions if c.reason in (*FINAL_REASONS, Reason.TEMPLATE_FAILED)
    )
    if refusal := next(refusals, None):
        return Outcome(Effect.REFUSE, refusal.reason, refusal.message), result
    return Outcome(Effect.NONE), result
