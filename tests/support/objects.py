"""Profiles and runtimes for the tests that need no server."""

from dataclasses import replace

from tests.support.world import API_VERSION, template
from userruntime.api.profile import RuntimeProfile
from userruntime.api.reasons import Refusal
from userruntime.api.runtime import UserRuntime
from userruntime.api.settings import Settings
from userruntime.mounts.profiles import validate_profiles
from userruntime.pod.build import build_pod
from userruntime.pod.desired import Placement, desired_pod

DATA = "/opt/mao-data"
SETTINGS = Settings(read_only_roots=["/opt/mao/dist"])
UPLOADS = {"name": "uploads", "hostPath": f"{DATA}/uploads/{{user}}"}
SHARE = {"name": "share", "hostPath": f"{DATA}/share", "readOnly": True}
NOTES = {"name": "notes", "hostPath": f"{DATA}/notes/{{user}}"}


def profile_body(name="default", created="2030-01-01T00:00:00Z", status=None, **spec):
    return {
        "apiVersion": API_VERSION,
        "kind": "RuntimeProfile",
        "metadata": {"name": name, "creationTimestamp": created},
        "spec": {"mounts": [UPLOADS, SHARE], "template": template(), **spec},
        "status": status or {},
    }


def validated(*bodies):
    """Each profile by name, or the refusal that its runtimes get."""
    profiles = validate_profiles(map(RuntimeProfile.model_validate, bodies), SETTINGS)

    def require(name):
        try:
            return profiles.require(name)
        except Refusal as refusal:
            return refusal

    return {name: require(name) for name in (*profiles.valid, *profiles.invalid)}


def validated_profile(**spec):
    return validated(profile_body(**spec))["default"]


def runtime(user="7", **spec):
    metadata = {"name": "user-7", "namespace": "userruntime", "uid": "runtime-uid"}
    return UserRuntime.model_validate({"metadata": metadata, "spec": {"user": user, **spec}})


def desired(profile=None, **spec):
    valid = validated_profile(**(profile or {}))
    assert not isinstance(valid, Exception), valid
    return desired_pod(valid, runtime(**spec), SETTINGS)


def pod(profile=None, node=None, **spec):
    placed = replace(desired(profile, **spec), placement=Placement(node=node))
    return build_pod(placed, token="token")
