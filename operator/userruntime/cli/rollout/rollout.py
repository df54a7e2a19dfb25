"""`rollout`: follows and steers the way in which a profile's edit reaches its pods."""

import asyncio
from datetime import UTC, datetime

from userruntime.api.meta import STALLED, UP_TO_DATE, find_condition
from userruntime.api.profile import RuntimeProfile
from userruntime.api.reasons import ProfileReason
from userruntime.api.schema import Json
from userruntime.api.stored import read_stored
from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.kube.api import MERGE_PATCH
from userruntime.kube.follow import wait_for
from userruntime.kube.resources import PROFILES

_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


async def status(cluster: Cluster, name: str, watch: bool, timeout: float | None) -> int:
    shown = ""

    def check(body: Json) -> int | None:
        nonlocal shown
        profile = read_stored(RuntimeProfile, body)
        reason, line = _state(profile)
        stalled = reason and find_condition(profile.status.conditions, STALLED)
        if stalled or reason == ProfileReason.COMPLETE or not watch:
            output.show(cluster.flags, profile.status.as_json(), [] if stalled else [line])
            if stalled:
                raise Problem(line)
            return 0
        if line != shown:
            output.remark(shown := line)
        return None

    try:
        async with asyncio.timeout(timeout):
            body = await cluster.api.request("GET", PROFILES.path(name=name))
            if await wait_for(cluster.api, PROFILES, body, check) is None:
                raise Problem(f"RuntimeProfile {name} was deleted")
    except TimeoutError:
        raise Problem(
            f"the rollout of {name} is not complete after {timeout:g} s: {shown}"
        ) from None
    return 0


def _state(profile: RuntimeProfile) -> tuple[str | None, str]:
    status = profile.status
    rollout = find_condition(status.conditions, UP_TO_DATE)
    if rollout is None or status.observed_generation != profile.metadata.generation:
        return None, "waiting for the operator to see the latest edit"
    counts = {name: getattr(status, name) for name in ("updating", "waiting", "failed", "stopped")}
    others = "".join(f", {count} {name}" for name, count in counts.items() if count)
    progress = f"{status.updated} of {status.runtimes} updated{others}"
    return rollout.reason, f"{rollout.reason}: {rollout.message} ({progress})"


async def set_paused(cluster: Cluster, name: str, paused: bool) -> int:
    return await _edit(
        cluster, name, {"rollout": {"paused": paused}}, "paused" if paused else "resumed"
    )


async def restart(cluster: Cluster, name: str) -> int:
    annotations = {_RESTARTED_AT: datetime.now(UTC).isoformat()}
    return await _edit(
        cluster, name, {"template": {"metadata": {"annotations": annotations}}}, "restarted"
    )


async def _edit(cluster: Cluster, name: str, spec: Json, done: str) -> int:
    path = PROFILES.path(name=name)
    body = await cluster.api.request("PATCH", path, {"spec": spec}, content_type=MERGE_PATCH)
    output.show(cluster.flags, body, [f"runtimeprofile/{name} {done}"])
    if done == "restarted" and body["spec"].get("rollout", {}).get("paused"):
        output.remark(f"the rollout is paused; `rollout resume {name}` lets the restart begin")
    return 0
