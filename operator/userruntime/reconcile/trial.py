"""Judges a template that has worked for nobody yet, by what it does to one runtime's pod.

A pod that fails on it goes back to the last template that worked. Only if the pod works there is
the new template to blame, so one broken runtime cannot halt everybody's rollout.
"""

from dataclasses import dataclass, replace

from userruntime.api.reasons import ConditionReason, Reason, Refusal
from userruntime.api.runtime import Blame, TemplateFailure, UserRuntime
from userruntime.api.schema import MESSAGE_LIMIT, Json
from userruntime.api.times import parse_duration
from userruntime.mounts.profiles import ValidProfile
from userruntime.pod import admission
from userruntime.pod.desired import DesiredPod, container_overrides, desired_pod
from userruntime.pod.fallback import fall_back, schedules_alike
from userruntime.pod.fingerprints import template_fingerprint
from userruntime.pod.observed import ObservedPod
from userruntime.pod.placeholders import containers_of
from userruntime.pod.pull import Pull
from userruntime.reconcile.health import pod_health
from userruntime.reconcile.pulling import check_pull
from userruntime.reconcile.replacement import own_exit
from userruntime.reconcile.state import ObservedState, Trial

# A pod proves a template by staying ready this long, or for minReadySeconds if that is more.
_PROOF_SECONDS = 10
# The scheduler and the kubelet often get over these by themselves.
_PASSING_TROUBLE = (Reason.UNSCHEDULABLE, Reason.SETUP_FAILED)
_PATIENCE_SECONDS = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """What one runtime has shown about its profile's template."""

    failure: TemplateFailure | None = None
    falls_back: bool = False
    is_proven: bool = False
    pull: Pull | None = None
    """One that failed, and is kept going: the registry may come back."""
    requeue_at: tuple[float, ...] = ()


def find_trial(profile: ValidProfile, working: Json | None) -> Trial | None:
    if profile.template == working:
        return None
    mount_names = [mount.name for mount in profile.spec.mounts]
    template = working and fall_back(working, profile.template, mount_names)
    fallback = replace(profile, template=template) if template else None
    return Trial(
        fingerprint=template_fingerprint(profile.template),
        working=working,
        fallback=None if template == profile.template else fallback,
    )


def judge(state: ObservedState, pod: ObservedPod | None, *, is_stopped: bool) -> Verdict:
    """`pod` is the runtime's own, unless that is being deleted."""
    trial, runtime = state.trial, state.runtime
    stored = runtime.status.template_failure
    profile = state.profiles.valid.get(runtime.spec.profile_name)
    if profile is None:
        return Verdict(failure=stored)
    if trial is None:
        return Verdict()
    failure = stored if stored and stored.template == trial.fingerprint else None
    if is_stopped:  # with no pod, nothing would notice that a pull works again
        lasts = failure and failure.blame is Blame.CONFIRMED and not _is_about_pull(failure)
        return Verdict(failure=failure if lasts else None)
    if trial.working is None:
        return Verdict(is_proven=bool(pod and pod.is_ready and _is_on(pod, _plan(state, profile))))
    new, old = _plan(state, profile), _plan(state, trial.fallback or profile)
    if isinstance(old, Refusal) or (isinstance(new, DesiredPod) and old.template == new.template):
        return _await_proof(state, trial, pod, None) if pod and _is_on(pod, new) else Verdict()
    verdict = _weigh(state, trial, pod, old, new, failure)
    is_blamed = verdict.failure is not None and verdict.failure.blame is not Blame.DISMISSED
    return replace(verdict, falls_back=is_blamed or trial.is_halted)


def _weigh(
    state: ObservedState,
    trial: Trial,
    pod: ObservedPod | None,
    old: DesiredPod,
    new: DesiredPod | Refusal,
    failure: TemplateFailure | None,
) -> Verdict:
    def blame(why: ConditionReason, how_surely: Blame = Blame.SUSPECTED) -> TemplateFailure:
        message = why.message[:MESSAGE_LIMIT]
        return TemplateFailure(
            template=trial.fingerprint, reason=why.reason, message=message, blame=how_surely
        )

    if pod and _is_on(pod, new):
        if not failure and (why := _how_it_fails(state, trial, pod)):
            return Verdict(failure=blame(why))
        return _await_proof(state, trial, pod, failure)
    if failure and pod and _is_on(pod, old):
        failure = _after_going_back(state, trial, pod, failure)
    elif failure and not pod and _how_it_is_refused(state, trial, old):
        failure = failure.model_copy(update={"blame": Blame.DISMISSED})
    if isinstance(new, Refusal):
        return Verdict(failure=failure or (None if pod else blame(new.condition)))
    if pod is None:
        if not failure and (why := _how_it_is_refused(state, trial, new)):
            return Verdict(failure=blame(why))
        return Verdict(failure=failure)

    pulling = check_pull(state, pod, new)
    if pulling and failure and _is_about_pull(failure):
        return Verdict(failure=None if pulling.is_done else failure, pull=pulling.pull)
    if pulling and pulling.failure and not failure and not {*pulling.pull.images} & _images(old):
        return Verdict(failure=blame(pulling.failure, Blame.CONFIRMED), pull=pulling.pull)
    return Verdict(failure=failure)


def _await_proof(
    state: ObservedState, trial: Trial, pod: ObservedPod, failure: TemplateFailure | None
) -> Verdict:
    profile = state.profiles.require(state.runtime.spec.profile_name)
    rollout = profile.spec.rollout
    if pod.ready and pod.is_ready:
        proven_at = pod.ready.since + max(rollout.min_ready_seconds, _PROOF_SECONDS)
        is_proven = state.now >= proven_at and not _masks_edit(state.runtime, trial, profile)
        return Verdict(failure=failure, is_proven=is_proven, requeue_at=(proven_at,))
    deadlines = (_PATIENCE_SECONDS, parse_duration(rollout.ready_deadline))
    timers = tuple(pod.created_at + seconds for seconds in deadlines if seconds < float("inf"))
    return Verdict(failure=failure, requeue_at=timers)


def _after_going_back(
    state: ObservedState, trial: Trial, pod: ObservedPod, failure: TemplateFailure
) -> TemplateFailure:
    status = state.runtime.status
    ready_at = status.first_ready_at if status.pod_uid == pod.uid else None
    is_settled = ready_at is not None and state.now >= ready_at + _PROOF_SECONDS
    if not is_settled and _how_it_fails(state, trial, pod):
        return failure.model_copy(update={"blame": Blame.DISMISSED})
    if pod.is_ready and failure.blame is Blame.SUSPECTED:
        return failure.model_copy(update={"blame": Blame.CONFIRMED})
    return failure


def _how_it_fails(state: ObservedState, trial: Trial, pod: ObservedPod) -> ConditionReason | None:
    """Only in ways that a template can cause."""
    if pod.exit or pod.terminal:
        message = own_exit(pod)
        return ConditionReason(Reason.CRASH_LOOP, message) if message else None
    health, age = pod_health(state, pod), state.now - pod.created_at
    profile = state.profiles.require(state.runtime.spec.profile_name)
    if pod.stuck and health.reason == pod.stuck.reason:
        return health
    if health.reason == Reason.UNSCHEDULABLE and _schedules_as_before(state, trial):
        return None
    if health.reason in _PASSING_TROUBLE:
        return health if age >= _PATIENCE_SECONDS else None
    deadline = profile.spec.rollout.ready_deadline
    if health.reason == Reason.STARTING and pod.started and age >= parse_duration(deadline):
        return ConditionReason(Reason.NOT_READY, f"the pod did not get ready in {deadline}")
    return None


def _how_it_is_refused(
    state: ObservedState, trial: Trial, desired: DesiredPod
) -> ConditionReason | None:
    rejection = state.rejection_of(desired)
    if not (rejection and rejection.is_refusal):
        return None
    if admission.exceeds_quota(rejection.message) and _schedules_as_before(state, trial):
        return None
    return ConditionReason(Reason.POD_REJECTED, rejection.message)


def _plan(state: ObservedState, profile: ValidProfile) -> DesiredPod | Refusal:
    try:
        return desired_pod(profile, state.runtime, state.settings)
    except Refusal as refusal:
        return refusal


def _is_on(pod: ObservedPod, desired: DesiredPod | Refusal) -> bool:
    if isinstance(desired, Refusal):
        return False
    has, wants = pod.fingerprints, desired.fingerprints
    return (has.runtime, has.profile) == (wants.runtime, wants.profile)


def _masks_edit(runtime: UserRuntime, trial: Trial, profile: ValidProfile) -> bool:
    """Whether the runtime overrides a field that was edited, so that its pod says nothing of it."""
    templates = (trial.working or profile.template, profile.template)
    old, new = (template["spec"]["containers"][0] for template in templates)
    return any(old.get(name) != new.get(name) for name in container_overrides(runtime.spec))


def _schedules_as_before(state: ObservedState, trial: Trial) -> bool:
    profile = state.profiles.require(state.runtime.spec.profile_name)
    return not trial.fallback or schedules_alike(trial.fallback.template, profile.template)


def _is_about_pull(failure: TemplateFailure) -> bool:
    return failure.reason == Reason.IMAGE_PULL_FAILED


def _images(desired: DesiredPod) -> set[str | None]:
    return {container.get("image") for container in containers_of(desired.template["spec"])}
