"""`usage`: what each user and shared mount takes up, and what is left, node by node."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from userruntime.api.profile import RuntimeProfile
from userruntime.api.schema import Json
from userruntime.api.sizes import parse_size
from userruntime.api.stored import read_stored
from userruntime.cli import output
from userruntime.cli.agents import Agent, ask_all, find_agents, survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.errors import ClientError
from userruntime.kube.api import REQUEST_ERRORS
from userruntime.kube.resources import PROFILES, RUNTIMES
from userruntime.mounts import paths

_FAILURES = (Problem, ClientError, *REQUEST_ERRORS)


class DiskUse(NamedTuple):
    """Bytes by node and user, for the nodes that answered, and why others did not."""

    nodes: dict[str, dict[str, int]]
    problems: list[str]

    def of(self, user: str, node: str | None) -> int | None:
        """With no node, the storage is shared or the user has no data yet: any node can tell."""
        asked = [sizes for name, sizes in self.nodes.items() if node in (None, name)]
        return max((sizes.get(user, 0) for sizes in asked), default=None)


async def disk_use(
    cluster: Cluster, nodes: Collection[str | None], seconds: float | None, user: str | None = None
) -> DiskUse:
    """What the agents can measure in time, of every user or of one. None is any node."""
    use, pending = DiskUse({}, []), set()

    async def measure(request: Json, agent: Agent) -> None:
        pending.add(agent.node)
        try:
            found = (await ask_all(cluster, [agent], request))[agent.node]
            use.nodes[agent.node] = (
                {user: sum(found["shared"].values())} if user else found["users"]
            )
        except _FAILURES as error:
            use.problems.append(str(error))
        pending.remove(agent.node)

    try:
        async with asyncio.timeout(seconds):
            layouts = [_own_part(layout, user) for layout in _layouts(await _profiles(cluster))]
            request = {"task": "usage", "layouts": layouts, "seconds": seconds}
            agents = await survey_agents(cluster)
            wanted = sorted(agents if None in nodes else filter(None, nodes))
            use.problems.extend(f"{n} has no ready agent" for n in wanted if not agents.get(n))
            await asyncio.gather(*(measure(request, a) for n in wanted if (a := agents.get(n))))
    except TimeoutError:
        silent = ", ".join(sorted(pending)) or "the API server"
        use.problems.append(f"{silent} did not answer in time; see --disk-timeout")
    except _FAILURES as error:
        use.problems.append(str(error))
    return use


def _own_part(layout: Json, user: str | None) -> Json:
    """The users' own directories. Those of one user are spelt out, and so are counted as shared."""
    own = [path for path in layout.get("paths", ()) if paths.USER in path["path"]]
    if user in layout.get("reservedNames", ()):
        own = []
    elif user:
        own = [{**path, "path": path["path"].partition(paths.USER)[0] + user} for path in own]
    return {**layout, "paths": own}


async def _profiles(cluster: Cluster) -> list[Json]:
    """As they are stored: a layout can be measured even if the rest is too new for us to read."""
    return [body async for body in cluster.api.list(PROFILES.path())]


def _layouts(profiles: Sequence[Json]) -> list[Json]:
    return [layout for body in profiles if (layout := body.get("status", {}).get("accepted"))]


async def usage(cluster: Cluster, nodes: Sequence[str]) -> int:
    profiles = await _profiles(cluster)
    agents = await find_agents(cluster, nodes)
    with output.Progress("usage") as progress:
        progress.say(f"measuring on {output.counted(len(agents), 'node')}")
        measured = await ask_all(cluster, agents, {"task": "usage", "layouts": _layouts(profiles)})
    quotas = await _quotas(cluster, profiles)
    for found in measured.values():
        found["quotas"] = {user: quotas[user] for user in found["users"].keys() & quotas.keys()}
    output.show(cluster.flags, measured, _tables(measured))
    for node, found in measured.items():
        if found["skipped"]:
            output.remark(f"warning: {node}: {found['skipped']} unreadable folders are not counted")
    return 0


async def _quotas(cluster: Cluster, bodies: Sequence[Json]) -> dict[str, int]:
    """For each user, the lowest among the profiles of their runtimes."""
    profiles = [read_stored(RuntimeProfile, body) for body in bodies]
    quotas = {profile.metadata.name: quota for profile in profiles if (quota := profile.spec.quota)}
    found: dict[str, int] = {}
    for namespace in (await cluster.settings()).runtime_namespaces if quotas else ():
        async for body in cluster.api.list(RUNTIMES.path(namespace)):
            user, quota = body["spec"]["user"], quotas.get(body["spec"]["profileName"])
            if limit := quota and quota.limit_for(user):
                found[user] = min(size := parse_size(limit), found.get(user, size))
    return found


def _tables(measured: Mapping[str, Json]) -> Iterator[str]:
    for title, part in (("USER", "users"), ("SHARED", "shared")):
        sizes = [(name, node, n) for node, one in measured.items() for name, n in one[part].items()]
        sizes.sort(key=lambda row: (-row[2], row))
        header = [title, "NODE", "USED"]
        rows = [[name, node, output.size(count)] for name, node, count in sizes]
        if part == "users" and any(one["quotas"] for one in measured.values()):
            header.append("QUOTA")
            for row in rows:
                limit = measured[row[1]]["quotas"].get(row[0])
                row.append(output.size(limit) if limit else "-")
        if rows:
            yield from [*output.table(header, rows), ""]
    disks = [
        (root, node, output.size(disk["size"]), output.size(disk["free"]))
        for node, one in measured.items()
        for root, disk in one["disks"].items()
    ]
    yield from output.table(["DATA ROOT", "NODE", "SIZE", "FREE"], disks)
