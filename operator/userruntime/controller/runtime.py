"""The UserRuntime reconciler: observe, decide, act."""

from typing import Any

from userruntime.controller.events import EventRecorder
from userruntime.controller.executor import Executor
from userruntime.controller.records import RuntimeRecord
from userruntime.controller.rejections import Rejections
from userruntime.controller.store import Store
from userruntime.kube.api import REQUEST_ERRORS, Api, ApiError
from userruntime.kube.pods import PodRejected
from userruntime.kube.resources import PODS, RUNTIMES, Resource
from userruntime.manager.cache import Cache, Key
from userruntime.manager.controller import Requeue
from userruntime.manager.queue import Priority
from userruntime.reconcile.actions import CreatePod, DryRunPod
from userruntime.reconcile.decide import decide
from userruntime.reconcile.rollout import Progress, RolloutState, failure_message, rollout_state
from userruntime.reconcile.state import ObservedState

_DEFERRED_STATUS_SECONDS = 2
# So that a burst of runtimes costs their profile a few reconciles, and not one each.
_PROFILE_BATCH_SECONDS = 0.05


class RuntimeReconciler:
    """Brings one runtime's pod and status in line with its spec and its profile."""

    def __init__(self, api: Api, store: Store, events: EventRecorder) -> None:
        self._api = api
        self._store = store
        self._events = events
        self._rejections = Rejections()

    async def reconcile(self, key: Key) -> Requeue | None:
        try:
            return await self._reconcile(key)
        except Exception as error:
            self._store.cache_is_current.discard(key)  # a failed write may have taken effect
            if not isinstance(error, REQUEST_ERRORS) and (record := self._store.runtimes.get(key)):
                self._set_rollout_state(key, record, Progress.FAILED, "see the log")
            raise

    async def _reconcile(self, key: Key) -> Requeue | None:
        store = self._store
        record = store.runtimes.get(key)
        if record is None:
            self._rejections.forget(key)
            return None
        if store.status_can_wait(key, record):
            return Requeue(_DEFERRED_STATUS_SECONDS, Priority.ROUTINE)

        # There is no await from here until the slot is reserved, so no two runtimes can take the
        # same one. If an action then fails, it stays reserved until the retry knows the outcome.
        rollout = store.rollouts[record.profile_name]
        rollout.reserve_slot(key, False)
        state = self._observe(key, record)
        result = decide(state)
        replacement = result.status.replacement
        rollout.reserve_slot(key, replacement is not None and replacement.holds_slot)
        store.record(key, record.profile_name, result)
        self._set_rollout_state(key, record, rollout_state(result), failure_message(result.status))

        # Never act on a cache that may have missed a write. Nobody has acted on a new runtime yet.
        if result.actions and key not in store.cache_is_current and not record.is_new:
            await self._refresh(key)
            return await self._reconcile(key)

        executor = Executor(self._api, store, self._events, state.runtime)
        for action in result.actions:
            if not isinstance(action, CreatePod | DryRunPod):
                await executor.run(action)
            elif not await self._submit_pod(key, executor, action):
                return None

        rollout.reserve_slot(key, False)  # if it holds one, its stored status now says so
        store.admit_waiting(record.profile_name)
        if result.requeue_at is None:
            return None
        return Requeue(result.requeue_at - store.clock(), Priority.CREATE)

    def _observe(self, key: Key, record: RuntimeRecord) -> ObservedState:
        store = self._store
        profiles = store.validated_profiles()
        profile = profiles.valid.get(record.profile_name)
        rollout = store.rollouts[record.profile_name]
        pod = store.pod(key)
        warning = store.setup_failures.get(pod.uid) if pod else None
        return ObservedState(
            now=store.clock(),
            settings=store.settings,
            profiles=profiles,
            runtime=record.parse(),
            pod=pod,
            deleted_pod=store.deleted_pods.get(key),
            home=store.home_index.get(record.user),
            inventory=store.inventory,
            nodes=store.node_index,
            free_slots=rollout.free_slots(profile.spec.rollout) if profile else 0,
            rejection=self._rejections.get(key),
            setup_failure=warning.message if warning else None,
            trial=store.trial(record.profile_name),
            pulls=store.pulls,
            kept_places=store.places.kept,
            contested_nodes=store.places.contested,
            leading_since=store.leading_since,
            renewals_seen_at=store.renewals_seen_at.get(key, {}),
        )

    def _set_rollout_state(
        self, key: Key, record: RuntimeRecord, state: RolloutState, failure: str
    ) -> None:
        self._store.rollouts[record.profile_name].set_state(key, state, failure)
        self._store.profile_queue.add_after(record.profile_name, _PROFILE_BATCH_SECONDS)

    async def _refresh(self, key: Key) -> None:
        """Reads the runtime and its pod from the API server into the caches."""
        await self._read(RUNTIMES, self._store.runtimes, key)
        if (pods := self._store.pods.get(key.namespace)) and pods.synced:
            await self._read(PODS, pods, key)
        if self._store.runtimes.get(key):
            self._store.cache_is_current.add(key)

    async def _read(self, resource: Resource, cache: Cache[Any], key: Key) -> None:
        cached = cache.get(key)
        if body := await self._api.find(resource.path(*key)):
            cache.put(body)
        elif cached:
            cache.forget(key, cached.uid)

    async def _submit_pod(
        self, key: Key, executor: Executor, action: CreatePod | DryRunPod
    ) -> bool:
        """Whether the API server took the pod. If that is news, requeues to put it in status."""
        store = self._store
        try:
            await executor.run(action)
        except (PodRejected, ApiError, TimeoutError) as error:
            if not isinstance(error, PodRejected):
                is_stale = isinstance(error, ApiError) and error.is_stale
                if is_stale or not self._rejections.error_has_lasted(key, store.clock()):
                    raise
                store.cache_is_current.discard(key)
            message = str(error) or "the API server does not answer"
            is_refusal = isinstance(error, PodRejected)
            self._rejections.add(key, action.desired, message, store.clock(), is_refusal=is_refusal)
            store.runtime_queue.add(key, Priority.CREATE)
            return False
        if self._rejections.forget(key):
            store.runtime_queue.add(key, Priority.CREATE)
        return True
