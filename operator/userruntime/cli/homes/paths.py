"""`paths`: a user's directories under every profile and agent, and the nodes that have them."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from userruntime.api.reasons import Refusal
from userruntime.api.schema import Json
from userruntime.cli import output
from userruntime.cli.agents import survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.homes.disks import open_disks
from userruntime.cli.homes.survey import runtimes_of, take_survey
from userruntime.client import state
from userruntime.client.profiles import accepted_profile
from userruntime.kube.api import ApiError
from userruntime.kube.homes import find_home
from userruntime.mounts.planner import plan_mounts

_HEADER = ["MOUNT", "WHOSE", "ACCESS", "NODE", "ON THE NODE", "IN THE POD"]


async def paths(cluster: Cluster, user: str, agent: str | None, profile_name: str | None) -> int:
    api, wanted = cluster.api, state.wanted_spec(user, agent, (), profile_name)
    runtimes = [r for r in await runtimes_of(cluster, [user]) if agent in (None, r.spec.agent)]
    runtimes.sort(key=lambda r: (r.spec.agent != agent, r.metadata.namespace != cluster.namespace))
    specs = [state.amended(runtime.spec, wanted) for runtime in runtimes]
    home, directories = await find_home(api, user), await _directories(cluster, user)
    holders = sorted({directory["node"] for directory in directories})
    lives_on = home.node if home else holders[0] if len(holders) == 1 else None

    mounts: dict[tuple[str, str], Json] = {}
    for spec in specs or [wanted]:  # with no runtime: what they would get
        try:
            profile = await accepted_profile(api, spec.profile_name)
            planned = plan_mounts(profile, spec)
        except Refusal as refusal:
            if not directories and len(specs) < 2:
                raise
            output.remark(f"warning: {refusal.message}")
            continue
        node = (lives_on if profile.spec.storage == "NodeLocal" else None) or profile.node
        for mount, options in planned:
            entry = {"name": "workspace" if mount.is_workspace else mount.name, "node": node}
            entry |= {"hostPath": mount.host_path, "mountPath": mount.mount_path}
            flags = {"readOnly": mount.read_only, "shared": not options.user_depth}
            mounts.setdefault((mount.host_path, mount.mount_path), entry | flags)

    first = next(iter(mounts.values()), {})
    data = {
        "runtime": runtimes[0].metadata.name if runtimes else None,
        "profile": (specs or [wanted])[0].profile_name,
        "node": first.get("node", lives_on),
        "mounts": list(mounts.values()),
        "directories": directories,
    }
    output.show(cluster.flags, data, output.table(_HEADER, _rows(mounts.values(), directories)))
    return 0


async def _directories(cluster: Cluster, user: str) -> list[Json]:
    """The user's own, as they are on the disks."""
    try:
        patterns = (await take_survey(cluster)).own_patterns(node_local_only=False)
        agents = await survey_agents(cluster)
        for node in (node for node, agent in agents.items() if agent is None):
            output.remark(f"warning: {node} has no ready agent, and was not searched")
        async with open_disks(cluster, list(filter(None, agents.values()))) as disks:
            return [
                {"node": node, "hostPath": directory.path}
                for node, disk in disks.items()
                for directory in await disk.find(patterns, [user])
            ]
    except (ApiError, Problem) as error:
        output.remark(f"warning: the disks were not searched, so there may be more: {error}")
        return []


def _rows(mounts: Collection[Json], directories: Iterable[Json]) -> Iterator[Sequence[str]]:
    for mount in mounts:
        whose, access = "shared" if mount["shared"] else "own", "ro" if mount["readOnly"] else "rw"
        yield (
            mount["name"],
            whose,
            access,
            mount["node"] or "-",
            mount["hostPath"],
            mount["mountPath"],
        )
    shown = {(mount["node"], mount["hostPath"]) for mount in mounts}
    for directory in directories:
        if not {(directory["node"], directory["hostPath"]), (None, directory["hostPath"])} & shown:
            yield "-", "own", "-", directory["node"], directory["hostPath"], "-"
