"""A holder's annotation on a UserRuntime. It has no time in it, so no two clocks need agree."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated

from pydantic import Field, ValidationError

from userruntime.api.names import HOLD_PREFIX
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Observed


class Hold(Observed):
    pod_uid: str = Field(alias="podUID")
    """It counts for no other pod."""
    seconds: Annotated[float, Field(gt=0, le=10**7)]
    """How long it lasts from when the operator sees this renewal."""
    renewal: Annotated[int, Field(ge=0, lt=2**63)]
    """A number that each renewal changes."""
    brief: bool = False
    """For short calls. It does not put off an eviction, which would cost two writes to the pod."""


def read_holds(annotations: Mapping[str, str]) -> Iterator[tuple[str, Hold]]:
    """Each annotation's key, and its hold."""
    for key, value in annotations.items():
        if key.startswith(HOLD_PREFIX):
            with suppress(ValidationError):
                yield key, Hold.model_validate_json(value)


def renewal_id(key: str, hold: Hold) -> str:
    return f"{key.removeprefix(HOLD_PREFIX)}/{hold.renewal}"


def standing_holds(runtime: UserRuntime) -> dict[str, Hold]:
    """Those on the present pod that the operator has not declared lapsed, by annotation key."""
    status = runtime.status
    return {
        key: hold
        for key, hold in read_holds(runtime.metadata.annotations)
        if hold.pod_uid == status.pod_uid
        and renewal_id(key, hold) not in (status.lapsed_holds or ())
    }
