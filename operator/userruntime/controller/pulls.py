"""Keeps track of the pods that pull images, and of the runtimes that rely on each."""

import logging
from collections import Counter

from userruntime.kube.api import Api, ApiError
from userruntime.kube.pods import STRICT
from userruntime.kube.resources import PODS
from userruntime.manager.cache import Cache, Key
from userruntime.pod.admission import is_rejection
from userruntime.pod.observed import ObservedPod
from userruntime.pod.pull import Pull, build_pull_pod
from userruntime.reconcile.state import PullState

log = logging.getLogger(__name__)


class PullTracker:
    """A pod that has finished stays while it is relied on: it is the record of its pull."""

    def __init__(self, pods: dict[str, Cache[ObservedPod]]) -> None:
        self._caches = pods
        self._pods: dict[Key, ObservedPod] = {}
        self._pull_of: dict[Key, Key] = {}
        self._users: dict[Key, set[Key]] = {}
        self._impossible: set[Key] = set()
        self._in_use: Counter[tuple[str | None, str]] = Counter()
        """For each node and image, how many ready pods run it."""

    def progress(self, pull: Pull) -> tuple[PullState, ObservedPod | None]:
        pod = self._pods.get(key := Key(pull.namespace, pull.name))
        is_in_use = all(self._in_use[pull.node, image] for image in pull.images)
        if is_in_use or key in self._impossible or (pod and pod.has_pulled):
            return PullState.OVER, None
        return PullState.UNDER_WAY if pod else PullState.NOT_BEGUN, pod

    def pod_changed(self, key: Key, old: ObservedPod | None, new: ObservedPod | None) -> set[Key]:
        """Returns the runtimes that rely on this pod."""
        for pod, change in ((old, -1), (new, 1)):
            if pod and pod.is_ready and not pod.pulls_for:
                self._in_use.update({(pod.node, image): change for image in pod.images})
        if new and new.pulls_for:
            self._pods[key] = new
        else:
            self._pods.pop(key, None)
        return self._users.get(key, set())

    def rely(self, runtime: Key, pull: Pull | None) -> None:
        key = pull and Key(pull.namespace, pull.name)
        if (old := self._pull_of.pop(runtime, None)) and old != key:
            self._users[old].discard(runtime)
            if not self._users[old]:
                del self._users[old]
                self._impossible.discard(old)
        if key:
            self._pull_of[runtime] = key
            self._users.setdefault(key, set()).add(runtime)

    async def start(self, api: Api, pull: Pull, profile_uid: str) -> set[Key]:
        """If there can be no such pod, returns the runtimes that must go ahead without it."""
        key, body = Key(pull.namespace, pull.name), build_pull_pod(pull, profile_uid)
        try:
            created = await api.request("POST", PODS.path(key.namespace), body, params=STRICT)
        except ApiError as error:
            is_taken = self._caches[key.namespace].get(key) and key not in self._pods
            if not (is_taken or is_rejection(error.code, error.message)):
                if error.is_stale:
                    return set()
                raise
            log.warning("cannot pull ahead of a replacement: %s", error, extra={"pod": str(key)})
            self._impossible.add(key)
            return self._users.get(key, set())
        self._caches[key.namespace].put(created)
        return set()

    async def clear_away(self, api: Api, profile_name: str) -> None:
        for key, pod in list(self._pods.items()):
            if pod.pulls_for == profile_name and key not in self._users and not pod.terminating:
                options = {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": 0}
                try:
                    await api.request("DELETE", PODS.path(*key), options)
                except ApiError as error:
                    if not error.is_stale:
                        raise
                self._caches[key.namespace].forget(key, pod.uid)
