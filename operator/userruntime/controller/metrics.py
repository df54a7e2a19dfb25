"""The operator's Prometheus metrics. Gauges are read from the store at each scrape."""

import collections
import time
from collections.abc import Callable, Iterator
from operator import attrgetter

from prometheus_client import Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from userruntime.api.meta import UP_TO_DATE, find_condition
from userruntime.api.reasons import Cause
from userruntime.api.runtime import RuntimeStatus
from userruntime.api.sizes import parse_size
from userruntime.controller.store import Store
from userruntime.pod.observed import ObservedPod

REPLACEMENTS = Counter("userruntime_replacements", "Pods replaced, by cause.", ["cause"])
for cause in Cause:
    REPLACEMENTS.labels(cause)  # rate() misses the first increase of a series that starts at 1

_START_SECONDS = Histogram(
    "userruntime_start_seconds",
    "From a pod's creationTimestamp until its runtime was first reported Ready.",
    buckets=(1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 600),
)
_ROLLOUT_COUNTS = ("updated", "updating", "waiting", "failed", "stopped")


def observe_start(old: RuntimeStatus, new: RuntimeStatus, pod: ObservedPod | None) -> None:
    """Call it once `new` has been written."""
    counted = old.pod_uid == new.pod_uid and old.first_ready_at
    if new.first_ready_at and not counted and pod and pod.uid == new.pod_uid:
        _START_SECONDS.observe(time.time() - pod.created_at)


class StoreMetrics(Collector):
    """The gauges. A standby reports none but `leader`, so that sums over replicas are right."""

    def __init__(self, store: Store, leads: Callable[[], bool]) -> None:
        self._store = store
        self._leads = leads

    def collect(self) -> Iterator[Metric]:
        leads = self._leads()
        yield GaugeMetricFamily("userruntime_leader", "1 on the replica that acts.", int(leads))
        if leads:
            yield GaugeMetricFamily(
                "userruntime_queue_depth",
                "Runtimes that wait for a worker.",
                len(self._store.runtime_queue),
            )
            yield self._runtimes()
            yield from self._rollouts()
            yield self._stray_copies()
            yield self._quotas()

    def _runtimes(self) -> Metric:
        gauge = GaugeMetricFamily(
            "userruntime_runtimes",
            "Runtimes, by phase and by the reason of their Ready condition.",
            labels=["profile", "phase", "reason"],
        )
        records = self._store.runtimes.records.values()
        states = collections.Counter(map(attrgetter("profile_name", "phase", "reason"), records))
        for labels, count in states.items():
            gauge.add_metric(labels, count)
        return gauge

    def _quotas(self) -> Metric:
        limits: dict[str, int] = {}
        for record in self._store.runtimes.records.values():
            if record.quota:
                limit = parse_size(record.quota)
                limits[record.user] = min(limit, limits.get(record.user, limit))
        meaning = "The disk quota of each user who has one, and has run."
        gauge = GaugeMetricFamily("userruntime_user_quota_bytes", meaning, labels=["user"])
        for user, limit in limits.items():
            gauge.add_metric([user], limit)
        return gauge

    def _stray_copies(self) -> Metric:
        inventory, homes = self._store.inventory, self._store.home_index
        count = 0
        for user in inventory.users():
            home = homes.get(user)
            count += bool(inventory.strays(user, home.node if home else inventory.holders(user)[0]))
        meaning = "Users who have directories on a node that is not their home."
        return GaugeMetricFamily("userruntime_stray_copies", meaning, count)

    def _rollouts(self) -> tuple[Metric, Metric]:
        counts = GaugeMetricFamily(
            "userruntime_rollout_runtimes",
            "The counts in a profile's status.",
            labels=["profile", "state"],
        )
        reasons = GaugeMetricFamily(
            "userruntime_rollout_status",
            "1 for the reason of a profile's UpToDate condition.",
            labels=["profile", "reason"],
        )
        for name, profile in self._store.parsed_profiles.items():
            for state in _ROLLOUT_COUNTS:
                counts.add_metric([name, state], getattr(profile.status, state))
            if condition := find_condition(profile.status.conditions, UP_TO_DATE):
                reasons.add_metric([name, condition.reason], 1)
        return counts, reasons
