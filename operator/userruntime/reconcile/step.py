"""What each branch of `decide` returns."""

from dataclasses import dataclass

from userruntime.api.reasons import ConditionReason
from userruntime.api.runtime import Replacement
from userruntime.pod.observed import ObservedPod
from userruntime.pod.pull import Pull
from userruntime.reconcile.actions import Action
from userruntime.reconcile.pacing import BlockedBy


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """The next step for one runtime: what to report, and what to do around the status write."""

    ready: ConditionReason
    pod: ObservedPod | None = None
    """The pod that status describes. None clears status.podUID."""
    outdated: ConditionReason | None = None
    """Why UpToDate is False: a drift that is waiting, or why no pod can be planned."""
    blocked_by: BlockedBy | None = None
    awaits_hold: bool = False
    """Something other than a replacement waits for the holds to end."""
    replacement: Replacement | None = None
    """A new or changed status.replacement."""
    pull: Pull | None = None
    """The images that the next pod needs on the node."""
    access_revoked_at: float | None = None
    write_status: bool = True
    """False if the actions cause a watch event, whose reconcile will have more to report."""
    before: tuple[Action, ...] = ()
    after: tuple[Action, ...] = ()
    requeue_at: tuple[float | None, ...] = ()
