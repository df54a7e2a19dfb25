"""`plan`: reads the cluster, lays the files over it, and prints the forecast. It writes nothing."""

import asyncio
import functools
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

import orjson
from pydantic import ValidationError

from userruntime.api.names import digest
from userruntime.api.node import read_node
from userruntime.api.schema import Json, Model
from userruntime.api.stored import read_stored
from userruntime.api.times import format_time
from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.manifests.findings import common_findings
from userruntime.cli.manifests.forecast import (
    Effect,
    Outcome,
    Snapshot,
    applied,
    changed_immutable,
    fails_already,
    new_pod,
    observed_states,
    outcome,
)
from userruntime.cli.manifests.reading import ObjectKey, Reading
from userruntime.cli.manifests.schema_check import KINDS, without_nulls
from userruntime.cli.manifests.sources import Sources
from userruntime.cli.manifests.validate import read_files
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


async def plan(cluster: Cluster, sources: Sources, manager: str | None) -> int:
    """With a field `manager`, the files are to be applied on the server's side."""
    with output.Progress("plan") as progress:
        reading = read_files(cluster.flags, sources, cluster.api.credentials.namespace, progress)
        for finding in reading.findings:
            output.remark(str(finding))
        if reading.errors:
            raise Problem("the API server would refuse these files")
        progress.say("reading the cluster")
        before, now = await _snapshot(cluster), time.time()
        if newer := next(filter(_has_unknown_fields, before.objects.items()), None):
            output.remark(
                f"warning: {newer[0]} has fields that this plugin does not know, so the forecast"
                " may be wrong; upgrade the plugin"
            )
        changes = await _changes(cluster.api, reading, before, manager, now)
        outcomes = await _outcomes(cluster.api, before, changes, now, progress)
        old = before.profiles()
        new = replace(before, objects={**before.objects, **changes}).profiles()
        findings = list(common_findings(reading, before.settings, new, before.objects))

    for finding in findings:
        output.remark(str(finding))
    reading.findings += findings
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
    data = {
        "invalidProfiles": invalid,
        "runtimes": runtimes,
        "findings": [finding.as_json() for finding in reading.findings],
    }
    output.show(cluster.flags, data, [*invalid, *_describe(outcomes, len(reading.errors))])
    refused = any(forecast.effect is Effect.REFUSE for forecast in outcomes.values())
    return 1 if invalid or refused or reading.errors else 0


def _has_unknown_fields(stored: tuple[ObjectKey, Json]) -> bool:
    key, body = stored
    try:
        KINDS[key.kind].model_validate({"metadata": {"name": key.name}, "spec": body["spec"]})
    except ValidationError:
        return True
    return False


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
        for key, manifest in work:
            live = before.objects.get(key)
            try:
                if live is None:
                    born = {"uid": digest(str(key), 32), "resourceVersion": "0", "generation": 1}
                    body = manifest.model().as_json()
                    body["metadata"] |= born | {"creationTimestamp": format_time(now)}
                    changes[key] = body
                elif manager:
                    changes[key] = await _applied_on_server(api, key, manifest.body, manager)
                else:
                    changes[key] = _applied_here(key, live, manifest.body)
            except (ApiError, Problem) as error:
                raise Problem(f"{manifest.place}: {error}") from None

    await asyncio.gather(*(settle() for _ in range(_DRY_RUNS_AT_ONCE)))
    return changes


def _applied_here(key: ObjectKey, live: Json, wanted: Json) -> Json:
    metadata = live["metadata"]
    previous = orjson.loads(metadata.get("annotations", {}).get(_LAST_APPLIED, "{}"))
    merged = without_nulls(applied(live, previous, wanted))
    old, spec = (_known_spec(key, {**live, "spec": body["spec"]}) for body in (live, merged))
    if field := changed_immutable(old, spec):
        raise Problem(f"spec.{field} of {key} cannot change; create another {key.kind}")
    updates = {
        "generation": metadata["generation"] + (spec != old),
        "annotations": merged["metadata"].get("annotations", {}),
    }
    return {**live, "metadata": metadata | updates, "spec": live["spec"] if spec == old else spec}


def _known_spec(key: ObjectKey, body: Json) -> Json:
    model: type[Model] = KINDS[key.kind]
    spec: Json = read_stored(model, body).as_json()["spec"]
    return spec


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
    api: Api,
    before: Snapshot,
    changes: Mapping[ObjectKey, Json],
    now: float,
    progress: output.Progress,
) -> dict[ObjectKey, Outcome]:
    outcomes = {}
    admitted: set[Hashable] = set()
    work = observed_states(before, changes, now)

    async def forecast() -> None:
        for key, state in work:
            outcomes[key], result = outcome(state)
            progress.say(f"decided on {output.counted(len(outcomes), 'runtime')}")
            action = new_pod(result)
            if action and (shape := _shape(action)) not in admitted:
                if message := await _rejection(api, action.desired):
                    rejection = Rejection(action.desired.fingerprints, message, now + 1)
                    outcomes[key], _ = outcome(replace(state, rejection=rejection))
                else:
                    admitted.add(shape)
            refused = outcomes[key].effect is Effect.REFUSE
            if refused and fails_already(outcomes[key], state, before, changes):
                outcomes[key] = outcomes[key]._replace(effect=Effect.STILL_FAILING)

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


def _describe(outcomes: Mapping[ObjectKey, Outcome], errors: int) -> Iterator[str]:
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
    header = ["NAMESPACE", "NAME", "EFFECT", "CAUSE", "WAITS FOR", "DETAIL"]
    yield from output.prose_table(header, rows)
    counts = Counter(forecast.effect for forecast in outcomes.values())
    held = sum(forecast.waits_for == "hold" for forecast in outcomes.values())
    failing = counts[Effect.STILL_FAILING]
    yield (
        f"{counts[Effect.START]} to start, {counts[Effect.REPLACE]} to replace ({held} held),"
        f" {counts[Effect.STOP]} to stop, {counts[Effect.REFUSE]} refused,"
        f" {counts[Effect.NONE]} unchanged"
        + (f", {failing} still failing" if failing else "")
        + (f"; {output.counted(errors, 'error')} in the files" if errors else "")
    )


def _wait(forecast: Outcome) -> str:
    return f"hold until {forecast.held_until}" if forecast.held_until else forecast.waits_for or "-"
