"""Cached custom resources. A runtime stays compressed JSON until it is needed, to save memory."""

import zlib
from sys import intern
from typing import NamedTuple

import orjson

from userruntime.api import names
from userruntime.api.holds import read_holds, renewal_id
from userruntime.api.meta import READY
from userruntime.api.runtime import HALTING, Phase, UserRuntime
from userruntime.api.schema import Json

_METADATA = (
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
)
# Each annotation that clients set, and the status field that echoes it.
_ECHOES = {
    names.LAST_ACTIVE: "lastActive",
    names.BUSY_UNTIL: "busyUntil",
    names.RESTART_AT: "restartAt",
}


class RuntimeRecord(NamedTuple):
    """A cached UserRuntime, with the fields that the store needs without parsing it."""

    uid: str
    version: int
    user: str
    profile_name: str
    intent: int
    """A hash of all that people and clients write, so that our own writes can be told apart."""
    unobserved: bool
    """Whether status does not reflect that intent yet."""
    is_new: bool
    """Whether it has never had a status."""
    holds_slot: bool
    halts: tuple[str, str] | None
    """The fingerprint of a template that is to blame for a failure, and that failure."""
    holders: int
    """A hash of the holds, less their renewals."""
    renewals: tuple[str, ...]
    """The present renewal of each hold."""
    phase: str
    reason: str
    quota: str | None
    packed: bytes

    @property
    def stopped(self) -> bool:
        return self.phase in (Phase.IDLE, Phase.SUSPENDED)

    def parse(self) -> UserRuntime:
        return UserRuntime.model_validate_json(zlib.decompress(self.packed))


class ProfileRecord(NamedTuple):
    """A cached RuntimeProfile."""

    uid: str
    version: int
    body: Json

    @property
    def validation_input(self) -> object:
        annotations, accepted = (
            self.body["metadata"]["annotations"],
            self.body["status"].get("accepted"),
        )
        return self.uid, self.body["spec"], annotations, accepted


def _slim(body: Json, annotations: Json) -> Json:
    metadata = {key: body["metadata"][key] for key in _METADATA if key in body["metadata"]}
    return {
        "metadata": {**metadata, "annotations": annotations},
        "spec": body["spec"],
        "status": body.get("status", {}),
    }


def read_runtime_record(body: Json) -> RuntimeRecord:
    metadata, spec, status = body["metadata"], body["spec"], body.get("status", {})
    annotations = metadata.get("annotations", {})
    signals = {key: annotations[key] for key in _ECHOES if key in annotations}
    holds = dict(read_holds(annotations))
    others = {key: annotations[key] for key in (*holds, names.RESTART_NOW) if key in annotations}
    ready = (c["reason"] for c in status.get("conditions", ()) if c["type"] == READY)
    return RuntimeRecord(
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        user=spec["user"],
        profile_name=intern(spec["profileName"]),
        intent=hash((metadata["uid"], metadata["generation"], *signals.items())),
        unobserved=status.get("observedGeneration") != metadata["generation"]
        or any(status.get(_ECHOES[key]) != value for key, value in signals.items()),
        is_new="phase" not in status,
        holds_slot=status.get("replacement", {}).get("holdsSlot", False),
        halts=_confirmed_failure(status.get("templateFailure", {})),
        holders=hash(tuple((key, hold.brief) for key, hold in holds.items())) if holds else 0,
        renewals=tuple(renewal_id(key, hold) for key, hold in holds.items()),
        phase=intern(status.get("phase", Phase.PENDING.value)),
        reason=intern(next(ready, "")),
        quota=status.get("disk", {}).get("limit"),
        packed=zlib.compress(orjson.dumps(_slim(body, signals | others)), level=1),
    )


def _confirmed_failure(failure: Json) -> tuple[str, str] | None:
    if failure.get("blame") not in HALTING:
        return None
    return intern(failure["template"]), intern(f"{failure['reason']}: {failure['message']}")


def read_profile_record(body: Json) -> ProfileRecord:
    metadata = body["metadata"]
    annotations = metadata.get("annotations", {})
    moves = {key: annotations[key] for key in names.MOVE_ANNOTATIONS if key in annotations}
    return ProfileRecord(metadata["uid"], int(metadata["resourceVersion"]), _slim(body, moves))
