"""The profiles, as the agent caches them."""

from typing import NamedTuple

from userruntime.api.profile import MountLayout, Quota
from userruntime.api.schema import Json


class AgentProfile(NamedTuple):
    """What the agent needs of a RuntimeProfile."""

    uid: str
    version: int
    layout: MountLayout | None
    """The accepted one."""
    node_local: bool
    quota: Quota | None


def read_agent_profile(body: Json) -> AgentProfile:
    metadata, spec, accepted = (
        body["metadata"],
        body["spec"],
        body.get("status", {}).get("accepted"),
    )
    return AgentProfile(
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        layout=MountLayout.model_validate(accepted) if accepted else None,
        node_local=spec["storage"] == "NodeLocal",
        quota=Quota.model_validate(spec["quota"], extra="ignore") if "quota" in spec else None,
    )
