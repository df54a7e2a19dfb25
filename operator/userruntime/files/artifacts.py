"""Where an artifact goes, and its URL. Pure."""

import re
import uuid
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from userruntime.errors import InvalidArgument
from userruntime.mounts import paths
from userruntime.mounts.planner import PlannedMount, above_users

UPLOADS_MOUNT = "uploads"
_is_prefix = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}").fullmatch
_is_suffix = re.compile(r"(\.[A-Za-z0-9]{1,16}){0,2}").fullmatch


class Artifact(NamedTuple):
    """A saved file."""

    path: str
    """As the user's pod sees it."""
    url: str
    """With no base URL, the path."""


class Place(NamedTuple):
    """A directory for artifacts, and its part of their URLs."""

    mount: PlannedMount
    url_segments: tuple[str, ...]
    """The directory, beneath the root that nginx serves."""

    def artifact(self, name: str, origin: str | None) -> Artifact:
        path = f"{self.mount.host_mount.mount_path}/{name}"
        public = quote(paths.join([*self.url_segments, name]), safe="/@")
        return Artifact(path, path if origin is None else f"{origin}/uploads{public}")


def origin_of(base_url: str | None) -> str | None:
    """The base URL less a trailing /api."""
    if not base_url:
        return None
    parts = urlsplit(base_url.strip())
    is_web = parts.scheme in ("http", "https") and parts.netloc
    if not is_web or parts.query or parts.fragment:
        raise InvalidArgument(f"{base_url!r} is not a base URL such as https://example.org/api")
    path = parts.path.rstrip("/").removesuffix("/api").rstrip("/")
    return f"{parts.scheme}://{parts.netloc}{path}"


def new_name(prefix: str, suffix: str) -> str:
    """Whoever knows the name can fetch the file, so it cannot be guessed."""
    if not _is_prefix(prefix) or not _is_suffix(suffix):
        raise InvalidArgument(f"{prefix!r} and {suffix!r} are not like 'gen' and '.png'")
    return f"{prefix}-{uuid.uuid4()}{suffix}"


def own_place(mounts: Sequence[PlannedMount]) -> Place:
    for mount in mounts:
        host_mount, depth = mount.host_mount, mount.options.user_depth
        if host_mount.name == UPLOADS_MOUNT and depth:
            return Place(mount, paths.split(host_mount.host_path)[depth - 1 :])
    raise InvalidArgument(f"the profile has no mount named {UPLOADS_MOUNT} with {paths.USER} in it")


def flat_place(own: Place) -> Place:
    """The root above any user's place, for artifacts that have no user."""
    return Place(above_users(own.mount), ())
