"""Hashes of what people asked for. They never cover our defaults, so an upgrade restarts nobody.

Running pods carry these values: a change to any input's encoding replaces every pod.
"""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import orjson

from userruntime.api import names
from userruntime.api.runtime import RuntimeSpec
from userruntime.api.schema import Json
from userruntime.mounts.planner import HostMount, requested_workspaces

_VERSION = "v1"


class Fingerprints(NamedTuple):
    """A pod's three fingerprints. On an observed pod, one whose annotation is missing is None."""

    mounts: str | None
    runtime: str | None
    profile: str | None

    def has_same_template(self, other: Fingerprints) -> bool:
        """Whether the pods differ in the profile's mounts at most."""
        return (self.runtime, self.profile) == (other.runtime, other.profile)


FINGERPRINT_ANNOTATIONS = (
    names.MOUNT_FINGERPRINT,
    names.RUNTIME_FINGERPRINT,
    names.PROFILE_FINGERPRINT,
)


def _fingerprint(value: object) -> str:
    encoded = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    return f"{_VERSION}:{hashlib.sha256(encoded).hexdigest()}"


def mount_fingerprint(host_mounts: Iterable[HostMount]) -> str:
    return _fingerprint([list(mount) for mount in sorted(host_mounts)])


def runtime_fingerprint(spec: RuntimeSpec) -> str:
    resources = spec.resources and {
        kind: {name: str(amount) for name, amount in amounts.items()}
        for kind, amounts in spec.resources.as_json().items()
    }
    aliases = None if spec.host_aliases is None else [a.as_json() for a in spec.host_aliases]
    fields = {
        "user": spec.user,
        "agent": spec.agent,
        "profileName": spec.profile_name,
        "image": spec.image,
        "command": spec.command,
        "args": spec.args,
        "resources": resources,
        "hostAliases": aliases,
        "env": {variable.name: variable.value for variable in spec.env} or None,
        "workspaces": requested_workspaces(spec) or None,
    }
    return _fingerprint({name: value for name, value in fields.items() if value is not None})


def template_fingerprint(template: Json) -> str:
    return _fingerprint(template)
