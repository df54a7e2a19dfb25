"""`plan`: reads the cluster, lays the files over it, and prints the forecast. It writes nothing."""

import asyncio
import functools
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

import orjson

from userruntime.api.names import digest
from userruntime.api.node import read_node
from userruntime.api.schema import Json
from userruntime.api.times import format_time
from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.manifests.forecast import (
    Effect,
    Outcome,
    Snapshot,
    applied,
    changed_immutable,
    new_pod,
    observed_states,
    outcome,
)
from userruntime.cli.manifests.schema_check import KINDS, without_nulls
from userruntime.cli.manifests.sources import read_manifests
from userruntime.cli.manifests.validate import ObjectKey, Reading, read_objects
from userruntime.kube.api import Api, ApiError
from userruntime.kube.homes import read_reports
from userruntime.kube.pods import PodRejected, dry_run_pod
from userruntime.kube.resources import HOMES, NODES, PODS, PROFILES, RUNTIMES
from userruntime.pod.desired import DesiredPod
from userruntime.pod.observed import read_pod
from userruntime.reconcile.actions import CreatePod, DryRunPod
from userruntime.reconcile.state import Rejection

_RESOURCES = {"UserRuntime": RUNTIMES, "RuntimeProfile": PROFILES, "UserHome": HOMES}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_DRY_RUNS_AT_ONCE = 16


async def plan(
    cluster: Cluster, sources: Sequence[str], recursive: bool, manager: str | None
) -> int:
    """With a field `manager`, the files are to be applied on the server's side."""
    # Where `kubectl apply` puts a runtime that names no namespace.
    namespace = cluster.flags.namespace or cluster.api.credentials.namespace or "default"
    with output.Progress("plan") as progress:
        progress.say("reading the files")
        reading = read_objects(read_manifests(sources, recursive=recursive), namespace)
        for finding in reading.findings:
            output.remark(str(finding))
        if reading.errors:
            raise Problem("the API server would refuse these files")
        progress.say("reading the cluster")
        before, now = await _snapshot(cluster), time.time()
        changes = await _changes(cluster.api, reading, before, manager, now)
        progress.say("deciding")
        outcomes = await _outcomes(cluster.api, before, changes, now)

    old, new = before.profiles(), replace(before, objects={**before.objects, **changes}).profiles()
    invalid = [
        message
        for name, message in new.invalid.items()
        if ObjectKey("RuntimeProfile", "", name) in changes or name not in old.invalid
    ]
    runtimes = [
        {
            "namespace": key.namespace,
            "name": key.name,
            "effect": forecast.effect,
            "cause": forecast.cause,
        }
        | {
            "message": forecast.message,
            "waitsFor": forecast.waits_for,
            "heldUntil": forecast.held_until,
        }
        for key, forecast in outcomes.items()
    ]
    data = {"invalidProfiles": invalid, "runtimes": runtimes}
    output.show(cluster.flags, data, [*invalid, *_describe(outcomes)])
    return (
        1
        if invalid or any(forecast.effect is Effect.REFUSE for forecast in outcomes.values())
        else 0
    )


async def _snapshot(cluster: Cluster) -> Snapshot:
    api, settings = cluster.api, await cluster.settings()
    objects, pods = {}, {}
    for kind, resource in _RESOURCES.items():
        async for body in api.list(resource.path()):
            metadata = body["metadata"]
            metadata.pop("managedFields", None)
            objects[ObjectKey(kind, metadata.get("namespace", ""), metadata["name"])] = body
    for namespace in settings.runtime_namespaces:
        async for pod in api.list(PODS.path(namespace)):
            pods[ObjectKey("UserRuntime", namespace, pod["metadata"]["name"])] = read_pod(pod)
    nodes = {
        node["metadata"]["name"]: read_node(node, settings) async for node in api.list(NODES.path())
    }
    return Snapshot(
        settings=settings, objects=objects, pods=pods, nodes=nodes, reports=await read_reports(api)
    )


async def _changes(
    api: Api, reading: Reading, before: Snapshot, manager: str | None, now: float
) -> dict[ObjectKey, Json]:
    """Each object as it would be stored."""
    changes: dict[ObjectKey, Json] = {}
    work = iter(reading.objects.items())

    async def settle() -> None:
        for key, (found, document) in work:
            live = before.objects.get(key)
            try:
                if live is None:
                    born = {"uid": digest(str(key), 32), "resourceVersion": "0", "generation": 1}
                    body = found.as_json()
                    body["metadata"] |= born | {"creationTimestamp": format_time(now)}
                    changes[key] = body
                elif manager:
                    changes[key] = await _applied_on_server(api, key, document.body, manager)
                else:
                    changes[key] = _applied_here(key, live, document.body)
            except (ApiError, Problem) as error:
                raise Problem(f"{document.file}:{document.line()}: {error}") from None

    await asyncio.gather(*(settle() for _ in range(_DRY_RUNS_AT_ONCE)))
    return changes


def _applied_here(key: ObjectKey, live: Json, wanted: Json) -> Json:
    metadata = live["metadata"]
    previous = orjson.loads(metadata.get("annotations", {}).get(_LAST_APPLIED, "{}"))
    merged = without_nulls(applied(live, previous, wanted))
    spec = KINDS[key.kind].model_validate({**live, "spec": merged["spec"]}).spec.as_json()
    if field := changed_immutable(live["spec"], spec):
        raise Problem(f"spec.{field} of {key} cannot change; create another {key.kind}")
    updates = {
        "generation": metadata["generation"] + (spec != live["spec"]),
        "annotations": merged["metadata"].get("annotations", {}),
    }
    return {**live, "metadata": metadata | updates, "spec": spec}


async def _applied_on_server(api: Api, key: ObjectKey, wanted: Json, manager: str) -> Json:
    metadata = {
        name: value for name, value in wanted["metadata"].items() if name != "managedFields"
    }
    return await api.request(
        "PATCH",
        _RESOURCES[key.kind].path(key.namespace, key.name),
        {**wanted, "metadata": metadata},
        params={"dryRun": "All", "fieldManager": manager, "force": "true"},
        content_type="application/apply-patch+yaml",
    )


async def _outcomes(
    api: Api, before: Snapshot, changes: Mapping[ObjectKey, Json], now: float
) -> dict[ObjectKey, Outcome]:
    outcomes = {}
    admitted: set[Hashable] = set()
    work = observed_states(before, changes, now)

    async def forecast() -> None:
        for key, state in work:
            outcomes[key], result = outcome(state)
            action = new_pod(result)
            if action is None or (shape := _shape(action)) in admitted:
                continue
            if message := await _rejection(api, action.desired):
                rejection = Rejection(action.desired.fingerprints, message, now + 1)
                outcomes[key], _ = outcome(replace(state, rejection=rejection))
            else:
                admitted.add(shape)

    await asyncio.gather(*(forecast() for _ in range(_DRY_RUNS_AT_ONCE)))
    return outcomes


def _shape(action: CreatePod | DryRunPod) -> Hashable:
    """Equal for pods that differ only in their user, so that one dry run can pass them all."""
    runtime = action.desired.runtime
    overrides = runtime.spec.model_dump_json(exclude={"user", "agent"})
    # Against a quota, a replacement has the old pod's share to use and a first pod has not.
    return isinstance(action, DryRunPod), runtime.metadata.namespace, overrides


async def _rejection(api: Api, desired: DesiredPod) -> str | None:
    try:
        await dry_run_pod(api, desired, owned=False)
    except PodRejected as rejected:
        if "cannot create resource" not in str(rejected):
            return str(rejected)
        _warn_not_tried()
    return None


@functools.cache  # once
def _warn_not_tried() -> None:
    output.remark("warning: you may not create pods, so the new pod was not tried out")


def _describe(outcomes: Mapping[ObjectKey, Outcome]) -> Iterator[str]:
    rows = [
        (
            key.namespace,
            key.name,
            forecast.effect,
            forecast.cause or "-",
            _wait(forecast),
            forecast.message,
        )
        for key, forecast in outcomes.items()
        if forecast.effect is not Effect.NONE
    ]
    yield from output.table(["NAMESPACE", "NAME", "EFFECT", "CAUSE", "WAITS FOR", "DETAIL"], rows)
    counts = Counter(forecast.effect for forecast in outcomes.values())
    held = sum(forecast.waits_for == "hold" for forecast in outcomes.values())
    yield (
        f"{counts[Effect.START]} to start, {counts[Effect.REPLACE]} to replace ({held} held),"
        f" {counts[Effect.STOP]} to stop, {counts[Effect.REFUSE]} refused,"
        f" {counts[Effect.NONE]} unchanged"
    )


def _wait(forecast: Outcome) -> str:
    return f"hold until {forecast.held_until}" if forecast.held_until else forecast.waits_for or "-"
