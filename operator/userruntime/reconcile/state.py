"""The input of a decision."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from userruntime.api.home import Home
from userruntime.api.node import Node
from userruntime.api.runtime import UserRuntime
from userruntime.api.settings import Settings
from userruntime.mounts.inventory import Inventory
from userruntime.mounts.profiles import ValidatedProfiles
from userruntime.pod.desired import DesiredPod
from userruntime.pod.fingerprints import Fingerprints
from userruntime.pod.observed import ObservedPod


class DeletedPod(NamedTuple):
    """A pod as it was last seen, and when it left the API."""

    pod: ObservedPod
    at: float


class Rejection(NamedTuple):
    """The API server's rejection of a pod with these fingerprints."""

    fingerprints: Fingerprints
    message: str
    retry_at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ObservedState:
    """Everything that a decision about one runtime may depend on."""

    now: float
    settings: Settings
    profiles: ValidatedProfiles
    runtime: UserRuntime
    pod: ObservedPod | None = None
    """The pod with the runtime's name, whoever owns it."""
    deleted_pod: DeletedPod | None = None
    home: Home | None = None
    inventory: Inventory
    nodes: Mapping[str, Node] = field(default_factory=dict)
    free_slots: int = 1
    """What is left of the profile's rollout budget. Negative if it is overdrawn."""
    rejection: Rejection | None = None

    def rejection_of(self, desired: DesiredPod) -> Rejection | None:
        """The last rejection, unless the desired pod has changed since."""
        rejection = self.rejection
        return rejection if rejection and rejection.fingerprints == desired.fingerprints else None
