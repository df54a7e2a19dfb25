"""Carries actions out against the API server, and puts each reply into the store."""

import logging
from http import HTTPStatus

from userruntime.api.names import HELD_LABEL
from userruntime.api.profile import RuntimeProfile
from userruntime.api.runtime import RuntimeStatus, UserRuntime
from userruntime.api.schema import Json, Model
from userruntime.controller import metrics
from userruntime.controller.events import EventRecorder
from userruntime.controller.store import Store
from userruntime.kube.api import STRATEGIC_PATCH, Api, ApiError
from userruntime.kube.homes import create_home
from userruntime.kube.pods import STRICT, create_pod, dry_run_pod
from userruntime.kube.resources import PODS, RUNTIMES, Resource
from userruntime.manager.cache import Key
from userruntime.pod.build import owner_reference
from userruntime.pod.desired import DesiredPod
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile import actions

audit = logging.getLogger("userruntime.audit")


async def write_status(
    api: Api, resource: Resource, owner: UserRuntime | RuntimeProfile, status: Model
) -> Json:
    """Applies only to the version that we read.

    A PUT without the owner's labels and annotations would take them from their field manager,
    and server-side apply could then no longer remove them.
    """
    metadata = owner.metadata
    patch: list[Json] = [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata.resource_version},
        {"op": "add", "path": "/status", "value": status.as_json()},
    ]
    path = resource.path(metadata.namespace, metadata.name, "status")
    return await api.json_patch(path, patch)


class Executor:
    """Runs the actions of one reconcile of one runtime."""

    def __init__(self, api: Api, store: Store, events: EventRecorder, runtime: UserRuntime) -> None:
        self._events = events
        self._api = api
        self._store = store
        self._runtime = runtime
        self._key = Key(runtime.metadata.namespace, runtime.metadata.name)

    async def run(self, action: actions.Action) -> None:
        match action:
            case actions.CreatePod(desired):
                await self._create_pod(desired)
            case actions.DryRunPod(desired):
                await dry_run_pod(self._api, desired)
            case actions.StartPull(pull):
                store = self._store
                owner = store.parsed_profiles[pull.profile_name].metadata.uid
                store.enqueue(await store.pulls.start(self._api, pull, owner))
            case actions.DeletePod(pod, force, grace_seconds):
                await self._delete_pod(pod, grace_seconds, force=force)
            case actions.AdoptPod(pod):
                owners = [owner_reference(self._runtime)]
                await self._patch_pod(resourceVersion=str(pod.version), ownerReferences=owners)
            case actions.LabelPod(pod, held):
                await self._patch_pod(uid=pod.uid, labels={HELD_LABEL: "true" if held else None})
            case actions.ConfirmNoPod():
                if await self._api.find(PODS.path(*self._key)):
                    raise ApiError(HTTPStatus.CONFLICT, "the pod exists after all")
            case actions.CreateHome(user, node):
                self._store.homes.put(await create_home(self._api, user, node))
            case actions.WriteStatus(status):
                await self._write_status(status)
            case actions.RecordEvent(replacement):
                await self._events.record(self._runtime, replacement)
            case actions.RecordWarning(reason, message):
                self._events.warn(self._runtime, reason, message)

    async def _create_pod(self, desired: DesiredPod) -> None:
        created = await create_pod(self._api, desired)
        self._store.pods[self._key.namespace].put(created)
        details = {
            "runtime": str(self._key),
            "podUID": created["metadata"]["uid"],
            "user": self._runtime.spec.user,
            "agent": self._runtime.spec.agent,
            "profile": desired.profile.name,
            "mounts": [mount._asdict() for mount in desired.host_mounts],
        }
        audit.info("pod created", extra=details)

    async def _delete_pod(self, old: ObservedPod, grace: int | None, *, force: bool) -> None:
        options: Json = {"preconditions": _preconditions(old, force=force)}
        if force or grace:
            options["gracePeriodSeconds"] = 0 if force else grace
        pod = await self._api.request("DELETE", PODS.path(*self._key), options)
        metadata, pods = pod["metadata"], self._store.pods[self._key.namespace]
        if metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers"):
            pods.delete_by_reply(pod)
        else:
            pods.put(pod)

    async def _patch_pod(self, **metadata: object) -> None:
        path, patch = PODS.path(*self._key), {"metadata": metadata}
        pod = await self._api.request(
            "PATCH", path, patch, params=STRICT, content_type=STRATEGIC_PATCH
        )
        self._store.pods[self._key.namespace].put(pod)

    async def _write_status(self, status: RuntimeStatus) -> None:
        self._store.runtimes.put(await write_status(self._api, RUNTIMES, self._runtime, status))
        metrics.observe_start(self._runtime.status, status, self._store.pod(self._key))
        self._store.cache_is_current.add(self._key)  # the write had our version as a precondition


def _preconditions(pod: ObservedPod, *, force: bool) -> Json:
    """Pods of one runtime share a name, so a late delete must not hit the successor."""
    return {"uid": pod.uid} if force else {"uid": pod.uid, "resourceVersion": str(pod.version)}
