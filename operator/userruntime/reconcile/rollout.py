"""Sums a profile's runtimes up into its status."""

from collections import Counter
from enum import Enum, auto

from userruntime.api.meta import DATA_NODES_REPORTED, READY, STALLED, UP_TO_DATE, find_condition
from userruntime.api.profile import ProfileStatus, RuntimeProfile
from userruntime.api.reasons import FINAL_REASONS, Cause, ConditionReason, ProfileReason, Reason
from userruntime.api.runtime import Phase, RuntimeStatus
from userruntime.api.schema import Json, Open
from userruntime.mounts.inventory import Inventory, describe_awaited
from userruntime.mounts.profiles import ValidatedProfiles, ValidProfile
from userruntime.reconcile.decide import ReconcileResult
from userruntime.reconcile.pacing import BlockedBy, budget
from userruntime.reconcile.status import merge_conditions


class Progress(Enum):
    """How far a runtime has come that nothing blocks."""

    UPDATED = auto()
    UPDATING = auto()
    FAILED = auto()
    FAILED_IN_SLOT = auto()
    """Failed, and counts against maxUnavailable."""
    REJECTED = auto()
    """Stays on its old template, because the profile's new pod cannot be made or has failed."""
    STOPPED = auto()


FAILURES = (Progress.FAILED_IN_SLOT, Progress.REJECTED, Progress.FAILED)
RolloutState = Progress | BlockedBy
"""Where one runtime stands in its profile's rollout."""


def rollout_state(result: ReconcileResult) -> RolloutState:
    status = result.status
    if status.phase in (Phase.IDLE, Phase.SUSPENDED):
        return Progress.STOPPED
    if result.blocked_by:
        return result.blocked_by
    last = status.replacement
    unfinished = last if last and last.completed_at is None else None
    crashing = unfinished and unfinished.cause == Cause.POD_ENDED and unfinished.failures > 1
    ready = find_condition(status.conditions, READY)
    is_ready = ready is not None and ready.status == "True"
    lost_place = (
        unfinished and unfinished.holds_slot and ready and ready.reason == Reason.UNSCHEDULABLE
    )
    if crashing or lost_place or any(c.reason in FINAL_REASONS for c in status.conditions):
        if last and last.holds_slot:
            return Progress.FAILED_IN_SLOT
        return Progress.REJECTED if is_ready and not crashing else Progress.FAILED
    if is_ready and any(c.reason == Reason.TEMPLATE_FAILED for c in status.conditions):
        return Progress.REJECTED
    return Progress.UPDATED if is_ready and not unfinished else Progress.UPDATING


def failure_message(status: RuntimeStatus) -> str:
    """What the profile's status says about this runtime, if it has failed."""
    reasons = (*FINAL_REASONS, Reason.UNSCHEDULABLE, Reason.TEMPLATE_FAILED)
    messages = (c.message for c in status.conditions if c.reason in reasons)
    return next(messages, status.replacement.message if status.replacement else "")


def profile_status(
    profile: RuntimeProfile,
    profiles: ValidatedProfiles,
    counts: Counter[RolloutState],
    *,
    slots_taken: int,
    failure: str | None,
    halted_by: str | None,
    working_template: Json | None,
    inventory: Inventory,
    now: float,
) -> ProfileStatus:
    """`failure` names a failed runtime and its cause; `halted_by` one that the template failed."""
    name = profile.metadata.name
    valid = profiles.valid.get(name)
    if valid is None:
        problem = ConditionReason(Reason.INVALID_PROFILE, profiles.invalid[name])
        wanted = {READY: (False, problem), UP_TO_DATE: (False, problem), STALLED: (True, problem)}
    else:
        # Later lines are a user's log, which is not for all who may read profiles.
        failure, halted_by = (text and text.partition("\n")[0] for text in (failure, halted_by))
        rollout = _rollout(valid, counts, slots_taken, failure)
        if halted_by:
            message = (
                f"pods get the last template that worked, since the new one failed {halted_by}"
            )
            rollout = ConditionReason(ProfileReason.HALTED, message)
        wanted = {
            READY: (True, ConditionReason(ProfileReason.VALID, "the profile is valid")),
            UP_TO_DATE: (rollout.reason == ProfileReason.COMPLETE, rollout),
        }
        if rollout.reason == ProfileReason.HALTED:
            wanted[STALLED] = (True, rollout)
        if valid.spec.storage == "NodeLocal" and (awaited := inventory.awaited(valid, valid.node)):
            message = f"no new user starts: {describe_awaited(awaited)}"
            waiting = ConditionReason(ProfileReason.WAITING_FOR_DATA_NODES, message)
            wanted[DATA_NODES_REPORTED] = (False, waiting)
    generation = profile.metadata.generation
    return ProfileStatus(
        observed_generation=generation,
        conditions=merge_conditions(
            profile.status.conditions, wanted, generation=generation, now=now
        ),
        accepted=valid.layout if valid else profile.status.accepted,
        working_template=Open.model_validate(working_template) if working_template else None,
        closed_nodes=(valid and inventory.closed_to_new_users(valid)) or None,
        runtimes=counts.total(),
        updated=counts[Progress.UPDATED],
        updating=counts[Progress.UPDATING],
        waiting=sum(counts[blocked_by] for blocked_by in BlockedBy),
        failed=sum(counts[kind] for kind in FAILURES),
        stopped=counts[Progress.STOPPED],
    )


def _rollout(
    profile: ValidProfile, counts: Counter[RolloutState], slots_taken: int, failure: str | None
) -> ConditionReason:
    slots = budget(profile.spec.rollout, counts.total() - counts[Progress.STOPPED])
    failed_in_slot = counts[Progress.FAILED_IN_SLOT]
    if failed_in_slot >= slots or (failed_in_slot == slots_taken and _only_failures(counts)):
        return ConditionReason(ProfileReason.HALTED, f"the rollout has stopped at {failure}")
    if counts[BlockedBy.PAUSE]:
        return ConditionReason(ProfileReason.PAUSED, "spec.rollout.paused is true")
    if slots_taken or counts[BlockedBy.SLOT]:
        return ConditionReason(
            ProfileReason.PROGRESSING, f"replacing pods, at most {slots} at a time"
        )
    if counts[BlockedBy.IMAGE]:
        return ConditionReason(ProfileReason.PROGRESSING, "pulling the new image")
    if counts[BlockedBy.HOLD]:
        return ConditionReason(ProfileReason.HELD, "the remaining runtimes are busy")
    if counts[BlockedBy.NODE]:
        return ConditionReason(
            ProfileReason.NODE_BLOCKED, "the remaining nodes are cordoned or not ready"
        )
    return ConditionReason(ProfileReason.COMPLETE, "no runtime waits for this profile")


def _only_failures(counts: Counter[RolloutState]) -> bool:
    """Nothing is left to try, and some of what was tried failed."""
    failed = counts[Progress.FAILED_IN_SLOT] + counts[Progress.REJECTED]
    return failed > 0 and not counts[BlockedBy.SLOT] + counts[BlockedBy.IMAGE]
