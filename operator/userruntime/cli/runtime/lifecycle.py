"""`ensure`, `suspend`, `resume` and `restart`."""

import asyncio
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from userruntime.api.meta import READY, STALLED, find_condition
from userruntime.api.names import RESTART_AT, RESTART_NOW
from userruntime.api.reasons import Reason
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.runtime.summary import summarize
from userruntime.cli.runtime.targets import Who, complete, resolve_name
from userruntime.client import state
from userruntime.client.runtime import Runtime
from userruntime.kube.api import MERGE_PATCH
from userruntime.kube.follow import wait_for
from userruntime.kube.resources import RUNTIMES
from userruntime.pod.build import restart_request


class Change(NamedTuple):
    patch: Json
    verb: str
    is_done: Callable[[UserRuntime], bool]


async def awake(cluster: Cluster, target: str) -> Runtime:
    """`target` is a runtime's name, USER or USER/AGENT."""
    name = await resolve_name(cluster, target)
    with output.Progress(name) as progress:
        return await cluster.client.runtime(name, on_progress=progress.say, early=True)


async def ensure(
    cluster: Cluster,
    asked: Who,
    is_literal: bool,
    workspaces: Sequence[str],
    wait: bool,
    now: bool,
    timeout: float | None,
) -> int:
    who = await complete(cluster, asked, is_literal=is_literal)
    wanted = who.user, who.agent, workspaces, who.profile
    if wait:
        with output.Progress(f"user {who.user}") as progress:
            runtime = await cluster.client.ensure(
                *wanted, timeout, on_progress=progress.say, now=now
            )
        name, outcome = runtime.name, f"ready on {runtime.node}"
    else:
        name, outcome = await cluster.client.prewarm(*wanted, now=now), "requested"
    path = RUNTIMES.path(cluster.namespace, name)
    body = cluster.flags.output and await cluster.api.request("GET", path)
    output.show(cluster.flags, body, [f"userruntime/{name} {outcome}"])
    return 0


def suspension() -> Change:
    return Change({"spec": {"suspend": True}}, "suspended", _has_reason(Reason.SUSPENDED))


def resumption() -> Change:
    def is_done(runtime: UserRuntime) -> bool:
        return state.usable_pod(runtime, time.time()) is not None or state.sleeps(runtime)

    return Change({"spec": {"suspend": False}}, "resumed", is_done)


def restart(*, now: bool) -> Change:
    def is_done(runtime: UserRuntime) -> bool:
        """A runtime with no pod has nothing to restart."""
        renewed = runtime.status.restart_at == restart_request(runtime)
        stopped = _has_reason(Reason.IDLE, Reason.SUSPENDED)(runtime)
        return stopped or (renewed and _has_reason(Reason.RUNNING)(runtime))

    request = datetime.now(UTC).isoformat()
    annotations = {RESTART_AT: request, RESTART_NOW: request if now else None}
    return Change({"metadata": {"annotations": annotations}}, "restarted", is_done)


def _has_reason(*reasons: Reason) -> Callable[[UserRuntime], bool]:
    def check(runtime: UserRuntime) -> bool:
        ready = find_condition(runtime.status.conditions, READY)
        return ready is not None and ready.reason in reasons

    return check


async def change(
    cluster: Cluster, change: Change, targets: Sequence[str], wait: bool, timeout: float | None
) -> int:
    # All are found first: a misspelt name must not leave the job half done.
    names = list(dict.fromkeys([await resolve_name(cluster, target) for target in targets]))
    paths = [RUNTIMES.path(cluster.namespace, name) for name in names]
    bodies = [
        await cluster.api.request("PATCH", path, change.patch, content_type=MERGE_PATCH)
        for path in paths
    ]
    if wait:
        try:
            async with asyncio.timeout(timeout):
                bodies = [await _until_done(cluster, change, body) for body in bodies]
        except TimeoutError:
            raise Problem(f"asked for, but not yet {change.verb} after {timeout:g} s") from None
    data = bodies[0] if len(bodies) == 1 else {"apiVersion": "v1", "kind": "List", "items": bodies}
    output.show(cluster.flags, data, [f"userruntime/{name} {change.verb}" for name in names])
    return 0


async def _until_done(cluster: Cluster, change: Change, first: Json) -> Json:
    name = first["metadata"]["name"]

    def check(body: Json) -> Json | None:
        runtime = state.read_runtime(body)
        if state.is_observed(runtime):
            if change.is_done(runtime):
                return body
            # A restart may be what fixes it, so a Stalled from before the change is no failure.
            stalled = find_condition(runtime.status.conditions, STALLED)
            if stalled and body["status"] != first["status"]:
                raise Problem(f"{name}: {stalled.reason}: {stalled.message}")
        waiting = summarize(runtime, time.time())["waiting"]
        progress.say(waiting["message"] if waiting else state.progress(runtime))
        return None

    with output.Progress(name) as progress:
        if done := await wait_for(cluster.api, RUNTIMES, first, check):
            return done
    raise Problem(f"UserRuntime {name} was deleted")
