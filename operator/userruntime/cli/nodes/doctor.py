"""`doctor`: checks the install, each data node and each profile. It changes nothing."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection
from typing import Literal, NamedTuple

from userruntime.api.crds import custom_resource_definitions
from userruntime.api.meta import READY, RECONCILING, STALLED, UP_TO_DATE, find_condition
from userruntime.api.rbac import permissions
from userruntime.api.reasons import FINAL_REASONS, Reason
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.api.stored import read_stored
from userruntime.cli import output
from userruntime.cli.agents import Agent, ask_all, pods_of, survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.homes.checks import data_node_problems, home_warnings, share_warnings
from userruntime.kube.resources import NODES, RUNTIMES, Resource
from userruntime.mounts import paths
from userruntime.pod.limits import missing_limits
from userruntime.pod.observed import read_pod

_CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions")
_REVIEWS = Resource("authorization.k8s.io", "v1", "subjectaccessreviews")
_LOW_SPACE = 0.05
_INCOMPLETE = 3
"""The exit status when no check failed, but one could not be made."""
_CHECK_SECONDS = 60
SLOW_CHECKS = {"files", "shares"}
_SLOW_START_SECONDS = 300


class Result(NamedTuple):
    status: Literal["ok", "warning", "failed", "unknown"]
    message: str


Check = Callable[[Cluster], AsyncIterator[Result]]


async def doctor(cluster: Cluster, skipped: Collection[str]) -> int:
    if unknown := set(skipped) - CHECKS.keys():
        raise Problem(f"there is no check {min(unknown)}; they are: {', '.join(CHECKS)}")
    pending = [name for name in CHECKS if name not in skipped]

    async def rows_of(name: str) -> list[tuple[str, str, str]]:
        results = await _run(cluster, name)
        pending.remove(name)
        progress.say(f"checking {', '.join(pending)}")
        return [(name, *result) for result in results]

    with output.Progress("doctor") as progress:
        progress.say("checking")
        rows = [row for own in await asyncio.gather(*map(rows_of, pending)) for row in own]
    data = [dict(zip(("check", "status", "message"), row, strict=True)) for row in rows]
    counts = Counter(status for _, status, _ in rows)
    summary = (
        f"{counts['ok']} ok, {output.counted(counts['warning'], 'warning')},"
        f" {counts['failed']} failed, {counts['unknown']} unknown"
    )
    table = output.prose_table(["CHECK", "STATUS", "DETAIL"], rows)
    output.show(cluster.flags, data, [*table, summary])
    return 1 if counts["failed"] else _INCOMPLETE if counts["unknown"] else 0


async def _run(cluster: Cluster, name: str) -> list[Result]:
    """Whatever stops one check, the others still report."""
    results = []
    try:
        async with asyncio.timeout(None if name in SLOW_CHECKS else _CHECK_SECONDS):
            async for result in CHECKS[name](cluster):
                results.append(result)
    except TimeoutError:
        results.append(Result("unknown", "could not check: no answer in time"))
    except Exception as error:
        results.append(Result("unknown", f"could not check: {str(error) or repr(error)}"))
    return results


async def _crds(cluster: Cluster) -> AsyncIterator[Result]:
    for wanted in custom_resource_definitions():
        name = wanted["metadata"]["name"]
        found = await cluster.api.find(_CRDS.path(name=name))
        if found is None:
            yield Result("failed", f"{name} is not installed")
        elif _schemas(found) != _schemas(wanted):
            yield Result("warning", f"{name} is of another release than this plugin")
        else:
            yield Result("ok", name)


def _schemas(crd: Json) -> Json:
    """As stored: the API server drops an empty mapping."""
    schemas = {version["name"]: version["schema"] for version in crd["spec"]["versions"]}
    stored: Json = json.loads(
        json.dumps(schemas), object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v != {}}
    )
    return stored


async def _rbac(cluster: Cluster) -> AsyncIterator[Result]:
    settings = await cluster.settings()

    async def find_missing(program: str, attributes: Json) -> str | None:
        account = f"system:serviceaccount:{settings.system_namespace}:userruntime-{program}"
        spec = {"user": account, "resourceAttributes": attributes}
        review = await cluster.api.request("POST", _REVIEWS.path(), {"spec": spec})
        if review["status"]["allowed"]:
            return None
        what = ".".join(filter(None, (attributes["resource"], attributes["group"])))
        what = "/".join(filter(None, (what, attributes["subresource"])))
        where = f" in {attributes['namespace']}" if attributes["namespace"] else ""
        return f"the {program} may not {attributes['verb']} {what}{where}"

    reviews = (find_missing(*permission) for permission in permissions(settings))
    missing = [Result("failed", text) for text in await asyncio.gather(*reviews) if text]
    for result in missing or [Result("ok", "the operator and the agents have their permissions")]:
        yield result


async def _operator(cluster: Cluster) -> AsyncIterator[Result]:
    pods = await pods_of(cluster, "operator")
    ready = sum(read_pod(pod).is_ready for pod in pods)
    message = f"{ready} of {output.counted(len(pods), 'replica')} ready"
    yield Result("failed" if not ready else "ok" if ready == len(pods) else "warning", message)


async def _agents(cluster: Cluster) -> AsyncIterator[Result]:
    agents = await survey_agents(cluster)
    if not agents:
        yield Result("failed", "no node matches dataNodeSelector")
    for node, agent in agents.items():
        problem = f"{node} has no ready agent, so no pod can start there"
        yield Result("ok", node) if agent else Result("failed", problem)


async def _ready_agents(cluster: Cluster) -> list[Agent]:
    if ready := [agent for agent in (await survey_agents(cluster)).values() if agent]:
        return ready
    raise Problem("no node agent is ready")


async def _ask_ready_agents(cluster: Cluster, request: Json) -> Json:
    return await ask_all(cluster, await _ready_agents(cluster), request)


async def _data_roots(cluster: Cluster) -> AsyncIterator[Result]:
    read_only = list(map(paths.normalize, (await cluster.settings()).read_only_roots))
    for node, disks in (await _ask_ready_agents(cluster, {"task": "roots"})).items():
        for root in read_only:
            if root not in disks:
                yield Result("unknown", f"{node}: its agent is too old to look at {root}")
        for root, disk in disks.items():
            free = f"{node}: {root} has {output.size(disk['free'])} free"
            if "problem" in disk:
                yield Result("failed", f"{node}: {disk['problem']}")
            elif root in read_only:
                yield Result("ok", f"{node}: the read-only root {root} is there")
            elif disk["freeInodes"] < disk["inodes"] * _LOW_SPACE:
                yield Result("warning", f"{free}, but room for only {disk['freeInodes']} files")
            else:
                yield Result("warning" if disk["free"] < disk["size"] * _LOW_SPACE else "ok", free)


async def _pids_limit(cluster: Cluster) -> AsyncIterator[Result]:
    for node, _ in await _ready_agents(cluster):
        config = await cluster.api.request("GET", NODES.path(name=node, sub="proxy/configz"))
        if (limit := config["kubeletconfig"].get("podPidsLimit", -1)) > 0:
            yield Result("ok", f"{node}: {limit} processes per pod")
        else:
            advice = "one user can use up its processes; set the kubelet's podPidsLimit"
            yield Result("warning", f"{node}: {advice}")


async def _profiles(cluster: Cluster) -> AsyncIterator[Result]:
    for profile in await cluster.profiles():
        name, ready = profile.metadata.name, find_condition(profile.status.conditions, READY)
        if ready is None or profile.status.observed_generation != profile.metadata.generation:
            yield Result("warning", f"the operator has not validated {name} yet")
        elif ready.status != "True":
            yield Result("failed", ready.message)
        elif stalled := find_condition(profile.status.conditions, STALLED):
            yield Result("failed", f"{name}: {stalled.reason}: {stalled.message}")
        else:
            yield Result("ok", name)


async def _limits(cluster: Cluster) -> AsyncIterator[Result]:
    warnings = list(filter(None, map(missing_limits, await cluster.profiles())))
    versions = await ask_all(cluster, await _ready_agents(cluster), {"task": "cgroup_version"})
    for node, version in versions.items():
        if version == 2:
            config = await cluster.api.request("GET", NODES.path(name=node, sub="proxy/configz"))
            if not config["kubeletconfig"].get("singleProcessOOMKill"):
                warnings.append(
                    f"{node}: one command over the memory limit ends its whole runtime;"
                    " set the kubelet's singleProcessOOMKill"
                )
    for warning in warnings:
        yield Result("warning", warning)
    if not warnings:
        yield Result("ok", "every profile has limits")


async def _runtimes(cluster: Cluster) -> AsyncIterator[Result]:
    """One result for each kind of trouble, however many runtimes have it."""
    troubled: defaultdict[Result, dict[str, str]] = defaultdict(dict)
    total, now = 0, time.time()
    async for body in cluster.api.list(RUNTIMES.path()):
        runtime = read_stored(UserRuntime, body)
        total += 1
        if trouble := _trouble(runtime, now):
            result, detail = trouble
            troubled[result][f"{runtime.metadata.namespace}/{runtime.metadata.name}"] = detail
    if not troubled:
        yield Result("ok", f"{output.counted(total, 'runtime')}, none in trouble")
    for (status, what), details in sorted(troubled.items()):
        names = list(details)
        yield Result(status, f"{what}: {output.some_of(names)} ({details[names[0]]})")


def _trouble(runtime: UserRuntime, now: float) -> tuple[Result, str] | None:
    conditions = runtime.status.conditions
    if stalled := find_condition(conditions, STALLED):
        return Result("failed", stalled.reason), stalled.message
    outdated = find_condition(conditions, UP_TO_DATE)
    if outdated and outdated.reason in (*FINAL_REASONS, Reason.TEMPLATE_FAILED):
        return Result("warning", f"{outdated.reason}, so on an old pod"), outdated.message
    waiting = find_condition(conditions, RECONCILING)
    if waiting and now - waiting.last_transition_time > _SLOW_START_SECONDS:
        late = f"not ready for over {output.duration(_SLOW_START_SECONDS)}"
        return Result("warning", f"{waiting.reason}, {late}"), waiting.message
    if not conditions and now - runtime.metadata.creation_timestamp > _SLOW_START_SECONDS:
        return Result("warning", "no status"), "the operator has not looked at it"
    return None


async def _files(cluster: Cluster) -> AsyncIterator[Result]:
    profiles = {}
    for profile in await cluster.profiles():
        if layout := profile.status.accepted:
            template = profile.spec.template.as_json()
            profiles[profile.metadata.name] = {"layout": layout.as_json(), "template": template}
    scans = await _ask_ready_agents(cluster, {"task": "unwritable", "profiles": profiles})
    for name in profiles:
        troubled = {node: found[name] for node, found in scans.items() if found[name]["count"]}
        if not troubled:
            yield Result("ok", f"the pods of {name} can write all that is in their writable mounts")
        for node, scan in troubled.items():
            yield Result(
                "warning",
                f"{node}: the pods of {name} cannot write {output.counted(scan['count'], 'file')},"
                f" such as {', '.join(scan['examples'])}; chown to {scan['uid']}:{scan['gid']}",
            )


async def _data_nodes(cluster: Cluster) -> AsyncIterator[Result]:
    problems = [Result("failed", text) for text in await data_node_problems(cluster)]
    for result in problems or [Result("ok", "every disk that holds users has reported")]:
        yield result


async def _homes(cluster: Cluster) -> AsyncIterator[Result]:
    warnings = [Result("warning", text) for text in await home_warnings(cluster)]
    for result in warnings or [Result("ok", "no user has a stray copy")]:
        yield result


async def _shares(cluster: Cluster) -> AsyncIterator[Result]:
    warnings = [Result("warning", text) for text in await share_warnings(cluster)]
    for result in warnings or [Result("ok", "the nodes' shares are level")]:
        yield result


CHECKS: dict[str, Check] = {
    "crds": _crds,
    "rbac": _rbac,
    "operator": _operator,
    "agents": _agents,
    "data-roots": _data_roots,
    "pids-limit": _pids_limit,
    "profiles": _profiles,
    "limits": _limits,
    "runtimes": _runtimes,
    "data-nodes": _data_nodes,
    "homes": _homes,
    "shares": _shares,
    "files": _files,
}
