"""The input of a decision."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from userruntime.api.home import Home
from userruntime.api.node import Node
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.mounts.inventory import Inventory
from userruntime.mounts.profiles import ValidatedProfiles, ValidProfile
from userruntime.pod.desired import DesiredPod
from userruntime.pod.fingerprints import Fingerprints
from userruntime.pod.observed import ObservedPod
from userruntime.pod.pull import Pull


class DeletedPod(NamedTuple):
    """A pod as it was last seen, and when it left the API."""

    pod: ObservedPod
    at: float


class Rejection(NamedTuple):
    """The API server's rejection of a pod with these fingerprints."""

    fingerprints: Fingerprints
    message: str
    retry_at: float
    is_refusal: bool = True
    """False for a server error that would not end."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """A profile's template that has not worked for anybody yet."""

    fingerprint: str
    profile: ValidProfile
    working: Json | None
    """The last one that did."""
    fallback: ValidProfile | None
    """The profile with the template to go back to, unless that would change nothing."""
    is_halted: bool = False


class PullState(Enum):
    NOT_BEGUN = auto()
    UNDER_WAY = auto()
    """It may be failing, but the kubelet keeps trying."""
    OVER = auto()
    """The node has the images, or no pod can be run to pull them."""


class Pulls(Protocol):
    def progress(self, pull: Pull) -> tuple[PullState, ObservedPod | None]:
        """With the pod that is at it."""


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
    setup_failure: str | None = None
    """The kubelet's last complaint about the pod's sandbox or volumes."""
    trial: Trial | None = None
    falls_back: bool = False
    """Whether new pods get the trial's fallback. `decide` sets it."""
    is_on_trial: bool = False
    """Whether the pod has the template that is on trial. `decide` sets it."""
    pulls: Pulls | None = None
    """None in a forecast, which neither waits for a pull nor tries a failed template again."""
    kept_places: Collection[str] = ()
    """The nodes on which a runtime is between two pods."""
    contested_nodes: Collection[str | None] = ()
    """Those on which one of our pods waits for room. None stands for any node."""
    leading_since: float = 0
    renewals_seen_at: Mapping[str, float] = field(default_factory=dict)
    """When the operator first saw the present renewal of each hold."""

    def rejection_of(self, desired: DesiredPod) -> Rejection | None:
        """The last rejection, unless the desired pod has changed since."""
        rejection = self.rejection
        return rejection if rejection and rejection.fingerprints == desired.fingerprints else None
