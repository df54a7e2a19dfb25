"""The few facts about a Node that decisions need."""

from typing import NamedTuple

from userruntime.api.schema import Json
from userruntime.api.times import parse_time


class Node(NamedTuple):
    """A Node as the cache keeps it."""

    uid: str
    version: int
    created_at: float
    ready: bool
    cordoned: bool


def read_node(node: Json) -> Node:
    metadata, conditions = node["metadata"], node.get("status", {}).get("conditions", ())
    return Node(
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        created_at=parse_time(metadata["creationTimestamp"]),
        ready=any(c["type"] == "Ready" and c["status"] == "True" for c in conditions),
        cordoned=node.get("spec", {}).get("unschedulable", False),
    )
