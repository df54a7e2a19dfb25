"""One reconcile as a pure function: from the observed state to actions, a status and a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from userruntime.api.profile import Lifecycle, Rollout
from userruntime.api.reasons import ConditionReason, Reason
from userruntime.api.runtime import RuntimeStatus, TemplateFailure
from userruntime.pod.pull import Pull
from userruntime.reconcile.actions import (
    Action,
    DeletePod,
    LabelPod,
    StartPull,
    WriteStatus,
)
from userruntime.reconcile.disk import disk_warnings
from userruntime.reconcile.fencing import find_lost_pod
from userruntime.reconcile.holds import EvictionGuard, guard_eviction
from userruntime.reconcile.lifecycle import read_activity
from userruntime.reconcile.next_step import live_pod, next_step
from userruntime.reconcile.pacing import BlockedBy
from userruntime.reconcile.places import place_kept_until
from userruntime.reconcile.state import ObservedState, PullState
from userruntime.reconcile.status import available_at, next_status
from userruntime.reconcile.step import Step
from userruntime.reconcile.trial import judge


@dataclass(frozen=True, slots=True, kw_only=True)
class ReconcileResult:
    """What the controller should do about one runtime."""

    actions: tuple[Action, ...]
    status: RuntimeStatus
    """As it will be once the actions have run."""
    blocked_by: BlockedBy | None = None
    proves_template: bool = False
    pull: Pull | None = None
    """The pull that the runtime relies on, whose pod must stay."""
    keeps_place_on: str | None = None
    requeue_at: float | None = None


def decide(state: ObservedState) -> ReconcileResult:
    runtime = state.runtime
    if runtime.metadata.deletion_timestamp is not None:
        return ReconcileResult(actions=(), status=runtime.status)  # garbage collection cleans up

    profile = state.profiles.valid.get(runtime.spec.profile_name)
    rollout = profile.spec.rollout if profile else Rollout()
    activity = read_activity(state, profile.spec.lifecycle if profile else Lifecycle())
    verdict = judge(state, live_pod(state), is_stopped=activity.stopped is not None)
    if verdict.falls_back:
        state = replace(state, falls_back=True, is_on_trial=verdict.is_on_trial)
        step = _on_fallback(state, next_step(state, activity), verdict.failure)
    else:
        step = next_step(state, activity)
    if not step.write_status:
        if verdict.failure in (None, runtime.status.template_failure):
            place = _place(state, runtime.status)
            return ReconcileResult(actions=step.before, status=runtime.status, keeps_place_on=place)
        # Status must first say why the pod goes back. The next reconcile then acts.
        step = Step(ready=step.ready, pod=live_pod(state), outdated=step.outdated)

    guard = guard_eviction(state, step.pod, activity.holds, rollout)
    status = next_status(state, activity, step, guard, verdict.failure, rollout.min_ready_seconds)
    pull = verdict.pull or step.pull
    timers = [*step.requeue_at, *verdict.requeue_at, activity.idle_at, activity.holds.until]
    timers += (guard.until, place_kept_until(state, status))
    if lost := find_lost_pod(state):
        timers.append(lost.killed_at)
    if status.replacement and status.replacement.completed_at is None:
        timers.append(available_at(status.conditions, rollout.min_ready_seconds))
    return ReconcileResult(
        actions=tuple(_actions(state, step, status, guard, pull)),
        status=status,
        blocked_by=step.blocked_by,
        proves_template=verdict.is_proven,
        pull=pull,
        keeps_place_on=_place(state, status),
        requeue_at=min((at for at in timers if at and state.now < at < math.inf), default=None),
    )


def _actions(
    state: ObservedState, step: Step, status: RuntimeStatus, guard: EvictionGuard, pull: Pull | None
) -> Iterator[Action]:
    yield from step.before
    if pull and state.pulls and state.pulls.progress(pull)[0] is PullState.NOT_BEGUN:
        yield StartPull(pull)
    deletes = any(isinstance(action, DeletePod) for action in step.after)
    stays = step.pod if step.pod and not (deletes or step.pod.terminating) else None
    if stays and guard.is_up and not stays.held:
        yield LabelPod(stays, held=True)
    # Write even an unchanged status before a delete: the write fails if our cache is stale.
    if status != state.runtime.status or (deletes and state.pod and not state.pod.terminating):
        yield WriteStatus(status)
    if stays and stays.held and not guard.is_up:  # for the same reason, after the write
        yield LabelPod(stays, held=False)
    yield from step.after
    yield from disk_warnings(state.runtime.status, status)


def _place(state: ObservedState, status: RuntimeStatus) -> str | None:
    last = status.replacement
    return last.node if last and place_kept_until(state, status) else None


def _on_fallback(state: ObservedState, step: Step, failure: TemplateFailure | None) -> Step:
    """Says why the pod is not on the profile's template, unless it has a worse problem."""
    if step.outdated and step.blocked_by is not BlockedBy.HALT:
        return step
    how = f"here ({failure.reason}: {failure.message})" if failure else "for another runtime"
    message = f"the new template of RuntimeProfile {state.runtime.spec.profile_name} failed {how}"
    trial = state.trial
    if (
        trial
        and trial.fallback
        and trial.working
        and trial.fallback.template["spec"] != trial.working["spec"]
    ):
        message = f"new pods lack what the edit took away, such as a renamed Secret; {message}"
    outdated = ConditionReason(Reason.TEMPLATE_FAILED, message)
    return replace(step, outdated=outdated, blocked_by=None if failure else BlockedBy.HALT)
