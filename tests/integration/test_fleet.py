"""Rollouts over many runtimes, and two replicas."""

import itertools
import json
import signal
import threading
import time

import pytest

from tests.support.kube import SYSTEM_NAMESPACE, Kube
from tests.support.kubelet import MISSING_IMAGE
from tests.support.operator import Operator
from tests.support.plugin import Plugin
from tests.support.waiting import eventually
from tests.support.world import template


class Outage:
    """The most pods of a profile that were ever down at once, from the pods' own history."""

    def __init__(self, world):
        self._kube = Kube(world.kube.kubeconfig)
        self._selector = {"labelSelector": f"userruntime.dev/profile={world.id}"}
        listing = self._kube.request("GET", self._kube.path("Pod"), **self._selector)
        self.uids = {pod["metadata"]["uid"] for pod in listing["items"]}
        self.worst = 0
        self.stopped = False
        version = listing["metadata"]["resourceVersion"]
        events = self._kube.watch("Pod", resourceVersion=version, **self._selector)
        threading.Thread(target=self._follow, args=[events], daemon=True).start()

    def _follow(self, events):
        down = set()
        for event in itertools.takewhile(lambda _: not self.stopped, events):
            metadata, status = event["object"]["metadata"], event["object"]["status"]
            self.uids.add(metadata["uid"])
            up = status["phase"] == "Running" and "deletionTimestamp" not in metadata
            (down.discard if up else down.add)(metadata["name"])
            self.worst = max(self.worst, len(down))


def give_lease(world, holder):
    patch = {"spec": {"holderIdentity": holder}}
    world.kube.patch("Lease", "userruntime-operator", patch, SYSTEM_NAMESPACE)


def counts(world):
    status = world.kube.get("RuntimeProfile", world.id)["status"]
    return {key: status.get(key) for key in ("updated", "waiting", "failed")}


def start_fleet(world, size, **rollout):
    world.profile(rollout=rollout)
    names = [world.runtime(str(number)) for number in range(size)]
    eventually(lambda: counts(world)["updated"] == size, timeout=120)
    return names


def test_a_rollout_over_100_keeps_its_budget_when_the_operator_is_killed(world, operator):
    start_fleet(world, 100, maxUnavailable="5%")
    outage = Outage(world)
    world.edit_profile(template=template(image="busybox:alt"))
    for replaced in (20, 60):
        eventually(lambda: len(outage.uids) >= 100 + replaced, interval=0.01)  # noqa: B023
        operator.crash_and_restart()
    world.rollout("Complete", timeout=120)
    eventually(lambda: counts(world) == {"updated": 100, "waiting": 0, "failed": 0})
    outage.stopped = True
    assert len(outage.uids) == 200
    assert 2 <= outage.worst <= 5


def test_a_bad_image_replaces_nobody_and_a_revert_heals(world):
    names = start_fleet(world, 6, maxUnavailable=2)
    world.edit_profile(template=template(image=MISSING_IMAGE))
    assert f"{MISSING_IMAGE}: not found" in world.rollout("Halted")
    eventually(lambda: counts(world) == {"updated": 0, "waiting": 0, "failed": 6})
    assert "Halted" in world.kube.kubectl("get", "runtimeprofile", world.id).stdout
    plugin, profile = Plugin(world.kube.kubeconfig), world.kube.get("RuntimeProfile", world.id)
    unchanged = json.dumps(
        {key: profile[key] for key in ("apiVersion", "kind", "spec")}
        | {"metadata": {"name": world.id}}
    )
    assert plugin("plan", "-f", "-", stdin=unchanged).stdout.count("StillFailing") == 6
    assert "TemplateFailed" in plugin("doctor", status=None).stdout
    world.edit_profile(template=template())
    eventually(lambda: counts(world) == {"updated": 6, "waiting": 0, "failed": 0})
    assert [world.events(name) for name in names] == [[]] * 6


@pytest.fixture
def standby(kube, operator, tmp_path):
    standby = Operator(kube, tmp_path).start(lead=False)
    yield standby
    standby.stop()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_the_standby_takes_over_and_replaces_nothing_twice(world, operator, standby, ending):
    names = start_fleet(world, 12, maxUnavailable=1)
    assert not standby.leads
    world.edit_profile(template=template(image="busybox:alt"))
    eventually(lambda: world.events(min(names)), interval=0.01)
    getattr(operator, ending)()
    if ending == "stop":  # it hands the Lease back, so nobody waits for it to run out
        lease = world.kube.get("Lease", "userruntime-operator", SYSTEM_NAMESPACE)
        assert f'"identity":"{lease["spec"]["holderIdentity"]}"' not in operator.log.read_text()
    eventually(lambda: standby.leads)
    world.rollout("Complete")
    assert [len(world.events(name)) for name in names] == [1] * len(names)


def test_a_leader_that_lost_the_lease_writes_nothing(world, operator, audit):
    world.profile()
    world.rollout("Complete")
    give_lease(world, "somebody-else")
    eventually(lambda: not operator.leads)
    writes = audit()
    name = world.runtime()
    time.sleep(2)
    assert writes.writes() == []
    give_lease(world, "")
    world.ready(name)


def test_a_leader_that_was_frozen_does_not_act_on_waking(world, operator, audit):
    world.profile()
    world.rollout("Complete")
    operator.signal(signal.SIGSTOP)
    try:
        name = world.runtime()
        time.sleep(10.5)
        give_lease(world, "somebody-else")
        writes = audit()
    finally:
        operator.signal(signal.SIGCONT)
    eventually(lambda: not operator.leads)
    assert writes.writes() == []
    give_lease(world, "")
    world.ready(name)
