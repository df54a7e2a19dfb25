"""Wires the operator together."""

import asyncio
import logging
from functools import partial
from http import HTTPStatus

from prometheus_client import REGISTRY

from userruntime.api.names import API_VERSION
from userruntime.api.settings import Settings
from userruntime.controller.events import EventRecorder
from userruntime.controller.metrics import StoreMetrics
from userruntime.controller.profile import ProfileReconciler
from userruntime.controller.runtime import RuntimeReconciler
from userruntime.controller.store import Store
from userruntime.kube.api import REQUEST_ERRORS, Api, ApiError
from userruntime.kube.credentials import Credentials
from userruntime.kube.resources import DATA_NODES, EVENTS, HOMES, NODES, PODS, PROFILES, RUNTIMES
from userruntime.manager.cache import Key
from userruntime.manager.controller import Controller
from userruntime.manager.informer import Informer
from userruntime.manager.lease import Lease
from userruntime.manager.metrics import count_request
from userruntime.manager.queue import Backoff
from userruntime.manager.serve import run, serve
from userruntime.pod.warnings import WARNINGS

log = logging.getLogger(__name__)

_WORKERS = 24
_USER_AGENT = "userruntime-operator"


def main() -> None:
    run(_operate)


async def _operate() -> None:
    settings = Settings.from_environment()
    credentials = await Credentials.load()
    store = Store(settings)
    connect = partial(Api, credentials, agent=_USER_AGENT, middlewares=[count_request])
    async with connect() as api, connect() as leader_api:
        lease = Lease(api, settings.system_namespace)
        leader_api.before_request = lease.check
        REGISTRY.register(StoreMetrics(store, lambda: lease.held))
        informers = [
            Informer(api, RUNTIMES, store.runtimes),
            Informer(api, PROFILES, store.profiles),
            Informer(api, HOMES, store.homes),
            Informer(api, NODES, store.nodes),
            Informer(api, DATA_NODES, store.reports),
            *(Informer(api, PODS, pods, namespace=name) for name, pods in store.pods.items()),
            *(
                Informer(api, EVENTS, warnings, namespace=name, field_selector=WARNINGS)
                for name, warnings in store.warnings.items()
            ),
        ]
        await serve(informers, partial(lease.lead, partial(run_controllers, leader_api, store)))


async def run_controllers(api: Api, store: Store, workers: int = _WORKERS) -> None:
    """What the leader does, until it is cancelled."""
    await _catch_up(api, store)
    store.start_leading()
    try:
        # Workers may post an Event until they have stopped, so its group has to end after theirs.
        async with asyncio.TaskGroup() as posting, asyncio.TaskGroup() as tasks:
            runtimes = Controller(
                "runtime",
                store.runtime_queue,
                RuntimeReconciler(api, store, EventRecorder(api, posting)).reconcile,
                backoff=Backoff(first=0.02, longest=30),
                workers=workers,
            )
            profiles = Controller(
                "profile",
                store.profile_queue,
                ProfileReconciler(api, store).reconcile,
                backoff=Backoff(first=0.2, longest=30),
            )
            tasks.create_task(runtimes.run())
            tasks.create_task(profiles.run())
    finally:
        store.leading = False


async def _catch_up(api: Api, store: Store) -> None:
    """A standby's caches can lag. Reads the profiles, the disks' reports and the slots again."""
    while True:
        try:
            async for profile in api.list(PROFILES.path()):
                store.profiles.put(profile)
            async for report in api.list(DATA_NODES.path()):
                store.reports.put(report)
            await _create_default_profile(api, store)
            in_slot = "status.replacement.holdsSlot=true"
            async for runtime in api.list(RUNTIMES.path(), fieldSelector=in_slot):
                store.runtimes.put(runtime)
        except REQUEST_ERRORS as error:
            log.warning("cannot catch up: %r", error)
            await asyncio.sleep(1)
        else:
            return


async def _create_default_profile(api: Api, store: Store) -> None:
    """The chart cannot: no installer applies a CRD and an object of its kind in one step."""
    spec = store.settings.default_profile
    if spec is None or store.profiles.get(Key("", "default")):
        return
    metadata = {"name": "default"}
    body = {"apiVersion": API_VERSION, "kind": "RuntimeProfile", "metadata": metadata, "spec": spec}
    try:
        store.profiles.put(await api.request("POST", PROFILES.path(), body))
    except ApiError as error:
        if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise
        log.warning("the default profile was not created: %s", error)
