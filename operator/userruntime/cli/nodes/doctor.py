"""`doctor`: checks the install, each data node and each profile. It changes nothing."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Literal, NamedTuple

from userruntime.api.crds import custom_resource_definitions
from userruntime.api.meta import READY, find_condition
from userruntime.api.profile import RuntimeProfile
from userruntime.api.rbac import permissions
from userruntime.api.schema import Json
from userruntime.cli import output
from userruntime.cli.agents import Agent, ask_all, pods_of, survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.homes.checks import data_node_problems, home_warnings, share_warnings
from userruntime.kube.api import ApiError
from userruntime.kube.resources import NODES, PROFILES, Resource
from userruntime.pod.observed import read_pod

_CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions")
_REVIEWS = Resource("authorization.k8s.io", "v1", "subjectaccessreviews")
_LOW_SPACE = 0.05


class Result(NamedTuple):
    status: Literal["ok", "warning", "failed", "unknown"]
    message: str


Check = Callable[[Cluster], AsyncIterator[Result]]


async def doctor(cluster: Cluster, skip_files: bool) -> int:
    checks: dict[str, Check] = {
        "crds": _crds,
        "rbac": _rbac,
        "operator": _operator,
        "agents": _agents,
        "data-roots": _data_roots,
        "pids-limit": _pids_limit,
        "profiles": _profiles,
        "data-nodes": _data_nodes,
        "homes": _homes,
    } | ({} if skip_files else {"shares": _shares, "files": _files})
    with output.Progress("doctor") as progress:
        progress.say("checking")
        results = await asyncio.gather(*map(partial(_run, cluster), checks.values()))
    rows = [(name, *row) for name, own in zip(checks, results, strict=True) for row in own]
    data = [dict(zip(("check", "status", "message"), row, strict=True)) for row in rows]
    output.show(cluster.flags, data, output.table(["CHECK", "STATUS", "DETAIL"], rows))
    return 1 if any(status == "failed" for _, status, _ in rows) else 0


async def _run(cluster: Cluster, check: Check) -> list[Result]:
    results = []
    try:
        async for result in check(cluster):
            results.append(result)
    except (ApiError, Problem) as error:
        results.append(Result("unknown", f"could not check: {error}"))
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
    for node, disks in (await _ask_ready_agents(cluster, {"task": "roots"})).items():
        for root, disk in disks.items():
            free = f"{node}: {root} has {output.size(disk['free'])} free"
            if "problem" in disk:
                yield Result("failed", f"{node}: {disk['problem']}")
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


async def _all_profiles(cluster: Cluster) -> list[RuntimeProfile]:
    return [RuntimeProfile.model_validate(body) async for body in cluster.api.list(PROFILES.path())]


async def _profiles(cluster: Cluster) -> AsyncIterator[Result]:
    for profile in await _all_profiles(cluster):
        name, ready = profile.metadata.name, find_condition(profile.status.conditions, READY)
        if ready is None:
            yield Result("warning", f"the operator has not validated {name} yet")
        else:
            yield Result("ok", name) if ready.status == "True" else Result("failed", ready.message)


async def _files(cluster: Cluster) -> AsyncIterator[Result]:
    profiles = {}
    for profile in await _all_profiles(cluster):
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
