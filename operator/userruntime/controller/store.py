"""The operator's caches, and which runtimes and profiles each change enqueues."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from userruntime.api.data_node import NodeReport, read_report
from userruntime.api.home import Home, HomeIndex, read_home
from userruntime.api.node import Node, read_node
from userruntime.api.profile import MountLayout, RuntimeProfile
from userruntime.api.schema import describe_error
from userruntime.api.settings import Settings
from userruntime.controller.places import PlaceTracker
from userruntime.controller.pulls import PullTracker
from userruntime.controller.records import (
    ProfileRecord,
    RuntimeRecord,
    read_profile_record,
    read_runtime_record,
)
from userruntime.controller.rollout_tracker import RolloutTracker
from userruntime.controller.trials import TrialTracker
from userruntime.manager.cache import Cache, Key
from userruntime.manager.queue import Priority, WorkQueue
from userruntime.mounts.inventory import Inventory
from userruntime.mounts.profiles import ValidatedProfiles, validate_profiles
from userruntime.pod.observed import ObservedPod, read_pod
from userruntime.pod.warnings import PodWarning, read_warning
from userruntime.reconcile.decide import ReconcileResult
from userruntime.reconcile.state import DeletedPod, Trial

log = logging.getLogger(__name__)

_DELETED_POD_SECONDS = 600
_BURST_GAP_SECONDS = 0.5
_LONGEST_BURST_SECONDS = 60


class Store:
    """What the operator knows of the cluster. A standby keeps it current too."""

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self.settings = settings
        self.clock = clock
        self.runtime_queue: WorkQueue[Key] = WorkQueue()
        self.profile_queue: WorkQueue[str] = WorkQueue()

        self.leading = False
        self.leading_since = 0.0
        self.cache_is_current: set[Key] = set()
        """Runtimes for which the caches have every write that any operator has made.

        A takeover, a failed request or a gap in a watch ends that, until the next read or write.
        """

        self.runtimes = Cache(
            read_runtime_record, self._runtime_changed, self.cache_is_current.clear
        )
        self.profiles = Cache(read_profile_record, self._profile_changed)
        self.homes = Cache(read_home, self._home_changed)
        self.nodes = Cache(partial(read_node, settings=settings), self._node_changed)
        self.reports = Cache(read_report, self._report_changed)
        self.pods = {
            namespace: Cache(read_pod, self._pod_changed, self.cache_is_current.clear)
            for namespace in settings.runtime_namespaces
        }
        self.warnings = {
            namespace: Cache(read_warning, self._warning_changed)
            for namespace in settings.runtime_namespaces
        }

        self.parsed_profiles: dict[str, RuntimeProfile] = {}
        self.home_index = HomeIndex()
        self.node_index: dict[str, Node] = {}
        self.inventory = Inventory({}, {}, settings)
        self.deleted_pods: dict[Key, DeletedPod] = {}
        self.renewals_seen_at: dict[Key, dict[str, float]] = {}
        self.rollouts: defaultdict[str, RolloutTracker] = defaultdict(RolloutTracker)
        self.trials: defaultdict[str, TrialTracker] = defaultdict(TrialTracker)
        self.pulls = PullTracker(self.pods)
        self.places = PlaceTracker()
        self.setup_failures: dict[str, PodWarning] = {}
        """The newest for each pod's UID."""
        self._validated = ValidatedProfiles()
        self._profiles_edited = False
        self._last_new_runtime_at = 0.0
        self._runtimes_of_user: dict[str, tuple[Key, ...]] = {}

    def pod(self, key: Key) -> ObservedPod | None:
        pods = self.pods.get(key.namespace)
        return pods.get(key) if pods else None

    def validated_profiles(self) -> ValidatedProfiles:
        """Validates on demand, since that takes quadratic time, and enqueues whom it affects."""
        if self._profiles_edited:
            old, new = self._validated, self._validate_profiles()
            self._validated, self._profiles_edited = new, False
            # A new layout can make another profile's read-only mount show private directories.
            layout_changed = _layouts(old) != _layouts(new)
            before, after = {**old.valid, **old.invalid}, {**new.valid, **new.invalid}
            for name in before | after:
                if layout_changed or before.get(name) != after.get(name):
                    self._enqueue_profile(name)
        return self._validated

    def trial(self, name: str) -> Trial | None:
        profile = self.validated_profiles().valid.get(name)
        return self.trials[name].trial(profile, self.parsed_profiles[name]) if profile else None

    def record(self, key: Key, profile_name: str, result: ReconcileResult | None) -> None:
        """Takes in what a decision means for other runtimes. None is for one that has gone."""
        self.pulls.rely(key, result.pull if result else None)
        place = result.keeps_place_on if result else None
        self.enqueue(self.places.keep(key, place), Priority.URGENT)
        if result and result.proves_template and (trial := self.trial(profile_name)):
            self.trials[profile_name].proven = self._validated.valid[profile_name].template
            if trial.is_halted:
                self._enqueue_profile(profile_name)

    def status_can_wait(self, key: Key, record: RuntimeRecord) -> bool:
        """During a burst of new runtimes, creating their pods comes before writing "Pending"."""
        pod, now = self.pod(key), self.clock()
        if not record.is_new or pod is None or pod.node is not None:
            return False
        in_burst = now - self._last_new_runtime_at < _BURST_GAP_SECONDS
        return in_burst and now - pod.created_at < _LONGEST_BURST_SECONDS

    def admit_waiting(self, profile_name: str) -> None:
        """Enqueues the runtimes that are next in line for the profile's free rollout slots."""
        if profile := self.validated_profiles().valid.get(profile_name):
            admitted = self.rollouts[profile_name].admit_waiting(profile.spec.rollout)
            self.enqueue(admitted, Priority.CREATE)

    def start_leading(self) -> None:
        self.leading, self.leading_since = True, self.clock()
        for tracker in self.trials.values():
            tracker.proven = None  # another leader may have seen a later one work
        self.cache_is_current.clear()  # the last leader's writes may not have reached us yet
        for name in sorted({*self.parsed_profiles, *self.rollouts}):
            self._enqueue_profile(name)

    def enqueue(self, keys: Iterable[Key], priority: Priority = Priority.ROUTINE) -> None:
        for key in keys:
            self.runtime_queue.add(key, priority)

    def _enqueue_profile(self, name: str) -> None:
        """The profile, and every runtime that depends on it."""
        rollout = self.rollouts[name]
        rollout.pending |= rollout.members
        self.enqueue(sorted(rollout.members))
        for pods in self.pods.values():  # a pod's runtime may name another profile by now
            self.enqueue(key for key, pod in pods.records.items() if pod.profile_name == name)
        self.profile_queue.add(name)

    def _validate_profiles(self) -> ValidatedProfiles:
        unreadable: dict[str, str] = {}
        self.parsed_profiles = {}
        for (_, name), record in self.profiles.records.items():
            try:
                self.parsed_profiles[name] = RuntimeProfile.model_validate(record.body)
            except ValidationError as error:
                unreadable[name] = f"RuntimeProfile {name} cannot be read: {describe_error(error)}"
                log.error(unreadable[name])
        validated = validate_profiles(
            self.parsed_profiles.values(), self.settings, self.inventory.user_paths
        )
        return replace(validated, invalid={**validated.invalid, **unreadable})

    def _profile_changed(
        self, key: Key, old: ProfileRecord | None, new: ProfileRecord | None
    ) -> None:
        if not old or not new or old.validation_input != new.validation_input:
            self._profiles_edited = True
            if not old or not new or old.uid != new.uid:
                self.trials[key.name].proven = None
        elif not self._profiles_edited and key.name in self.parsed_profiles:
            self.parsed_profiles[key.name] = RuntimeProfile.model_validate(new.body)  # new counts
        self.profile_queue.add(key.name)

    def _runtime_changed(
        self, key: Key, old: RuntimeRecord | None, new: RuntimeRecord | None
    ) -> None:
        if old and (new is None or (old.uid, old.profile_name) != (new.uid, new.profile_name)):
            self.rollouts[old.profile_name].remove(key)
            self.record(key, old.profile_name, None)
            self.cache_is_current.discard(key)
            self.profile_queue.add(old.profile_name)
            if others := tuple(k for k in self._runtimes_of_user.pop(old.user) if k != key):
                self._runtimes_of_user[old.user] = others
        if new:
            rollout = self.rollouts[new.profile_name]
            if key not in rollout.members:
                self._runtimes_of_user[new.user] = (*self._runtimes_of_user.get(new.user, ()), key)
            rollout.observe(key, stopped=new.stopped, holds_slot=new.holds_slot)
        self._follow_template_failure(key, old, new)
        seen_at = self.renewals_seen_at.pop(key, {})
        if new and new.renewals:
            now = self.clock()
            self.renewals_seen_at[key] = {id_: seen_at.get(id_, now) for id_ in new.renewals}

        if new and new.is_new:
            self._last_new_runtime_at = self.clock()
        if new or self.leading:
            self.runtime_queue.add(key, _priority(old, new))
        else:
            self.runtime_queue.discard(key)  # nothing drains a standby's queue

    def _follow_template_failure(
        self, key: Key, old: RuntimeRecord | None, new: RuntimeRecord | None
    ) -> None:
        before, after = ({r.profile_name: r.halts} if r and r.halts else {} for r in (old, new))
        for name in before | after if before != after else ():
            if self.trials[name].observe(key, before.get(name), after.get(name)):
                self._enqueue_profile(name)

    def _warning_changed(self, key: Key, old: PodWarning | None, new: PodWarning | None) -> None:
        if new and new.message:
            self.setup_failures[new.pod_uid] = new
            if self.runtimes.get(runtime := Key(key.namespace, new.pod_name)):
                self.runtime_queue.add(runtime, Priority.ROUTINE)
        elif old and self.setup_failures.get(old.pod_uid) is old:
            del self.setup_failures[old.pod_uid]

    def _pod_changed(self, key: Key, old: ObservedPod | None, new: ObservedPod | None) -> None:
        self.enqueue(self.pulls.pod_changed(key, old, new), Priority.CREATE)
        self.enqueue(self.places.pod_changed(key, old, new), Priority.URGENT)
        if new and new.pulls_for:
            self.profile_queue.add(new.pulls_for)
        deleted = self.deleted_pods
        if new:
            deleted.pop(key, None)
        elif old:
            now = self.clock()
            deleted[key] = DeletedPod(old, now)
            while deleted[oldest := next(iter(deleted))].at < now - _DELETED_POD_SECONDS:
                del deleted[oldest]
        if self.runtimes.get(key):
            # Nobody can use a pod that has no node, so its status can wait behind new pods.
            awaited = old is not None and (new is None or new.node is not None)
            self.runtime_queue.add(key, Priority.URGENT if awaited else Priority.ROUTINE)

    def _home_changed(self, _: Key, old: Home | None, new: Home | None) -> None:
        self.home_index.update(old, new)
        for home in filter(None, (old, new)):
            self.enqueue(self._runtimes_of_user.get(home.user, ()), Priority.CREATE)

    def _node_changed(self, key: Key, old: Node | None, new: Node | None) -> None:
        if new:
            self.node_index[key.name] = new
        else:
            del self.node_index[key.name]
        if old and new and old._replace(version=new.version) == new:
            return  # a heartbeat
        self._update_inventory()
        for runtime in self.runtimes.records:
            pod = self.pod(runtime)
            if pod is None or not pod.started or pod.node == key.name:
                self.runtime_queue.add(runtime, Priority.ROUTINE)

    def _report_changed(self, _: Key, old: NodeReport | None, new: NodeReport | None) -> None:
        self._update_inventory()
        if old and new and _without_users(old) == _without_users(new):
            for user in old.users ^ new.users:
                self.enqueue(self._runtimes_of_user.get(user, ()))
            return
        for runtime, record in self.runtimes.records.items():
            pod = self.pod(runtime)
            if not record.stopped and not (pod and pod.started):
                self.runtime_queue.add(runtime, Priority.CREATE)

    def _update_inventory(self) -> None:
        reports = {key.name: report for key, report in self.reports.records.items()}
        old, self.inventory = self.inventory, Inventory(reports, self.node_index, self.settings)
        self._profiles_edited |= old.user_paths != self.inventory.user_paths
        for name in self.parsed_profiles:
            self.profile_queue.add(name)


def _without_users(report: NodeReport) -> object:
    status = report.status.model_dump(exclude={"user_count": True, "disks": {"__all__": {"users"}}})
    return report.generation, status


def _priority(old: RuntimeRecord | None, new: RuntimeRecord | None) -> Priority:
    if old and new and old.holders != new.holders:
        return Priority.URGENT
    if new is None or not new.unobserved or (old and old.intent == new.intent):
        return Priority.ROUTINE
    return Priority.CREATE if new.is_new and old is None else Priority.URGENT


def _layouts(profiles: ValidatedProfiles) -> dict[str, MountLayout]:
    return {name: profile.layout for name, profile in profiles.valid.items()}
