"""The UserRuntime kind: one user's pod. It can name no host path, volume or Secret."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictInt

from userruntime.api.meta import Conditions, Metadata
from userruntime.api.schema import (
    Argv,
    DnsName,
    Identity,
    Message,
    Model,
    Observed,
    RelativePath,
    Rule,
    Text,
    UniqueBy,
    Word,
    immutable,
    matches,
)
from userruntime.api.times import Time

_QUANTITY = r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"

Image = Annotated[
    str, Field(max_length=512), matches(r"[!-~]+", "name an image, with no spaces around it")
]
Quantity = (
    Annotated[StrictInt, Field(ge=0)] | Annotated[str, Field(max_length=32, pattern=_QUANTITY)]
)
Quantities = Annotated[dict[str, Quantity], Field(max_length=16)]


class EnvVar(Model):
    name: Annotated[
        str, Field(max_length=253), matches(r"[ -<>-~]+", "use printable ASCII without '='")
    ]
    """The variable's name."""
    value: Text = ""
    """Its value, passed exactly as written."""


class Resources(Model):
    requests: Quantities | None = None
    """What the scheduler reserves."""
    limits: Quantities | None = None
    """What the container may use at most."""


class HostAlias(Model):
    ip: Annotated[str, Field(min_length=2, max_length=45)]
    """The address."""
    hostnames: Annotated[list[DnsName], Field(max_length=32)]
    """The names that resolve to it."""


class RuntimeSpec(Model):
    user: Annotated[Identity, immutable("user cannot change; create another UserRuntime")]
    """The user's directory name, exactly as given. Quote it: YAML reads 010 as the number 8."""
    agent: Identity | None = None
    """For one pod per user and agent. It cannot be changed, added or removed."""
    profile_name: Annotated[DnsName, Field(max_length=63)] = "default"
    """The RuntimeProfile that supplies the mounts and the pod template."""
    suspend: StrictBool = False
    """True removes the pod and keeps the data."""
    image: Image | None = None
    """Replaces the image of the profile's first container."""
    command: Argv | None = None
    """Replaces the command of the profile's first container."""
    args: Argv | None = None
    """Replaces the arguments of the profile's first container."""
    resources: Resources | None = None
    """Replaces the resources of the profile's first container."""
    host_aliases: Annotated[list[HostAlias], Field(max_length=32)] | None = None
    """Replaces the profile's entries for /etc/hosts."""
    env: Annotated[list[EnvVar], Field(max_length=256), UniqueBy("name")] = Field(
        default_factory=list
    )
    """Literal variables, merged by name over those of the profile's first container."""
    workspaces: Annotated[list[RelativePath], Field(max_length=128), UniqueBy()] = Field(
        default_factory=list
    )
    """More directories to mount, relative to the profile's workspace root and allowed by it."""


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    REPLACING = "Replacing"
    IDLE = "Idle"
    SUSPENDED = "Suspended"
    FAILED = "Failed"


class Replacement(Observed):
    cause: Word
    """Why the pod was replaced."""
    message: Message
    """The change, in words."""
    pod_uid: Word = Field(alias="podUID")
    """The pod that was replaced."""
    started_at: Time
    """When the replacement began."""
    completed_at: Time | None = None
    """When the successor counted as available."""
    holds_slot: bool = False
    """Whether this runtime counts against the profile's maxUnavailable."""
    failures: int = 0
    """How many pods in a row ended or vanished soon after their start."""
    not_before: Time | None = None
    """The end of the back-off before the next pod."""
    last_words: Message | None = None
    """The end of the old pod's log, if it ended by itself."""
    node: Word | None = None
    """The node on which the successor takes the old pod's place."""


class PastReplacement(Observed):
    at: Time
    """When it began."""
    cause: Word
    """Why the pod was replaced."""
    message: Message
    """The change, in words."""
    last_words: Message | None = None
    """The end of the old pod's log, if it ended by itself."""


class Exit(Observed):
    container: Word
    """The container that ended."""
    exit_code: int
    """Its exit code."""
    reason: Word = ""
    """The kubelet's word for it, such as OOMKilled."""
    message: Message = ""
    """Its termination message, or the end of its log."""


class DiskUse(Observed):
    used: Word
    """What the user's own directories took up when they were last measured."""
    limit: Word
    """The user's quota."""


class DiskStop(Observed):
    reason: Word
    """QuotaExceeded or DiskFull."""
    message: Message
    """What the node agent saw."""


class Blame(StrEnum):
    UNPULLED = "Unpulled"
    SUSPECTED = "Suspected"
    CONFIRMED = "Confirmed"
    RETRYING = "Retrying"
    DISMISSED = "Dismissed"


HALTING = (Blame.UNPULLED, Blame.CONFIRMED, Blame.RETRYING)


class TemplateFailure(Observed):
    template: Word
    """The template's fingerprint."""
    reason: Word
    """How the pod failed."""
    message: Message
    """The same, in words."""
    blame: Blame | None = None
    """Suspected while the last working template is tried. Confirmed, which halts the rollout, if
    that one works, and Retrying when the new one gets its second chance. Dismissed if both fail.
    Unpulled, which halts it too, while the new image cannot be pulled."""
    since: Time
    """When the blame last changed."""
    pods: int = 0
    """How many pods have failed on the template."""


class RuntimeStatus(Observed):
    observed_generation: int = -1
    """The generation that this status describes."""
    phase: Phase | None = None
    """A summary for display. Programs should read the conditions."""
    conditions: Conditions = Field(default_factory=list)
    """Ready and UpToDate; Reconciling, Stalled, WithinQuota and AnnotationsValid only while they
    apply."""
    pod_uid: Word | None = Field(default=None, alias="podUID")
    """The pod that this status describes."""
    node: Word | None = None
    """The pod's node."""
    pod_ip: Word | None = Field(default=None, alias="podIP")
    """The pod's address."""
    mount_fingerprint: Word | None = None
    """The mount fingerprint of the latest pod that started."""
    first_ready_at: Time | None = None
    """When this pod first became ready."""
    activated_at: Time | None = None
    """When the runtime was created, woken or resumed."""
    access_revoked_at: Time | None = None
    """Since when the pod has had access that its profile no longer grants."""
    held: bool | None = None
    """True while a hold lasts."""
    held_since: Time | None = None
    """Since when something has waited for holds to end. busyDeadline counts from here."""
    drain_held_since: Time | None = None
    """The same for an eviction: since when the pod has been held on a cordoned node."""
    released_at: Time | None = None
    """When the last hold ended."""
    lapsed_holds: list[Word] | None = None
    """The holds that were not renewed in time, each as holder/renewal."""
    last_active: Word | None = None
    """The last-active annotation that the operator has acted on."""
    last_active_seen_at: Time | None = None
    """When it did, by its own clock."""
    busy_until: Word | None = None
    """The busy-until annotation that the operator has acted on."""
    restart_at: Word | None = None
    """The restart-at annotation that the pod was created with."""
    replacement: Replacement | None = None
    """The current or last replacement."""
    history: list[PastReplacement] | None = None
    """The three replacements before that one, newest first."""
    template_failure: TemplateFailure | None = None
    """How a pod failed on a template that has not worked for anybody yet."""
    lost_pod_node: Word | None = None
    """On Shared storage, the node on which a stopped or force-deleted pod may still run."""
    lost_pod_at: Time | None = None
    """When that pod left the API."""
    last_exit: Exit | None = None
    """How a container last ended by itself."""
    disk: DiskUse | None = None
    """Only for a user who has a quota."""
    disk_stop: DiskStop | None = None
    """Why the pod was stopped for what it wrote. A wake clears it."""


class UserRuntime(Model):
    """One user's Pod, with the host directories that a RuntimeProfile grants to that user."""

    api_version: Literal["userruntime.dev/v1alpha1"] = "userruntime.dev/v1alpha1"
    kind: Literal["UserRuntime"] = "UserRuntime"
    metadata: Metadata
    spec: Annotated[
        RuntimeSpec,
        Rule(
            cel="has(self.agent) ? has(oldSelf.agent) && self.agent == oldSelf.agent"
            " : !has(oldSelf.agent)",
            message="agent cannot be changed, added or removed; create another UserRuntime",
        ),
    ]
    """Whose pod this is, and how it differs from the profile's template."""
    status: RuntimeStatus = Field(default_factory=RuntimeStatus)
    """What the operator last saw and did."""
