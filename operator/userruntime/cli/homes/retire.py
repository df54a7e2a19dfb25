"""`retire`: declares a node or its disk gone, so that new users no longer wait for it."""

import time

from userruntime.api import names
from userruntime.api.data_node import new_data_node
from userruntime.api.home import Home, read_home
from userruntime.api.times import format_time
from userruntime.cli import output
from userruntime.cli.agents import survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.homes.survey import take_survey
from userruntime.kube.api import MERGE_PATCH, Api
from userruntime.kube.homes import create_home
from userruntime.kube.resources import DATA_NODES, HOMES


async def retire(cluster: Cluster, node: str) -> int:
    api, survey = cluster.api, await take_survey(cluster)
    report, is_up = survey.reports.get(node), bool((await survey_agents(cluster)).get(node))
    lost = {disk.id for disk in survey.inventory.missing_disks if disk.node == node}
    if report and not is_up:
        lost |= {disk.id for disk in report.status.disks if disk.id}
    if is_up and not lost:
        raise Problem(f"{node} is up, with all its disks; empty it with `move --from {node}`")
    if not (lost or report or node in survey.nodes):
        raise Problem(f"{node} is neither a node nor the last place of a missing disk")

    # A UserHome keeps each down until their files are restored. With none they would start empty.
    stranded = []
    for user in [] if is_up else survey.users_of(node):
        home = survey.home_index.get(user)
        if home is None and survey.inventory.holders(user) == [node]:
            home = read_home(await create_home(api, user, node))
        if home and home.node == node:
            stranded.append(user)
            if home.edited:  # so that the admin can edit spec.node to any node, a former one too
                await _forget_moves(api, home)

    if report is None:
        await api.request("POST", DATA_NODES.path(), new_data_node(node))
    disks = sorted({*lost, *(report.spec.retired_disks if report else ())})
    patch = {"spec": {"retiredAt": format_time(time.time()), "retiredDisks": disks}}
    await api.request("PATCH", DATA_NODES.path(name=node), patch, content_type=MERGE_PATCH)

    lines = [f"{node} retired: new users no longer wait for it"]
    if stranded:
        users = output.counted(len(stranded), "user")
        lines.append(f"{users} lived there, and must be restored elsewhere: {' '.join(stranded)}")
    if report is None or is_up:
        lines.append("no report lists its users: those with no UserHome will start with no files")
    output.show(cluster.flags, {"node": node, "disks": disks, "stranded": stranded}, lines)
    return 0


async def _forget_moves(api: Api, home: Home) -> None:
    annotations = dict.fromkeys(names.MOVE_ANNOTATIONS)
    patch = {"metadata": {"annotations": annotations}, "spec": {"node": home.node}}
    await api.request("PATCH", HOMES.path(name=home.name), patch, content_type=MERGE_PATCH)
