"""The DataNode kind: what a node agent has found on its node's disks."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from userruntime.api import names
from userruntime.api.meta import Metadata
from userruntime.api.schema import Json, Message, Model, Observed, Word
from userruntime.api.times import Time

Paths = list[Annotated[str, Field(max_length=2049)]]


class DataNodeSpec(Model):
    retired_at: Time | None = None
    """When an admin declared the node gone. Its agent removes this if it returns."""
    retired_disks: list[Word] = Field(default_factory=list)
    """The IDs of lost disks, for which no user waits any longer."""


class KnownDisk(Observed):
    id: Word
    """The disk's ID."""
    node: Word
    """The node that last had it."""


class DiskStatus(Observed):
    root: Annotated[str, Field(max_length=1024)]
    """The data root."""
    id: Word | None = None
    """A random ID, which is stored in the data root. Missing if that file cannot be read."""
    stamp: Word | None = None
    """Tells a disk that two nodes mount from a copy of it, which has the same ID."""
    scanned: Paths = Field(default_factory=list)
    """The profiles' paths that have been searched for users."""
    occupied: Paths = Field(default_factory=list)
    """The paths that had users when they were last searched, of any NodeLocal profile ever."""
    user_paths: Paths = Field(default_factory=list)
    """The same, on Shared storage too. No profile may give such a path another meaning."""
    users: list[Word] = Field(default_factory=list)
    """The users who have a directory here."""
    users_with_copies: list[Word] = Field(default_factory=list)
    """Those of them who were last seen to have one on another node too."""
    problem: Message | None = None
    """Why some of it cannot be searched."""


class DataNodeStatus(Observed):
    observed_generation: int = -1
    """The generation that the node agent last saw."""
    user_count: int = 0
    """How many users have a directory on this node."""
    disks: list[DiskStatus] = Field(default_factory=list)
    """One for each data root."""
    known_disks: list[KnownDisk] = Field(default_factory=list)
    """The disks on any node that are known to hold users. The data roots store this list."""
    filled_shares: Paths = Field(default_factory=list)
    """The shared mounts that hold a file on this node."""


class DataNode(Model):
    """Which users have directories on one node. Its node agent creates it and keeps it current."""

    api_version: Literal["userruntime.dev/v1alpha1"] = "userruntime.dev/v1alpha1"
    kind: Literal["DataNode"] = "DataNode"
    metadata: Metadata
    spec: DataNodeSpec
    """What `kubectl userruntime retire` has set."""
    status: DataNodeStatus = Field(default_factory=DataNodeStatus)
    """The node agent's report."""


class DiskRecord(Observed):
    """The file in each data root, which is what survives when a cluster is rebuilt."""

    id: str
    node: str
    occupied: list[str] = Field(default_factory=list)
    user_paths: list[str] = Field(default_factory=list)
    users_with_copies: list[str] = Field(default_factory=list)
    known_disks: list[KnownDisk] = Field(default_factory=list)


class NodeReport(NamedTuple):
    """A DataNode as the caches keep it."""

    uid: str
    version: int
    generation: int
    spec: DataNodeSpec
    status: DataNodeStatus
    users: frozenset[str]
    has_owner: bool = False

    @property
    def retired(self) -> bool:
        unanswered = self.status.observed_generation < self.generation
        return self.spec.retired_at is not None and unanswered

    @property
    def counts(self) -> bool:
        """False if it is retired, or has no status yet, as when it was restored from a backup."""
        return self.status.observed_generation > 0 and not self.retired

    def holds(self, user: str) -> bool:
        return self.counts and user in self.users


def read_report(body: Json) -> NodeReport:
    node = DataNode.model_validate(body, extra="ignore")
    return NodeReport(
        uid=node.metadata.uid,
        version=int(node.metadata.resource_version),
        generation=node.metadata.generation,
        spec=node.spec,
        status=node.status,
        users=frozenset(user for disk in node.status.disks for user in disk.users),
        has_owner=bool(body["metadata"].get("ownerReferences")),
    )


def new_data_node(name: str) -> Json:
    metadata = {"name": name}
    return {"apiVersion": names.API_VERSION, "kind": "DataNode", "metadata": metadata, "spec": {}}
