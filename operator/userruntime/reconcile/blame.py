"""Whether a new template is to blame for a pod's failure, as a state machine.

A pod that fails on it goes back to the last template that worked. Only if the pod works there is
the new one to blame, so one broken runtime cannot halt everybody's rollout. Chance can mislead
either way, so each verdict is tested once more, a minute later.
"""

from enum import Enum, auto

from userruntime.api.runtime import Blame, TemplateFailure

# A pod works if it stays ready this long.
PROOF_SECONDS = 10
RETRY_SECONDS = 60
_MOST_PODS = 2


class Evidence(Enum):
    NEW_FAILS = auto()
    OLD_FAILS = auto()
    OLD_IS_READY = auto()
    CAN_RETRY = auto()
    """A running pod could be replaced, and its node has the new images."""


def retry_at(failure: TemplateFailure) -> float | None:
    return failure.since + RETRY_SECONDS if failure.pods < _MOST_PODS else None


def next_blame(failure: TemplateFailure, evidence: Evidence, now: float) -> Blame | None:
    """None if the evidence changes nothing."""
    is_due = (at := retry_at(failure)) is not None and now >= at
    match failure.blame, evidence:
        case Blame.SUSPECTED, Evidence.OLD_IS_READY:
            return Blame.CONFIRMED
        case Blame.SUSPECTED, Evidence.OLD_FAILS:
            return Blame.DISMISSED
        case Blame.CONFIRMED, Evidence.OLD_FAILS if (
            failure.pods == 1 and now < failure.since + PROOF_SECONDS
        ):
            return Blame.DISMISSED
        case Blame.CONFIRMED, Evidence.CAN_RETRY if is_due:
            return Blame.RETRYING
        case Blame.RETRYING, Evidence.NEW_FAILS:
            return Blame.CONFIRMED
        case Blame.DISMISSED, Evidence.NEW_FAILS if is_due:
            return Blame.SUSPECTED
    return None


def falls_back(failure: TemplateFailure | None, *, is_halted: bool) -> bool:
    """Whether the runtime's next pod gets the last template that worked."""
    if failure is None or failure.blame is Blame.DISMISSED:
        return is_halted
    return failure.blame is not Blame.RETRYING
