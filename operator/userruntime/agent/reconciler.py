"""The node agent's reconciler."""

import asyncio
import logging
import time
from functools import partial

from userruntime.agent.cgroups import has_cgroup
from userruntime.agent.clearance import Clearances, Cleared
from userruntime.agent.directories import prepare, provide_subdirectories
from userruntime.agent.pods import LocalPod, read_local_pod, set_condition
from userruntime.agent.roots import AgentVolumes, Roots
from userruntime.agent.threads import in_own_thread
from userruntime.api import names
from userruntime.api.home import Home
from userruntime.api.reasons import ClearanceReason, Reason, Refusal
from userruntime.api.settings import Settings
from userruntime.kube.api import Api
from userruntime.kube.homes import find_settled_home
from userruntime.manager.cache import Cache, Key
from userruntime.manager.controller import Controller, Requeue
from userruntime.manager.queue import Backoff, WorkQueue
from userruntime.mounts.planner import PlannedMount
from userruntime.pod.fingerprints import mount_fingerprint

log = logging.getLogger(__name__)

# More than a node has pods, so a hung filesystem holds up only the pods that use it.
_WORKERS = 1000
_RETRY = Requeue(2)
_CHECK_WORKING_DIRECTORY = Requeue(1)
_POLL_PROCESSES = Requeue(0.2)
_FILESYSTEM_SECONDS = 10
# A normal start is over by then. Until then we write no condition, which saves a write per start.
_SILENT_SECONDS = 4
# By then the kubelet retries a missing volume only every 8 s or more, so a new pod is quicker.
_LATE_SECONDS = 8
_ROUTINE_WAITS = (Reason.WAITING_FOR_PREVIOUS_POD, Reason.WAITING_FOR_NODE_AGENT)


class ClearanceReconciler:
    """Clears each pod on this node to start, or says in a condition on the pod why it may not."""

    def __init__(self, api: Api, settings: Settings, node: str, volumes: AgentVolumes) -> None:
        self._api = api
        self._node = node
        self._volumes = volumes
        self.roots = Roots(settings, volumes.roots, volumes.state)
        self.pods = {
            namespace: Cache(read_local_pod, self._pod_changed)
            for namespace in settings.runtime_namespaces
        }
        # A first pod's home is only milliseconds behind it, so the first retries are quick.
        self._retries = Backoff(first=0.02, longest=_RETRY.after)
        self._clearances = Clearances(volumes.clearances)
        self._queue: WorkQueue[Key] = WorkQueue()
        self._seen_to_finish: set[Cleared] = set()

    async def run(self) -> None:
        for key in self._clearances.pods:
            self._queue.add(key)
        backoff = Backoff(first=0.2, longest=10)
        await Controller(
            "pod", self._queue, self.reconcile, backoff=backoff, workers=_WORKERS
        ).run()

    async def reconcile(self, key: Key) -> Requeue | None:
        pods = self.pods.get(key.namespace)
        if pods and not pods.synced:
            return _RETRY
        local = pods.get(key) if pods else None
        predecessor = self._retire_predecessors(key, local)
        if local is None or local.token is None or local.observed.terminal:
            return _RETRY if predecessor else None

        pod, cleared = local.observed, Cleared(local.uid, local.token)
        waited = time.time() - (pod.scheduled.since if pod.scheduled else pod.created_at)
        refused_before = pod.cleared is not None and not pod.cleared.is_true
        if not self._clearances.is_granted(key, cleared):
            if pod.terminating and not pod.started:
                return None
            try:
                if predecessor:
                    message = f"pod {predecessor.uid} still has processes on {self._node}"
                    raise Refusal(Reason.WAITING_FOR_PREVIOUS_POD, message)
                await self._prepare_directories(key, local)
            except Refusal as refusal:
                if refusal.reason not in _ROUTINE_WAITS or waited > _SILENT_SECONDS:
                    await self._report(key, local, refusal.reason, refusal.message)
                return _POLL_PROCESSES if predecessor else Requeue(self._retries.next_delay(key))
            # If the replacement for a late pod seems late as well, our clock is wrong: clear it.
            clock_is_off = local.config and local.config.recreated and not refused_before
            if waited > _LATE_SECONDS and not pod.started and not clock_is_off:
                # No file: the kubelet might still start this pod while the operator deletes it.
                message = "the directories are ready, but the kubelet may not look for minutes"
                await self._report(key, local, ClearanceReason.CLEARED_LATE, message)
                return None
            self._clearances.grant(key, cleared)

        if refused_before or (pod.cleared is None and not pod.started):
            if not refused_before and waited < _SILENT_SECONDS:
                return Requeue(_SILENT_SECONDS - waited)
            await self._report(key, local, ClearanceReason.CLEARED, "the directories are ready")
        if working := [needed for needed in local.subdirectories if needed.is_working_directory]:
            await in_own_thread(
                partial(provide_subdirectories, self.roots, working, local.identity)
            )
            return _CHECK_WORKING_DIRECTORY
        return None

    def _retire_predecessors(self, key: Key, current: LocalPod | None) -> Cleared | None:
        """Withdraws the clearances of earlier pods of this name. Returns one that still runs."""
        running = None
        for pod in list(self._clearances.pods.get(key, ())):
            if current and pod.uid == current.uid:
                continue
            self._clearances.withdraw(pod)
            if self._may_have_processes(pod):
                running = pod
            else:
                self._clearances.forget(key, pod)
                self._seen_to_finish.discard(pod)
        return running

    def _may_have_processes(self, pod: Cleared) -> bool:
        """A force-deleted pod leaves the API before its containers have ended."""
        return pod not in self._seen_to_finish and has_cgroup(self._volumes.cgroups, pod.uid)

    async def _prepare_directories(self, key: Key, local: LocalPod) -> None:
        mounts, config = local.observed.host_mounts, local.config
        if config is None or local.observed.fingerprints.mounts != mount_fingerprint(mounts):
            message = "the pod's mounts do not match its mount fingerprint; admission altered them"
            raise Refusal(Reason.INVALID_MOUNTS, message)
        home = await self._require_home(config.user) if config.node_local else None
        planned = [PlannedMount(mount, config.mounts[mount.name]) for mount in mounts]

        def job() -> None:
            prepare(
                self.roots,
                planned,
                local.identity,
                history=home and self._volumes.state / f"home-{home.uid}",  # a new home has none
                expects_data=config.expects_data,
            )
            provide_subdirectories(self.roots, local.subdirectories, local.identity)

        preparing = in_own_thread(job)
        if not (await asyncio.wait([preparing], timeout=_FILESYSTEM_SECONDS))[0]:
            host_paths = ", ".join(mount.host_path for mount in mounts)
            message = f"the filesystem does not answer under one of: {host_paths}"
            try:
                await self._report(key, local, Reason.DIRECTORY_NOT_WRITABLE, message)
            finally:
                await asyncio.wait([preparing])  # so that hung threads cannot pile up
        await preparing

    async def _require_home(self, user: str) -> Home:
        """Not from a cache: `move` relies on it that no pod starts once it has marked the home."""
        home = await find_settled_home(self._api, user)
        if home is None or home.node != self._node or home.moving_to:
            message = f"no UserHome of user {user} names {self._node}"
            raise Refusal(Reason.WAITING_FOR_NODE_AGENT, message)
        return home

    async def _report(self, key: Key, local: LocalPod, reason: str, message: str) -> None:
        present = local.observed.cleared
        if present and (present.reason, present.message) == (reason, message):
            return
        is_cleared = reason is ClearanceReason.CLEARED
        updated = await set_condition(
            self._api, key, local.uid, names.CLEARED_CONDITION, is_cleared, reason, message
        )
        self.pods[key.namespace].put(updated)
        if not is_cleared:
            log.warning(message, extra={"pod": str(key), "reason": reason})

    def _pod_changed(self, key: Key, _: LocalPod | None, new: LocalPod | None) -> None:
        if new is None:
            self._retries.reset(key)
        elif new.observed.finished:
            cleared = self._clearances.pods.get(key, ())
            self._seen_to_finish.update(pod for pod in cleared if pod.uid == new.uid)
        self._queue.add(key)
