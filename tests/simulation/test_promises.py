"""The five promises and the rollout budget, at every step of random histories.

Users edit and hold, nodes are cut off or drained, UserHomes are lost, and time passes, also in an
outage. Events come late or twice, replies are lost, the operator dies between any
two writes, and a deposed leader's last request lands after its successor has begun.
"""

import os
import random
import re
from contextlib import suppress

import pytest

from tests.simulation.model import BAD_IMAGE, CRASHING_IMAGE, KINDS, NODES, REJECTED_IMAGE
from tests.simulation.replica import Replica, Scene
from tests.support.objects import DATA, NOTES, SHARE, UPLOADS
from tests.support.world import template
from userruntime.api.names import home_name
from userruntime.api.runtime import RuntimeStatus
from userruntime.api.times import parse_time
from userruntime.kube.api import ApiError

USERS = {"a": "ann", "a2": "ann", "b": "bob", "c": "cy", "d": "di", "e": "ed"}
BUDGET, MIN_READY = 2, 10
ROLLOUT = {"maxUnavailable": BUDGET, "minReadySeconds": MIN_READY, "busyDeadline": "Never"}
SEEDS = range(int(os.environ.get("PROMISE_SEEDS", "60")))


class History(Scene):
    """Judges each of the operator's writes against what is true, not against what it believed."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.changed = {name: {"runtimes": 0, "profiles": 0} for name in USERS}
        self.built_from = {}
        self.down = {}
        self.stops = set()
        self.holders = {}
        """For each runtime, the pod that a live holder renews its hold on."""
        self.in_flight = []
        super().__init__(rollout=ROLLOUT, lifecycle={"idleTimeout": "20m"})
        self.change_profile()
        self.operator.relist("profiles")
        self.standby = Replica(self)
        for name, user in USERS.items():
            self.add_runtime(name, user)

    def handle(self, request):
        self.note_available_pods()
        name = request.name if request.kind in ("pods", "runtimes") else None
        if name and name not in USERS:  # a pod that pulls an image
            return super().handle(request)
        before = self.objects["pods"].get(name)
        status = self.objects["runtimes"].get(name, {}).get("status")
        was_running = name in self.processes.values()
        reply = super().handle(request)
        match request.method, request.kind:
            case "POST", "pods" if "dryRun" not in request.params:
                assert not was_running, "one writer: a pod was created beside a running container"
                self._check_mounts(reply, USERS[name])
                self.built_from[reply["metadata"]["uid"]] = {
                    "runtimes": request.runtime_version,
                    "profiles": int(reply["metadata"]["labels"]["version"]),
                }
            case "DELETE", "pods" if was_running:
                assert name in self.objects["pods"], "one writer: a running pod's name was freed"
                if "deletionGracePeriodSeconds" not in before["metadata"]:
                    self._check_deletion(name, before, status)
            case "PATCH", "runtimes":
                written = RuntimeStatus.model_validate(reply["status"])
                self._check_hold(name, status, written)
                if written.phase in ("Idle", "Suspended"):
                    self.down.pop(name, None)
        return reply

    def _check_mounts(self, pod, user):
        allowed = {f"{DATA}/{name}/{user}" for name in ("uploads", "notes")}
        paths = {volume["hostPath"]["path"] for volume in pod["spec"]["volumes"]}
        (clearance,) = paths - allowed - {f"{DATA}/share"}
        assert re.fullmatch("/run/userruntime/[0-9a-f]{32}", clearance), "isolation"

    def _check_deletion(self, name, pod, status):
        uid = pod["metadata"]["uid"]
        if status["phase"] in ("Idle", "Suspended") or uid in self.stops:
            return
        built_from = self.built_from[uid]
        newer = any(self.changed[name][kind] > built_from[kind] for kind in built_from)
        assert newer, "convergence: a healthy pod was replaced with no change since it was made"
        if status["replacement"]["cause"] == "ProfileChanged" and "firstReadyAt" in status:
            self.down.setdefault(name, uid)
            assert len(self.down) <= BUDGET, f"the budget: {self.down}"

    def _check_hold(self, name, old, new):
        if new.phase in ("Idle", "Suspended"):
            self.stops.add(self.uid(name))
        annotations = self.objects["runtimes"][name]["metadata"].get("annotations", {})
        hold = annotations.get("userruntime.dev/busy-until")
        is_held = (hold and parse_time(hold) > self.now) or self.holders.get(name, 0) == self.uid(
            name
        )
        if not old or not is_held or old["phase"] != "Running":
            return
        assert new.phase != "Idle", "a held runtime was stopped"
        pod = self.objects["pods"].get(name)
        alive = pod and pod["status"]["phase"] == "Running"
        untouched = alive and "deletionGracePeriodSeconds" not in pod["metadata"]
        if untouched and new.phase == "Replacing" and new.replacement.pod_uid == self.uid(name):
            assert new.replacement.cause not in ("ProfileChanged", "RestartRequested"), "a hold"

    def note_available_pods(self):
        for name, uid in list(self.down.items()):
            pod = self.objects["pods"].get(name)
            if pod and pod["status"]["phase"] == "Running" and self.uid(name) != uid:
                ready_since = parse_time(pod["status"]["conditions"][0]["lastTransitionTime"])
                if self.now >= ready_since + MIN_READY:
                    del self.down[name]

    def change_profile(self, **spec):
        """The label tells which edit a pod was built from."""
        version = self.changed["a"]["profiles"] + 1
        labelled = {**spec.get("template", {}), "metadata": {"labels": {"version": str(version)}}}
        self.edit_profile(**{**spec, "template": labelled})
        for changes in self.changed.values():
            changes["profiles"] = version

    def user_acts(self):
        pick, name = self.random.choice, self.random.choice(list(USERS))
        match self.random.randrange(14):
            case 0:
                self.change_profile(
                    template=template(image=pick(["v1", "v2", BAD_IMAGE, CRASHING_IMAGE]))
                )
            case 1:
                self.change_profile(template=template(image=pick(["v1", "v2", REJECTED_IMAGE])))
            case 2:
                self.change_profile(mounts=pick([[UPLOADS, SHARE], [UPLOADS, SHARE, NOTES]]))
            case 3 | 4 as which:
                value = str(self.random.random())
                if which == 3:
                    self.edit(name, env=[{"name": "A", "value": value}])
                else:
                    self.annotate(name, "restart-at", value)
                version = self.objects["runtimes"][name]["metadata"]["resourceVersion"]
                self.changed[name]["runtimes"] = int(version)
            case 5:
                self.edit(name, suspend=self.random.random() < 0.3)
            case 6:
                self.annotate(name, "last-active", self.now)
            case 7:
                self.annotate(name, "busy-until", self.now + pick([5, 60, 600]))
            case 8 if (
                self.objects["pods"].get(name, {}).get("status", {}).get("phase") == "Running"
            ):
                pick([self.crash, self.delete_pod, self.lose_contact])(name)
            case 9:
                self.edit_profile(rollout={"paused": self.random.random() < 0.3})
            case 10 if self.holders.pop(name, None):
                self.release(name)
            case 10 | 11 if (
                self.objects["runtimes"][name].get("status", {}).get("phase") == "Running"
            ):
                self.holders[name] = self.status(name)["podUID"]
                self.hold(name)
            case 12:
                state = pick([{}, {}, {}, {"ready": False}, {"cordoned": True}])
                self.set_node(node := pick(NODES), **state)
                if state.get("cordoned"):
                    self.drain(node)
            case 13 if home_name(USERS[name]) in self.objects["homes"]:
                self.remove("homes", home_name(USERS[name]))

    def drain(self, node):
        for name, pod in list(self.objects["pods"].items()):
            is_guarded = "userruntime.dev/held" in pod["metadata"]["labels"]
            if (
                pod["spec"].get("nodeName") == node
                and pod["status"]["phase"] == "Running"
                and not is_guarded
            ):
                self.delete_pod(name)

    def renew_holds(self):
        for name, uid in list(self.holders.items()):
            if self.status(name).get("podUID") == uid:
                self.hold(name)
            else:
                del self.holders[name]

    def outage(self):
        """Nobody gets a request in, and the leader loses its Lease."""
        for request in self.in_flight + self.operator.kill():
            with suppress(ApiError):
                self.handle(request)
        self.in_flight = []
        self.now += 45
        self.operator, self.standby = self.standby.take_over(), Replica(self)

    def lose_contact(self, name):
        """As pod GC does to a pod on a silent node: Failed, with its container still running."""
        self.report(name, "Failed", {"running": {}}, ready=False)

    def leader_changes(self):
        self.in_flight += self.operator.kill()
        if self.random.random() < 0.5:  # a new process, and not the warm standby
            self.standby.kill()
            self.standby = Replica(self)
        self.operator = self.standby.take_over(workers=self.random.choice([1, 2, 24]))
        self.standby = Replica(self)

    def late_request_lands(self):
        with suppress(ApiError):
            self.handle(self.in_flight.pop())

    def step(self):
        pick, operator, roll = self.random.choice, self.operator, self.random.random()
        kind = pick(KINDS)
        if roll < 0.03:
            self.user_acts()
        elif roll < 0.031:
            self.outage()
        elif roll < 0.035:
            self.leader_changes()
        elif roll < 0.06 and self.in_flight:
            self.late_request_lands()
        elif roll < 0.08 and not self.in_flight and not operator.run() and not operator.requests:
            self.catch_up_and_pass(pick([1, 3, 11, 11, 200]))
        elif roll < 0.085:
            operator.relist(kind)
        elif roll < 0.1 and operator.seen[kind]:
            operator.receive(kind, operator.seen[kind] - 1)
        elif roll < 0.25 and self.objects["pods"]:
            self.node_acts(pick(list(self.objects["pods"])))
        elif roll < 0.55:
            pick([operator, operator, self.standby]).receive_next(pick([kind, "pods", "runtimes"]))
        elif roll < 0.7:
            operator.run()
        elif operator.requests:
            operator.land(pick(range(len(operator.requests))), self.random.random() < 0.03)
            if self.random.random() < 0.7:
                operator.run()
        self.note_available_pods()

    def catch_up_and_pass(self, seconds):
        """No controller can count ready seconds on a pod whose news is minutes late."""
        while self.operator.receive_next("pods"):
            pass
        self.now += seconds
        self.renew_holds()

    def node_acts(self, name):
        pod = self.objects["pods"][name]
        if pod["status"]["phase"] == "Failed" and pod["metadata"]["uid"] in self.processes:
            self.crash(name)
        else:
            self.advance_pod(name, self.random.choice(NODES))

    def _advance_pods(self):
        moved = False
        for name, pod in list(self.objects["pods"].items()):
            self.node_acts(name)
            moved |= self.objects["pods"].get(name) is not pod
        return moved


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_and_everything_converges(seed):
    history = History(seed)
    for _ in range(3000):
        history.step()

    history.holders.clear()  # they die
    for node in NODES:
        history.set_node(node)
    history.change_profile(template=template(image="final"))
    history.edit_profile(rollout={"paused": False}, lifecycle={"idleTimeout": None})
    for name in USERS:
        history.edit(name, suspend=False)
    for _ in range(90):
        history.wait(10)
        for name in USERS:
            if history.status(name)["phase"] == "Idle":
                history.annotate(name, "last-active", history.now)

    mounts = len(history.objects["profiles"]["default"]["spec"]["mounts"])
    for name, user in USERS.items():
        spec = history.objects["pods"][name]["spec"]
        assert (history.reason(name), history.reason(name, "UpToDate")) == ("Running", "Current")
        assert (spec["containers"][0]["image"], len(spec["volumes"])) == ("final", mounts + 1)
        assert spec["nodeName"] == history.objects["homes"][home_name(user)]["spec"]["node"]
    assert history.disks["node-1"].isdisjoint(history.disks["node-2"]), "no loss: an empty start"
    assert (history.rollout().updated, history.pulls()) == (len(USERS), [])

    writes = history.writes
    history.restart_operator()
    history.wait(3600)
    assert history.writes == writes, "quiet"
