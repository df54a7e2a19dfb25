"""`move`: works out who goes where, and cleans up after a move that was interrupted."""

from collections.abc import Mapping, Sequence

from userruntime.api import names
from userruntime.api.home import Home, read_home
from userruntime.api.profile import RuntimeProfile
from userruntime.api.schema import Json
from userruntime.cli import output
from userruntime.cli.agents import require_agents, survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.homes.disks import aside_label, open_disks
from userruntime.cli.homes.survey import Survey, require_user_name, runtimes_of, take_survey
from userruntime.cli.homes.transfer import Transfer, mark_moving, require_separate
from userruntime.kube.homes import create_home, find_home
from userruntime.kube.resources import HOMES, PROFILES
from userruntime.mounts.inventory import conflict_message


async def move(
    cluster: Cluster,
    users: Sequence[str],
    source: str | None,
    target: str | None,
    timeout: float | None,
) -> int:
    for user in users:
        require_user_name(user)
    await require_agents(cluster, filter(None, (source, target)))
    survey = await take_survey(cluster)
    emptied = source if not users else None
    chosen = survey.users_of(emptied) if emptied else list(dict.fromkeys(users))
    # Refuse any of them before moving the first.
    lives_on = {
        user: lives_on_node(survey, user, None if emptied else source, target) for user in chosen
    }
    if not emptied:
        await _refuse_pinned(cluster, survey, lives_on, str(target))
    homes = {user: await _ensure_home(cluster, user, node) for user, node in lives_on.items()}

    results = []
    if emptied and (profiles := survey.pinned_to(emptied)):
        # Their users write to common directories, so they can only go together.
        group = [user for user in chosen if homes[user].node == emptied]
        begun = (p.metadata.annotations.get(names.MOVING_TO) for p in profiles)
        to = target or next(filter(None, begun), None) or await _emptiest(cluster, emptied)
        results += await _transfer(cluster, survey, group, emptied, to, timeout, profiles)
        homes = {user: home for user, home in homes.items() if user not in group}
    for user, home in homes.items():
        if emptied and home.node != emptied:
            to = home.node  # only a stray copy is on that node
        else:
            begun_to = None if home.moving_to == home.node else home.moving_to  # that is offboard's
            to = target or begun_to or await _emptiest(cluster, home.node)
        if to == home.node:
            results.append(await _tidy(cluster, survey, home))
        else:
            results += await _transfer(cluster, survey, [user], home.node, to, timeout)
    output.show(cluster.flags, results, list(map(_describe, results)) or [f"{source} has no users"])
    return 0


def lives_on_node(survey: Survey, user: str, picked: str | None, target: str | None) -> str:
    holders = survey.inventory.holders(user)
    if home := survey.home_index.get(user):
        is_second_run = picked in holders and home.edited and target == home.node
        if picked not in (None, home.node) and not is_second_run:
            raise Problem(f"user {user} lives on {home.node}, says UserHome {home.name}")
        if holders and target != home.node and {home.node, target}.isdisjoint(holders):
            raise Problem(
                f"UserHome {home.name} names {home.node}, but the only directories of user {user}"
                f" are on {' and '.join(holders)}; delete the UserHome, and run this again"
            )
        return home.node
    if not holders or picked not in (None, *holders):
        raise Problem(f"user {user} has no UserHome, and no directory on {picked or 'any node'}")
    if picked is None and len(holders) > 1:
        raise Problem(conflict_message(user, holders))
    return picked or holders[0]


async def _refuse_pinned(
    cluster: Cluster, survey: Survey, lives_on: Mapping[str, str], target: str
) -> None:
    pinned = {p.metadata.name: node for node in survey.nodes for p in survey.pinned_to(node)}
    for runtime in await runtimes_of(cluster, lives_on):
        user, name = runtime.spec.user, runtime.spec.profile_name
        is_kept_elsewhere = pinned.get(name, target) != target
        if is_kept_elsewhere and lives_on[user] != target:
            raise Problem(
                f"user {user} runs under RuntimeProfile {name}, which keeps its users on"
                f" {pinned[name]}; move them all with --from {pinned[name]}"
            )


async def _ensure_home(cluster: Cluster, user: str, node: str) -> Home:
    """Before there are two copies, something must say which one counts."""
    api = cluster.api
    return await find_home(api, user) or read_home(await create_home(api, user, node))


async def _emptiest(cluster: Cluster, other_than: str) -> str:
    survey, agents = await take_survey(cluster), await survey_agents(cluster)
    candidates = [
        node
        for node, agent in agents.items()
        if agent and node != other_than and not survey.nodes[node].repels_pods
    ]
    if not candidates:
        raise Problem("no other data node is ready and takes pods; name one with --to")
    return min(candidates, key=lambda node: len(survey.users_of(node)))


async def _transfer(
    cluster: Cluster,
    survey: Survey,
    users: list[str],
    source: str,
    target: str,
    timeout: float | None,
    profiles: Sequence[RuntimeProfile] = (),
) -> list[Json]:
    agents = await require_agents(cluster, [source, target])
    subjects = [*users, *(f"RuntimeProfile {profile.metadata.name}" for profile in profiles)]
    async with open_disks(cluster, agents, lock=subjects) as disks:
        # Another move may have ended while we waited for these nodes.
        for user in users:
            if (home := await find_home(cluster.api, user)) is None or home.node != source:
                raise Problem(f"user {user} no longer lives on {source}; run this again")
        transfer = Transfer(
            cluster=cluster,
            survey=survey,
            source=disks[source],
            target=disks[target],
            users=users,
            profiles=profiles,
            timeout=timeout,
        )
        result = await transfer.run()
    for profile in profiles:
        output.remark(f"RuntimeProfile {profile.metadata.name} now has node: {target}")
    return [{"user": user, "from": source, "to": target, **result} for user in transfer.users]


async def _tidy(cluster: Cluster, survey: Survey, home: Home) -> Json:
    """For a user who stays: calls off any unfinished move, and sets other copies aside."""
    user, patterns = home.user, survey.own_patterns(node_local_only=True)
    await _call_off(cluster, survey, home)
    agents = await survey_agents(cluster)
    holders = survey.inventory.holders(user)
    reachable = [node for node, agent in agents.items() if agent]
    aside: list[str] = []
    agents_needed = await require_agents(cluster, [home.node, *holders, *reachable])
    async with open_disks(cluster, agents_needed, lock=[user]) as disks:
        if (now := await find_home(cluster.api, user)) is None or now.node != home.node:
            raise Problem(f"user {user} no longer lives on {home.node}; run this again")
        kept = await disks.pop(home.node).find(patterns, [user])
        for node in disks.values():
            copies = await node.find(patterns, [user])
            if copies and not kept:
                raise Problem(
                    f"UserHome {home.name} names {home.node}, but the only directories of user"
                    f" {user} are on {node.node}; delete the UserHome, and run this again"
                )
            require_separate(kept, copies)
            await node.step("discard_incoming", host_paths=[d.path for d in kept])
            host_paths, label = [d.path for d in copies], aside_label("stray")
            aside += await node.step("set_aside", host_paths=host_paths, label=label)
    return {
        "user": user,
        "from": home.node,
        "to": home.node,
        "stoppedSeconds": 0,
        "setAside": aside,
    }


async def _call_off(cluster: Cluster, survey: Survey, home: Home) -> None:
    """It needs only the user's own node, since the other one may be what failed."""
    pinned = [p.metadata for p in survey.pinned_to(home.node)]
    profiles = [profile.name for profile in pinned if names.MOVING_TO in profile.annotations]
    users = survey.users_of(home.node) if profiles else [home.user]
    marked = [h for h in survey.homes if h.user in users and h.node == home.node and h.moving_to]
    if not (marked or profiles):
        return
    subjects = [*users, *(f"RuntimeProfile {name}" for name in profiles)]
    async with open_disks(cluster, await require_agents(cluster, [home.node]), lock=subjects):
        for one in marked:
            await mark_moving(cluster, HOMES.path(name=one.name), None)
        for name in profiles:
            await mark_moving(cluster, PROFILES.path(name=name), None)
    output.remark(f"the unfinished move from {home.node} is called off")


def _describe(result: Json) -> str:
    user, target = result["user"], result["to"]
    if result["from"] != target:
        stopped = f"stopped for {result['stoppedSeconds']} s"
        return f"user {user} moved from {result['from']} to {target} ({stopped})"
    aside = "".join(f"; a stray copy is now {path}" for path in result["setAside"])
    return f"user {user} is on {target}{aside}"
