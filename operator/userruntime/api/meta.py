"""Metadata and conditions, shared by every kind."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from userruntime.api.schema import Message, Observed, UniqueBy, Word
from userruntime.api.times import Time

READY = "Ready"
UP_TO_DATE = "UpToDate"
RECONCILING = "Reconciling"
STALLED = "Stalled"
WITHIN_QUOTA = "WithinQuota"
DATA_NODES_REPORTED = "DataNodesReported"
ANNOTATIONS_VALID = "AnnotationsValid"

NAME_LIMIT = 63


class Metadata(Observed):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time = 0
    deletion_timestamp: Time | None = None
    annotations: dict[str, str] = Field(default_factory=dict)


class Condition(Observed):
    type: Word
    """The aspect that this condition reports."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: Word
    """The cause, as one word for programs."""
    message: Message = ""
    """The cause, for people."""
    observed_generation: int = 0
    """The generation that this condition describes."""
    last_transition_time: Time
    """When `status` last changed."""


Conditions = Annotated[list[Condition], Field(max_length=8), UniqueBy("type")]


def find_condition(conditions: Iterable[Condition], kind: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == kind), None)
