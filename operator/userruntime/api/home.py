"""The UserHome kind: where a user's data lives."""

from collections.abc import Iterable
from sys import intern
from typing import Annotated, Literal, NamedTuple

from userruntime.api.meta import Metadata
from userruntime.api.schema import DnsName, Identity, Json, Model, immutable
from userruntime.api.times import parse_time


class HomeSpec(Model):
    user: Annotated[Identity, immutable("user cannot change; create another UserHome")]
    """The user, as in a UserRuntime."""
    node: DnsName
    """The node that holds the user's directories. Copy them before you change it."""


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


def read_home(home: Json) -> Home:
    metadata, spec = home["metadata"], home["spec"]
    return Home(
        name=metadata["name"],
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        user=spec["user"],
        node=intern(spec["node"]),
        created_at=parse_time(metadata["creationTimestamp"]),
        edited=metadata["generation"] > 1,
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
