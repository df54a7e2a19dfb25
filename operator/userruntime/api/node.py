"""The few facts about a Node that decisions need."""

from typing import NamedTuple

from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.api.times import parse_time

_TRANSIENT_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


class Node(NamedTuple):
    """A Node as the cache keeps it."""

    uid: str
    version: int
    created_at: float
    ready: bool
    cordoned: bool
    repels_pods: bool
    """Cordoned or tainted, so that an ordinary pod is not scheduled there."""
    is_data_node: bool
    """Whether the node agent should run there."""
    ready_since: float = 0
    out_of_service: bool = False
    """An admin has tainted it to say that it is off."""


def read_node(node: Json, settings: Settings) -> Node:
    metadata, conditions = node["metadata"], node.get("status", {}).get("conditions", ())
    ready = next((c for c in conditions if c["type"] == "Ready" and c["status"] == "True"), None)
    since = ready and ready.get("lastTransitionTime")
    return Node(
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        created_at=parse_time(metadata["creationTimestamp"]),
        ready=ready is not None,
        ready_since=parse_time(since) if since else 0,
        out_of_service=any(taint["key"] == _OUT_OF_SERVICE for taint in _hard_taints(node)),
        cordoned=node.get("spec", {}).get("unschedulable", False),
        repels_pods=bool(_hard_taints(node)),
        is_data_node=_is_data_node(node, settings),
    )


def _is_data_node(node: Json, settings: Settings) -> bool:
    labels = {"kubernetes.io/os": "linux"} | node["metadata"].get("labels", {})
    wanted = {"kubernetes.io/os": "linux"} | settings.data_node_selector
    return wanted.items() <= labels.items() and all(
        any(_tolerates(toleration, taint) for toleration in settings.agent_tolerations)
        for taint in _hard_taints(node)
        # Kubernetes' own taints, such as not-ready, come and go.
        if not taint["key"].startswith(_TRANSIENT_TAINTS)
    )


def _hard_taints(node: Json) -> list[Json]:
    taints = node.get("spec", {}).get("taints", ())
    return [taint for taint in taints if taint["effect"] != "PreferNoSchedule"]


def _tolerates(toleration: Json, taint: Json) -> bool:
    any_value = toleration.get("operator") == "Exists"
    return (
        toleration.get("key", "") in ("", taint["key"])
        and toleration.get("effect", "") in ("", taint["effect"])
        and (any_value or toleration.get("value", "") == taint.get("value", ""))
    )
