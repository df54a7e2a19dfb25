"""Which runtime a word on the command line means: a runtime's name, USER or USER/AGENT."""

from collections.abc import Sequence
from typing import NamedTuple

from userruntime.api.schema import Json
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.kube.resources import RUNTIMES
from userruntime.mounts.paths import is_identity

_NAME_PREFIX = "user-"


class Who(NamedTuple):
    """None is what the command line left open."""

    user: str
    agent: str | None
    profile: str | None


async def runtimes_of(cluster: Cluster, user: str) -> list[Json]:
    if not is_identity(user):
        return []
    listed = cluster.api.list(RUNTIMES.path(cluster.namespace), fieldSelector=f"spec.user={user}")
    return [body async for body in listed]


async def named(cluster: Cluster, name: str) -> Json | None:
    if not is_identity(name):
        return None
    return await cluster.api.find(RUNTIMES.path(cluster.namespace, name))


async def resolve(cluster: Cluster, target: str) -> Json:
    """The one UserRuntime that is meant. A runtime's name comes before a user's."""
    if found := await named(cluster, target):
        return found
    user, slash, agent = target.partition("/")
    own = await runtimes_of(cluster, user)
    matches = [body for body in own if not slash or body["spec"].get("agent", "") == agent]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise Problem(f"user {target} has several runtimes; name one of: {_choices(matches)}")
    if own:
        raise Problem(f"user {user} has no agent {agent}; name one of: {_choices(own)}")
    raise not_found(cluster, target)


async def resolve_name(cluster: Cluster, target: str) -> str:
    name: str = (await resolve(cluster, target))["metadata"]["name"]
    return name


def not_found(cluster: Cluster, target: str) -> Problem:
    return Problem(f'runtime or user "{target}" not found in namespace {cluster.namespace}')


async def complete(cluster: Cluster, asked: Who, *, is_literal: bool = False) -> Who:
    """For a command that takes a USER, who may be new: adds the agent and profile that they have.

    Unless `is_literal`, a runtime's name stands for its user.
    """
    user, slash, agent = asked.user.partition("/")
    if slash and asked.agent is None:
        asked = asked._replace(user=user, agent=agent)
    own = await runtimes_of(cluster, asked.user)
    if not own and not is_literal:
        if found := await named(cluster, asked.user):
            agent = found["spec"].get("agent", "") if asked.agent is None else asked.agent
            asked = asked._replace(user=found["spec"]["user"], agent=agent)
            own = await runtimes_of(cluster, asked.user)
        elif asked.user.startswith(_NAME_PREFIX):
            raise Problem(
                f"there is no runtime {asked.user}; give the user, as in"
                f" {asked.user.removeprefix(_NAME_PREFIX)}, or pass --literal if a user really is"
                f" called {asked.user}"
            )
    return meant_by(asked, own)


def meant_by(asked: Who, own: Sequence[Json]) -> Who:
    """`own` are the user's runtimes. An empty agent asks for the runtime that has none."""
    agent = asked.agent
    if agent is None and all("agent" in body["spec"] for body in own):
        fitting = [body for body in own if asked.profile in (None, body["spec"]["profileName"])]
        if len(fitting) > 1:
            raise Problem(f"user {asked.user} has several runtimes; name one: {_choices(fitting)}")
        agent = fitting[0]["spec"]["agent"] if fitting else None
    exists = any(body["spec"].get("agent", "") == (agent or "") for body in own)
    if exists or asked.profile or not own:
        return asked._replace(agent=agent or None)
    profiles = sorted({body["spec"]["profileName"] for body in own})
    if len(profiles) > 1:
        raise Problem(f"user {asked.user} uses {' and '.join(profiles)}; choose with --profile")
    return Who(asked.user, agent or None, profiles[0])


def _choices(runtimes: Sequence[Json]) -> str:
    def spelling(body: Json) -> str:
        user, agent = body["spec"]["user"], body["spec"].get("agent")
        return str(body["metadata"]["name"]) + (f" ({user}/{agent})" if agent else "")

    return ", ".join(map(spelling, runtimes))
