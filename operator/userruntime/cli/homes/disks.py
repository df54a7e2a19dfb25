"""The nodes' disks, as `move`, `offboard` and `share sync` work on them."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from userruntime.cli.agents import Agent, RpcCall, open_calls
from userruntime.cli.cluster import Cluster
from userruntime.mounts.inventory import Patterns


class Directory(NamedTuple):
    """A directory on one node."""

    path: str
    user: str | None
    in_container: str
    """Where the node agent's container sees it."""
    is_link: bool
    inode: str
    """With its change time. Equal on two nodes that mount the same filesystem."""


class NodeDisks:
    """A connection to one node agent, which takes the steps in `agent/rpc/relocation.py`."""

    def __init__(self, agent: Agent, call: RpcCall) -> None:
        self.agent = agent
        self.node = agent.node
        self._call = call

    async def step(self, step: str, **arguments: object) -> Any:
        request = {"step": step, **arguments}
        await self._call.send(orjson.dumps(request, default=sorted) + b"\n")
        return await self._call.answer()

    async def find(self, patterns: Patterns, users: Collection[str] | None) -> list[Directory]:
        found = await self.step("find", patterns=patterns, users=users)
        return sorted(Directory(**fields) for fields in found)


@asynccontextmanager
async def open_disks(
    cluster: Cluster, agents: Sequence[Agent], *, lock: Collection[str] = ()
) -> AsyncIterator[dict[str, NodeDisks]]:
    """`lock` names what no other command may relocate on these nodes meanwhile."""
    async with open_calls(cluster, agents, {"task": "relocate", "lock": sorted(lock)}) as calls:
        for call in calls:
            await call.answer()
        yield {a.node: NodeDisks(a, call) for a, call in zip(agents, calls, strict=True)}


def aside_label(why: str) -> str:
    """The name of the directory that one command sets things aside in."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{why}"
