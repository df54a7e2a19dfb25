"""Who a pod's main container runs as."""

from typing import NamedTuple

from userruntime.api.schema import Json
from userruntime.pod.build import add_defaults
from userruntime.pod.desired import copy_json


class RunAs(NamedTuple):
    """What decides whether a container can write to a file."""

    uid: int
    gid: int
    groups: frozenset[int]
    overrides_permissions: bool


def read_identity(spec: Json, container: Json) -> RunAs:
    security = spec.get("securityContext", {}) | container.get("securityContext", {})
    uid, gid = security.get("runAsUser", 0), security.get("runAsGroup", 0)
    groups = {gid, security.get("fsGroup", gid), *security.get("supplementalGroups", ())}
    capabilities = security.get("capabilities", {})
    added, dropped = (
        {"ALL", "DAC_OVERRIDE"} & {name.upper() for name in capabilities.get(key, ())}
        for key in ("add", "drop")
    )
    return RunAs(uid, gid, frozenset(groups), uid == 0 and bool(added or not dropped))


def template_identity(template: Json) -> RunAs:
    """Of the pods that are built from a profile's template."""
    spec = copy_json(template["spec"])
    add_defaults(spec)
    return read_identity(spec, spec["containers"][0])
