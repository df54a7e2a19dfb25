"""`usage`: what each user and shared mount takes up, and what is left, node by node."""

from collections.abc import Iterator, Mapping, Sequence

from userruntime.api.schema import Json
from userruntime.cli import output
from userruntime.cli.agents import ask_all, find_agents
from userruntime.cli.cluster import Cluster
from userruntime.kube.resources import PROFILES


async def usage(cluster: Cluster, nodes: Sequence[str]) -> int:
    statuses = [profile.get("status", {}) async for profile in cluster.api.list(PROFILES.path())]
    layouts = [status["accepted"] for status in statuses if "accepted" in status]
    agents = await find_agents(cluster, nodes)
    with output.Progress("usage") as progress:
        progress.say(f"measuring on {output.counted(len(agents), 'node')}")
        measured = await ask_all(cluster, agents, {"task": "usage", "layouts": layouts})
    output.show(cluster.flags, measured, _tables(measured))
    for node, found in measured.items():
        if found["skipped"]:
            output.remark(f"warning: {node}: {found['skipped']} unreadable folders are not counted")
    return 0


def _tables(measured: Mapping[str, Json]) -> Iterator[str]:
    for title, part in (("USER", "users"), ("SHARED", "shared")):
        sizes = [(name, node, n) for node, one in measured.items() for name, n in one[part].items()]
        sizes.sort(key=lambda row: (-row[2], row))
        if rows := [(name, node, output.size(count)) for name, node, count in sizes]:
            yield from [*output.table([title, "NODE", "USED"], rows), ""]
    disks = [
        (root, node, output.size(disk["size"]), output.size(disk["free"]))
        for node, one in measured.items()
        for root, disk in one["disks"].items()
    ]
    yield from output.table(["DATA ROOT", "NODE", "SIZE", "FREE"], disks)
