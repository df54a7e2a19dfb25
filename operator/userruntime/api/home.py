"""The UserHome kind: where a user's data lives."""

from collections.abc import Iterable, Mapping
from sys import intern
from typing import Annotated, Literal, NamedTuple

from userruntime.api import names
from userruntime.api.meta import Metadata
from userruntime.api.schema import DnsName, Identity, Json, Model, immutable
from userruntime.api.times import parse_time


class HomeSpec(Model):
    user: Annotated[Identity, immutable("user cannot change; create another UserHome")]
    """The user, as in a UserRuntime."""
    node: DnsName
    """The node that holds the user's directories. `kubectl userruntime move` changes it."""


class UserHome(Model):
    """The node that holds one user's data. It outlives the user's runtimes."""

    api_version: Literal["userruntime.dev/v1alpha1"] = "userruntime.dev/v1alpha1"
    kind: Literal["UserHome"] = "UserHome"
    metadata: Metadata
    spec: HomeSpec
    """Whose data, and on which node."""


class Home(NamedTuple):
    """A UserHome as the caches keep it."""

    name: str
    uid: str
    version: int
    user: str
    node: str
    created_at: float
    edited: bool
    moving_to: str | None = None
    """Set while `move` keeps the user's pods stopped."""


def current_node(declared: str, annotations: Mapping[str, str]) -> str:
    """After a move, a GitOps tool may set `spec.node` back. The data has still moved."""
    left = annotations.get(names.MOVED_FROM, "").split(",")
    return annotations.get(names.MOVED_TO, declared) if declared in left else declared


def new_home(user: str, node: str) -> Json:
    """Everybody uses the same name, so of two who race to place a new user only one succeeds."""
    return {
        "apiVersion": names.API_VERSION,
        "kind": "UserHome",
        "metadata": {"name": names.home_name(user)},
        "spec": {"user": user, "node": node},
    }


def read_home(home: Json) -> Home:
    metadata, spec = home["metadata"], home["spec"]
    annotations = metadata.get("annotations", {})
    return Home(
        name=metadata["name"],
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        user=spec["user"],
        node=intern(current_node(spec["node"], annotations)),
        created_at=parse_time(metadata["creationTimestamp"]),
        edited=metadata["generation"] > 1,
        moving_to=annotations.get(names.MOVING_TO),
    )


class HomeIndex:
    """UserHomes by user. An admin may create one under any name, so a user can have several."""

    def __init__(self, homes: Iterable[Home] = ()) -> None:
        self._by_user: dict[str, tuple[Home, ...]] = {}
        for home in homes:
            self.update(None, home)

    def get(self, user: str) -> Home | None:
        """The one that counts: the oldest."""
        homes = self._by_user.get(user, ())
        return min(homes, key=lambda home: (home.created_at, home.name), default=None)

    def update(self, old: Home | None, new: Home | None) -> None:
        if old and (rest := tuple(home for home in self._by_user.pop(old.user) if home != old)):
            self._by_user[old.user] = rest
        if new:
            self._by_user[new.user] = (*self._by_user.get(new.user, ()), new)
