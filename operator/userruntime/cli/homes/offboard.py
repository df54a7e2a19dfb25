"""`offboard`: removes a user from the cluster, and sets their directories aside."""

from functools import partial
from http import HTTPStatus

from userruntime.api.home import read_home
from userruntime.api.schema import Json
from userruntime.cli import output
from userruntime.cli.agents import require_agents, survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.homes.disks import aside_label, open_disks
from userruntime.cli.homes.survey import (
    pods_of_users,
    require_user_name,
    runtimes_of,
    take_survey,
    wait_until_none,
)
from userruntime.cli.homes.transfer import mark_moving
from userruntime.kube.api import Api, ApiError
from userruntime.kube.homes import create_home, read_holders
from userruntime.kube.resources import HOMES, RUNTIMES
from userruntime.mounts.inventory import describe_awaited


async def offboard(cluster: Cluster, user: str, dry_run: bool, timeout: float | None) -> int:
    require_user_name(user)
    api, survey = cluster.api, await take_survey(cluster)
    patterns = survey.own_patterns(node_local_only=False)
    runtimes, homes = (
        await runtimes_of(cluster, [user]),
        [h for h in survey.homes if h.user == user],
    )
    if unheard := survey.inventory.unheard:
        raise Problem(f"the user may have data on a silent node: {describe_awaited(unheard)}")
    # Every node that is up is searched, and those that are known to matter must be up.
    ready = [node for node, agent in (await survey_agents(cluster)).items() if agent]
    home_nodes = [h.node for h in homes if (report := survey.reports.get(h.node)) and report.counts]
    agents = await require_agents(cluster, [*ready, *survey.inventory.holders(user), *home_nodes])

    directories: list[Json] = []
    async with open_disks(cluster, agents, lock=[] if dry_run else [user]) as disks:
        if not dry_run:
            # A runtime that is created again must get no pod on directories that we rename.
            if not homes and (holders := survey.inventory.holders(user)):
                homes = [read_home(await create_home(api, user, holders[0]))]
            for home in homes:
                await mark_moving(cluster, HOMES.path(name=home.name), home.node)
            for runtime in runtimes:
                await _delete(api, RUNTIMES.path(runtime.metadata.namespace, runtime.metadata.name))
            await wait_until_none(
                partial(pods_of_users, cluster, [user], node_local_only=False),
                timeout,
                "is still running",
            )
        label = aside_label("offboarded")
        for node in disks.values():  # in turn: on Shared storage the first finds them all
            for directory in await node.find(patterns, [user]):
                entry: Json = {"node": node.node, "path": directory.path}
                if not dry_run:
                    moved = await node.step("set_aside", host_paths=[directory.path], label=label)
                    (entry["setAside"],) = moved
                directories.append(entry)
        if not (runtimes or homes or directories):
            raise Problem(f"user {user} has no runtime, no UserHome and no directory")
        if not dry_run:
            for node in disks.values():
                await node.step("discard_incoming", host_paths=[d["path"] for d in directories])
            await wait_until_none(
                partial(read_holders, cluster.api, user), timeout, "still reports the user"
            )
            for home in homes:
                await _delete(api, HOMES.path(name=home.name))

    deleted = [f"userruntime/{r.metadata.name}" for r in runtimes]
    deleted += [f"userhome/{home.name}" for home in homes]
    lines = [f"{name} {'would be deleted' if dry_run else 'deleted'}" for name in deleted]
    lines += [
        f"{entry['node']}: {entry['path']} "
        + ("would be set aside" if dry_run else f"is now {entry['setAside']}")
        for entry in directories
    ]
    output.show(cluster.flags, {"deleted": deleted, "directories": directories}, lines)
    if not dry_run and (again := await runtimes_of(cluster, [user])):
        raise Problem(f"{again[0].metadata.name} was created again; remove it from Git, then retry")
    return 0


async def _delete(api: Api, path: str) -> None:
    try:
        await api.request("DELETE", path)
    except ApiError as error:
        if error.code != HTTPStatus.NOT_FOUND:
            raise
