"""What a decision can ask for. Actions run in order, and the first failure ends the reconcile."""

from dataclasses import dataclass

from userruntime.api.runtime import Replacement, RuntimeStatus
from userruntime.pod.desired import DesiredPod
from userruntime.pod.observed import ObservedPod
from userruntime.pod.pull import Pull


@dataclass(frozen=True, slots=True)
class CreatePod:
    """Creates the runtime's pod."""

    desired: DesiredPod


@dataclass(frozen=True, slots=True)
class DryRunPod:
    """Fails unless the API server would take this pod, unaltered, in place of the present one."""

    desired: DesiredPod


@dataclass(frozen=True, slots=True)
class StartPull:
    """Creates the pod that pulls images, unless another runtime just has."""

    pull: Pull


@dataclass(frozen=True, slots=True)
class DeletePod:
    """Deletes the pod with this UID.

    A graceful delete also requires the version that was read. Pod GC may since have marked the pod
    Failed, and the API server would then remove it at once, while its containers still run.
    """

    pod: ObservedPod
    force: bool = False
    grace_seconds: int | None = None
    """In place of the pod's own."""


@dataclass(frozen=True, slots=True)
class AdoptPod:
    """Makes the runtime the owner of an orphaned pod."""

    pod: ObservedPod


@dataclass(frozen=True, slots=True)
class LabelPod:
    """Adds or removes the label of a held pod."""

    pod: ObservedPod
    held: bool


@dataclass(frozen=True, slots=True)
class ConfirmNoPod:
    """Fails if the cache is behind and there is a pod after all."""


@dataclass(frozen=True, slots=True)
class CreateHome:
    """Records the node that a user's first pod was scheduled to."""

    user: str
    node: str


@dataclass(frozen=True, slots=True)
class WriteStatus:
    """Fails if the runtime has changed since it was read, so later actions are never stale."""

    status: RuntimeStatus


@dataclass(frozen=True, slots=True)
class RecordEvent:
    """Posts the replacement's Event. Repeating it posts no second one."""

    replacement: Replacement


@dataclass(frozen=True, slots=True)
class RecordWarning:
    """Posts a Warning Event about the user's disk use."""

    reason: str
    message: str


Action = (
    CreatePod
    | DryRunPod
    | StartPull
    | DeletePod
    | AdoptPod
    | LabelPod
    | ConfirmNoPod
    | CreateHome
    | WriteStatus
    | RecordEvent
    | RecordWarning
)
