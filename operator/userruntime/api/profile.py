"""The RuntimeProfile kind: the only place where host paths are chosen."""

import re
from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictInt

from userruntime.api.meta import Conditions, Metadata
from userruntime.api.names import VOLUME_PREFIX
from userruntime.api.schema import (
    AbsolutePath,
    DnsLabel,
    DnsName,
    Identity,
    Model,
    Observed,
    Open,
    RelativePath,
    Rule,
    UniqueBy,
    Word,
    immutable,
    lacks,
    matches,
)
from userruntime.api.sizes import Size
from userruntime.api.template import PodTemplate
from userruntime.api.times import Deadline, Duration

_PERCENTAGE = r"(100|[1-9][0-9]?)%"

Mode = Annotated[
    str, Field(max_length=4), matches(r"[01]?[0-7]{3}", 'use an octal mode such as "0755"')
]
MountPattern = Annotated[
    AbsolutePath,
    matches(
        r"(/([^/{}*]*|\{user\}|\{agent\}))+",
        "a placeholder is {user} or {agent} and fills a whole segment; '*' is not allowed",
    ),
]
WorkspacePattern = Annotated[
    RelativePath,
    matches(
        r"[^/{}*]*(\*|\{user\})?(/[^/{}*]*(\*|\{user\})?)*",
        "each segment is a literal, prefix* or prefix{user}",
    ),
]
MaxUnavailable = Annotated[
    StrictInt | Annotated[str, Field(max_length=4)],
    Rule(
        cel=f"type(self) == int ? self >= 1 : self.matches(r'^{_PERCENTAGE}$')",
        message="use a count of 1 or more, or a percentage from 1% to 100%; to stop, set paused",
        holds=lambda v: v >= 1 if isinstance(v, int) else re.fullmatch(_PERCENTAGE, v),
    ),
]
ReservedNames = Annotated[list[Identity], Field(max_length=256), UniqueBy()]


class Mount(Model):
    name: Annotated[DnsLabel, lacks(f"^{VOLUME_PREFIX}", f"drop the prefix {VOLUME_PREFIX}")]
    """The volume's name. A sidecar can mount it by this name."""
    host_path: MountPattern
    """The directory on the node. {user} and {agent} each stand for a whole segment."""
    mount_path: MountPattern | None = None
    """Where the container sees it. The default is hostPath."""
    read_only: StrictBool = False
    """Writes from the pod fail with EROFS."""
    shared_writable: StrictBool = False
    """Confirms that several users may write to this directory."""
    create: StrictBool = True
    """False makes a missing directory an error."""
    mode: Mode = "0755"
    """The mode of a newly created directory."""


class WorkspaceRule(Model):
    path: WorkspacePattern
    """A pattern whose segments are literals, prefix* or prefix{user}."""
    shared_writable: StrictBool = False
    """Confirms that several users may write to the directories that match."""


OwnOrShared = Rule(
    cel="self.readOnly || self.sharedWritable || self.hostPath.contains('{user}')",
    message="every user could write here: put {user} in hostPath, or set readOnly or"
    " sharedWritable",
    holds=lambda mount: mount.read_only or mount.shared_writable or "{user}" in mount.host_path,
)
OwnOrSharedWorkspace = Rule(
    cel="self.sharedWritable || self.path.contains('{user}')",
    message="every user could write here: put {user} in path, or set sharedWritable",
    holds=lambda rule: rule.shared_writable or "{user}" in rule.path,
)


class Workspaces(Model):
    root: Annotated[AbsolutePath, lacks(r"[{}*]", "put placeholders in allow, not in root")]
    """The directory that workspaces are relative to."""
    allow: Annotated[
        list[Annotated[WorkspaceRule, OwnOrSharedWorkspace]],
        Field(max_length=64),
        UniqueBy("path"),
    ]
    """A workspace must match one of these patterns in full."""


class Lifecycle(Model):
    start_on_first_use: bool = False
    """A new runtime is idle until somebody wakes it."""
    idle_timeout: Duration | None = None
    """Stops a pod this long after its last activity. Off unless set."""
    max_lifetime: Duration | None = None
    """Replaces a pod at this age. Off unless set."""


class Rollout(Model):
    max_unavailable: MaxUnavailable = "10%"
    """How many runtimes a rollout may have down: a count, or a share of those not stopped."""
    min_ready_seconds: Annotated[StrictInt, Field(ge=0, le=86400)] = 10
    """How long a new pod must stay ready before the next replacement takes its slot."""
    busy_deadline: Deadline = "1h"
    """How long a hold may put a replacement or a drain off, or Never for no limit."""
    ready_deadline: Deadline = "5m"
    """How long a pod may run on a new template, and not get ready, before that counts as failed."""
    paused: StrictBool = False
    """Stops paced replacements, except those that take access away."""


class QuotaOverride(Model):
    user: Identity
    """The user, as in a UserRuntime."""
    disk: Size
    """Their limit, in place of the profile's."""


class Quota(Model):
    disk: Size | None = None
    """What all of one user's own directories may take up together."""
    overrides: Annotated[list[QuotaOverride], Field(max_length=1024), UniqueBy("user")] = Field(
        default_factory=list
    )
    """Limits for single users."""

    def limit_for(self, user: str) -> str | None:
        return next((own.disk for own in self.overrides if own.user == user), self.disk)


class ProfileSpec(Model):
    namespaces: Annotated[list[DnsLabel], Field(max_length=64), UniqueBy()] = ["userruntime"]
    """The namespaces whose UserRuntimes may use this profile."""
    storage: Annotated[
        Literal["NodeLocal", "Shared"], immutable("storage cannot change; create another profile")
    ] = "NodeLocal"
    """NodeLocal keeps each user on one node. Shared says that all nodes mount one filesystem."""
    node: DnsName | None = None
    """The node that every user of this profile lives on."""
    reserved_names: ReservedNames = Field(default_factory=list)
    """Names that no user or agent may have, and that no '*' matches."""
    mounts: Annotated[
        list[Annotated[Mount, OwnOrShared]], Field(max_length=64), UniqueBy("name")
    ] = Field(default_factory=list)
    """The host directories of every pod."""
    workspaces: Workspaces | None = None
    """The directories that a UserRuntime may ask for in addition."""
    template: PodTemplate
    """The pod. {user} and {agent} are replaced in env, command, args, workingDir, and in the
    names of Secrets and ConfigMaps."""
    quota: Quota | None = None
    """A limit on each user's disk use. There is none unless it is set."""
    lifecycle: Lifecycle = Field(default_factory=Lifecycle)
    """When pods are stopped or renewed."""
    rollout: Rollout = Field(default_factory=Rollout)
    """How an edit to this profile reaches running pods."""


def _shares_writes(spec: ProfileSpec) -> bool:
    rules = spec.workspaces.allow if spec.workspaces else []
    return any(
        not mount.read_only and "{user}" not in mount.host_path for mount in spec.mounts
    ) or (any("{user}" not in rule.path for rule in rules))


SharedWritesNeedOneDisk = Rule(
    cel="self.storage == 'Shared' || has(self.node) || ("
    "(!has(self.mounts) || self.mounts.all(m, m.readOnly || m.hostPath.contains('{user}'))) && "
    "(!has(self.workspaces) || self.workspaces.allow.all(w, w.path.contains('{user}'))))",
    message="a sharedWritable directory would become one per node: set node, or storage: Shared",
    holds=lambda spec: spec.storage == "Shared" or spec.node or not _shares_writes(spec),
)


class AcceptedPath(Observed):
    path: Annotated[str, Field(max_length=2049)]
    """A mount's host path or a workspace pattern."""
    writable: bool
    """Whether pods may write to it."""


class MountLayout(Observed):
    paths: Annotated[list[AcceptedPath], Field(max_length=128)] = Field(default_factory=list)
    """The paths that this profile mounts."""
    reserved_names: ReservedNames = Field(default_factory=list)
    """The names that it keeps from users."""
    object_names: list[Annotated[str, Field(max_length=1024)]] | None = None
    """Its Secrets and ConfigMaps whose names have a placeholder, as namespace/kind/name."""


class ProfileStatus(Observed):
    observed_generation: int = -1
    """The generation that this status describes."""
    conditions: Conditions = Field(default_factory=list)
    """Ready (is the profile valid) and UpToDate (is the rollout done); Stalled and
    DataNodesReported only while they apply."""
    accepted: MountLayout | None = None
    """The last valid layout. Another profile that conflicts with it is refused."""
    working_template: Open | None = None
    """The last template that worked. Pods go back to it if a newer one fails."""
    closed_nodes: list[Word] | None = None
    """The data nodes that should get no new user: cordoned, tainted, or with an empty share."""
    runtimes: int = 0
    """UserRuntimes that name this profile."""
    updated: int = 0
    """Runtimes that are available on the current plan."""
    updating: int = 0
    """Runtimes whose pod is starting or being replaced."""
    waiting: int = 0
    """Runtimes whose replacement waits for a slot, a hold, a node or the end of a pause."""
    failed: int = 0
    """Runtimes that cannot run on the current plan."""
    stopped: int = 0
    """Idle and suspended runtimes."""


class RuntimeProfile(Model):
    """The host directories and the pod template that an admin grants to each user."""

    api_version: Literal["userruntime.dev/v1alpha1"] = "userruntime.dev/v1alpha1"
    kind: Literal["RuntimeProfile"] = "RuntimeProfile"
    metadata: Metadata
    spec: Annotated[ProfileSpec, SharedWritesNeedOneDisk]
    """The mounts, the pod template and the pace of change."""
    status: ProfileStatus = Field(default_factory=ProfileStatus)
    """Whether the profile is valid, and how far its rollout has come."""
