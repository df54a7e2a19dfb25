"""What `doctor` finds out about homes and shares. Each problem is a message."""

from dataclasses import replace

from userruntime.cli.agents import survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.homes.disks import open_disks
from userruntime.cli.homes.shares import describe_copies, differing, summarize_nodes
from userruntime.cli.homes.survey import take_survey
from userruntime.mounts.inventory import conflict_message, describe_awaited, replicated_shares
from userruntime.mounts.profiles import assume_valid


async def data_node_problems(cluster: Cluster) -> list[str]:
    """Those that keep users from starting."""
    survey = await take_survey(cluster)
    inventory, awaited = survey.inventory, dict(survey.inventory.unheard)
    for profile in survey.profiles:
        if profile.spec.storage == "NodeLocal" and profile.status.accepted:
            valid = replace(assume_valid(profile), layout=profile.status.accepted)
            awaited |= inventory.awaited(valid, valid.node)
    problems = [f"no new user starts: {describe_awaited(awaited)}"] if awaited else []
    for user in sorted(inventory.users()):
        home, holders = survey.home_index.get(user), inventory.holders(user)
        if home is None and inventory.strays(user, holders[0]):
            problems.append(conflict_message(user, holders))
        elif home and home.node not in holders:
            where = " and ".join(holders)
            problems.append(
                f"UserHome {home.name} names {home.node}, but user {user} is on {where}"
            )
    return problems


async def home_warnings(cluster: Cluster) -> list[str]:
    survey, warnings = await take_survey(cluster), []
    for user in sorted({home.user for home in survey.homes}):
        home = survey.home_index.get(user)
        assert home
        strays = survey.inventory.strays(user, home.node)
        if home.moving_to == home.node:
            warnings.append(f"user {user} is stopped for an offboard that did not finish")
        elif home.moving_to:
            warnings.append(f"user {user} is stopped for a move to {home.moving_to}")
        elif strays and home.node in survey.inventory.holders(user):
            warnings.append(
                f"user {user} lives on {home.node}, and has a stray copy on {' and '.join(strays)};"
                f" `kubectl userruntime move {user} --to {home.node}` sets it aside"
            )
    return warnings


async def share_warnings(cluster: Cluster) -> list[str]:
    survey = await take_survey(cluster)
    agents = [agent for agent in (await survey_agents(cluster)).values() if agent]
    async with open_disks(cluster, agents) as disks:
        found = await summarize_nodes(disks, replicated_shares(survey.profiles, survey.settings))
    return [
        f"{path} differs ({describe_copies(path, found)}); run `kubectl userruntime share sync`"
        for path in differing(found)
    ]
