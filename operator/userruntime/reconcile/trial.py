"""Judges a template that has worked for nobody yet, by what it does to one runtime's pod."""

from dataclasses import dataclass, replace

from userruntime.api.reasons import ConditionReason, Reason, Refusal
from userruntime.api.runtime import HALTING, Blame, RuntimeSpec, TemplateFailure
from userruntime.api.schema import MESSAGE_LIMIT, Json
from userruntime.api.times import parse_duration
from userruntime.mounts.profiles import ValidProfile
from userruntime.pod import admission
from userruntime.pod.desired import DesiredPod, desired_pod, overridden_parts
from userruntime.pod.fallback import fall_back, schedules_alike
from userruntime.pod.fingerprints import template_fingerprint
from userruntime.pod.observed import ObservedPod
from userruntime.pod.placeholders import containers_of
from userruntime.pod.pull import Pull
from userruntime.reconcile.blame import PROOF_SECONDS, Evidence, falls_back, next_blame, retry_at
from userruntime.reconcile.health import pod_health
from userruntime.reconcile.pulling import check_pull
from userruntime.reconcile.replacement import own_exit
from userruntime.reconcile.state import ObservedState, PullState, Trial

# A Secret or a node is often only a moment behind the edit that needs it.
_PATIENCE_SECONDS = 5
_MISSING = ("not found", "non-existent")  # of a Secret, a ConfigMap, one of their keys or a claim
_UNREADY = (Reason.STARTING, Reason.NOT_READY, Reason.SETUP_FAILED)


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """What one runtime has shown about its profile's template."""

    failure: TemplateFailure | None = None
    falls_back: bool = False
    is_on_trial: bool = False
    """Whether its pod has the new template."""
    is_proven: bool = False
    pull: Pull | None = None
    """One that is kept going during a halt, since the registry may come back."""
    requeue_at: tuple[float | None, ...] = ()


def find_trial(profile: ValidProfile, working: Json | None) -> Trial | None:
    if profile.template == working:
        return None
    mount_names = [mount.name for mount in profile.spec.mounts]
    template = working and fall_back(working, profile.template, mount_names)
    fallback = replace(profile, template=template) if template else None
    return Trial(
        fingerprint=template_fingerprint(profile.template),
        profile=profile,
        working=working,
        fallback=None if template == profile.template else fallback,
    )


def judge(state: ObservedState, pod: ObservedPod | None, *, is_stopped: bool) -> Verdict:
    """`pod` is the runtime's own, unless that is being deleted."""
    trial, stored = state.trial, state.runtime.status.template_failure
    if trial is None:
        is_valid = state.runtime.spec.profile_name in state.profiles.valid
        return Verdict(failure=None if is_valid else stored)
    failure = stored if stored and stored.template == trial.fingerprint else None
    if is_stopped:  # with no pod, nothing would notice that a pull works again
        halts = failure and failure.blame in HALTING and failure.reason != Reason.IMAGE_PULL_FAILED
        return Verdict(failure=failure if halts else None)
    if trial.working is None and not (pod and pod.is_ready):
        return Verdict()

    new = _plan(state, trial.profile)
    old = _plan(state, trial.fallback) if trial.fallback else new
    verdict = _await_proof(state, trial, pod) if pod and _is_on(pod, new) else Verdict()
    if isinstance(old, Refusal) or (isinstance(new, DesiredPod) and old.template == new.template):
        return verdict  # going back would not help this runtime
    failure, pull = _weigh(state, trial, pod, old, new, failure)
    return replace(
        verdict,
        failure=failure,
        falls_back=falls_back(failure, is_halted=trial.is_halted),
        is_on_trial=pod is not None and _is_on(pod, new),
        pull=pull,
        requeue_at=(*verdict.requeue_at, retry_at(failure) if failure else None),
    )


def _weigh(
    state: ObservedState,
    trial: Trial,
    pod: ObservedPod | None,
    old: DesiredPod,
    new: DesiredPod | Refusal,
    failure: TemplateFailure | None,
) -> tuple[TemplateFailure | None, Pull | None]:
    def record(why: ConditionReason, blame: Blame, pods: int) -> TemplateFailure:
        words = {"reason": why.reason, "message": why.message[:MESSAGE_LIMIT]}
        return TemplateFailure(
            template=trial.fingerprint, **words, blame=blame, since=state.now, pods=pods
        )

    def after(evidence: Evidence) -> TemplateFailure | None:
        blame = next_blame(failure, evidence, state.now) if failure else None
        if not (failure and blame):
            return failure
        return failure.model_copy(update={"blame": blame, "since": int(state.now)})

    if why := _how_it_fails(state, trial, pod, new):
        blame = next_blame(failure, Evidence.NEW_FAILS, state.now) if failure else Blame.SUSPECTED
        if blame:
            return record(why, blame, failure.pods + 1 if failure else 1), None
    if _how_it_fails(state, trial, pod, old):
        return after(Evidence.OLD_FAILS), None
    if pod is None or not pod.is_ready or _is_on(pod, new):
        return failure, None
    if failure and failure.blame is Blame.SUSPECTED:
        return after(Evidence.OLD_IS_READY), None
    if isinstance(new, Refusal) or state.pulls is None:
        return failure, None

    pulling = check_pull(state, pod, new)
    if pulling and pulling.failure and not failure and _images(old).isdisjoint(pulling.pull.images):
        return record(pulling.failure, Blame.UNPULLED, 0), pulling.pull
    if pulling and pulling.state in (PullState.NOT_BEGUN, PullState.UNDER_WAY):
        return failure, pulling.pull if failure and retry_at(failure) else None
    if failure and failure.blame is Blame.UNPULLED:
        return None, pulling.pull if pulling else None
    return after(Evidence.CAN_RETRY), pulling.pull if pulling and failure else None


def _await_proof(state: ObservedState, trial: Trial, pod: ObservedPod) -> Verdict:
    """For a pod on the new template. A profile's first needs only to get ready."""
    rollout = trial.profile.spec.rollout
    if not (pod.ready and pod.is_ready):
        deadlines = (_PATIENCE_SECONDS, parse_duration(rollout.ready_deadline))
        return Verdict(requeue_at=tuple(_begun_at(pod) + seconds for seconds in deadlines))
    if trial.working is None:
        return Verdict(is_proven=True)
    if _masks_edit(state.runtime.spec, trial.working, trial.profile.template):
        return Verdict()
    proven_at = pod.ready.since + _proof_seconds(trial)
    return Verdict(is_proven=state.now >= proven_at, requeue_at=(proven_at,))


def _how_it_fails(
    state: ObservedState, trial: Trial, pod: ObservedPod | None, desired: DesiredPod | Refusal
) -> ConditionReason | None:
    """Only in ways that a template can cause. None also if the pod is of another template."""
    if isinstance(desired, Refusal):
        return None if pod else desired.condition
    if pod is None:
        return _how_it_is_refused(state, trial, desired)
    if not _is_on(pod, desired) or _has_worked(state, trial, pod):
        return None
    if pod.exit or pod.terminal:
        message = own_exit(pod)
        return ConditionReason(Reason.CRASH_LOOP, message) if message else None
    health, age = pod_health(state, pod), state.now - _begun_at(pod)
    deadline = trial.profile.spec.rollout.ready_deadline
    if pod.stuck and health.reason == pod.stuck.reason:
        return health
    if health.reason in _UNREADY and age >= parse_duration(deadline):
        return ConditionReason(Reason.NOT_READY, f"not ready after {deadline}: {health.message}")
    node = state.nodes.get(pod.pinned_to or "")
    is_unscheduled = health.reason == Reason.UNSCHEDULABLE and not (node and node.cordoned)
    lacks_volume = is_unscheduled or health.reason == Reason.SETUP_FAILED
    lacks_volume = lacks_volume and any(words in health.message for words in _MISSING)
    fits_nowhere = is_unscheduled and not _schedules_as_before(trial)
    return health if (fits_nowhere or lacks_volume) and age >= _PATIENCE_SECONDS else None


def _has_worked(state: ObservedState, trial: Trial, pod: ObservedPod) -> bool:
    """What happens to a pod later says nothing about its template."""
    status = state.runtime.status
    if status.pod_uid != pod.uid or status.first_ready_at is None or pod.ready is None:
        return False
    ready_until = state.now if pod.is_ready else pod.ready.since
    return ready_until >= status.first_ready_at + _proof_seconds(trial)


def _proof_seconds(trial: Trial) -> int:
    return max(trial.profile.spec.rollout.min_ready_seconds, PROOF_SECONDS)


def _begun_at(pod: ObservedPod) -> float:
    """A wait for the scheduler does not count against a pod that then gets a node."""
    return pod.scheduled.since if pod.scheduled and pod.node else pod.created_at


def _how_it_is_refused(
    state: ObservedState, trial: Trial, desired: DesiredPod
) -> ConditionReason | None:
    rejection = state.rejection_of(desired)
    if not (rejection and rejection.is_refusal):
        return None
    if admission.exceeds_quota(rejection.message) and _schedules_as_before(trial):
        return None
    return ConditionReason(Reason.POD_REJECTED, rejection.message)


def _plan(state: ObservedState, profile: ValidProfile) -> DesiredPod | Refusal:
    try:
        return desired_pod(profile, state.runtime, state.settings)
    except Refusal as refusal:
        return refusal


def _is_on(pod: ObservedPod, desired: DesiredPod | Refusal) -> bool:
    return isinstance(desired, DesiredPod) and pod.fingerprints.has_same_template(
        desired.fingerprints
    )


def _masks_edit(spec: RuntimeSpec, working: Json, current: Json) -> bool:
    """Whether the runtime overrides a field that was edited, so that its pod says nothing of it."""
    return overridden_parts(working["spec"], spec) != overridden_parts(current["spec"], spec)


def _schedules_as_before(trial: Trial) -> bool:
    return not trial.fallback or schedules_alike(trial.fallback.template, trial.profile.template)


def _images(desired: DesiredPod) -> set[str | None]:
    return {container.get("image") for container in containers_of(desired.template["spec"])}
