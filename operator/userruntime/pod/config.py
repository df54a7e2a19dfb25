"""The annotation in which the operator records how it built a pod."""

from pydantic import Field, ValidationError

from userruntime.api import names
from userruntime.api.schema import Json, Observed
from userruntime.mounts.planner import DirectoryOptions


class PodConfig(Observed):
    """What the node agent, and later reconciles, cannot read from the pod's spec."""

    user: str
    agent: str | None = None
    containers: list[str] = Field(min_length=1)
    """The template's, the main one first. Admission may add others, anywhere in the list."""
    mounts: dict[str, DirectoryOptions]
    """The planned mounts, by volume name."""
    node: str | None = None
    """The node that the pod is pinned to."""
    avoided_nodes: tuple[str, ...] | None = None
    node_local: bool = True
    recreated: bool = Field(default=False, alias="afresh")
    """It replaces a pod that was cleared late. If it seems late too, a clock is probably wrong."""
    expects_data: bool = False
    """The user has run before, so finding none of their directories is a fault."""


def read_config(pod: Json) -> PodConfig | None:
    try:
        return PodConfig.model_validate_json(pod["metadata"]["annotations"][names.POD_CONFIG])
    except KeyError, ValidationError:
        return None
