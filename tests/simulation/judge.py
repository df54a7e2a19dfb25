"""Judges each of the operator's writes against what is true, not against what it believed."""

import re

from tests.simulation.replica import Scene
from tests.support.objects import DATA
from userruntime.api.home import read_home
from userruntime.api.names import home_name
from userruntime.api.runtime import RuntimeStatus
from userruntime.api.times import parse_time

USERS = {"a": "ann", "a2": "ann", "b": "bob", "c": "cy", "d": "di", "e": "ed"}
BUDGET, MIN_READY = 2, 10
ROLLOUT = {"maxUnavailable": BUDGET, "minReadySeconds": MIN_READY, "busyDeadline": "Never"}


class JudgedScene(Scene):
    def __init__(self, storage):
        self.changed = {name: {"runtimes": 0, "profiles": 0} for name in USERS}
        self.built_from = {}
        self.down = {}
        self.stops = set()
        self.holders = {}
        """For each runtime, the pod that a live holder renews its hold on."""
        self.data_on = {}
        """For each user, the node whose copy of their directories has their last write."""
        super().__init__(storage=storage, rollout=ROLLOUT, lifecycle={"idleTimeout": "20m"})

    def prepare_directories(self, user, node):
        assert self.data_on.setdefault(user, node) == node, "no loss: an empty or stale home"
        super().prepare_directories(user, node)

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
        home = self.objects["homes"].get(home_name(USERS[name]))
        is_moving = home and read_home(home).moving_to
        if status["phase"] in ("Idle", "Suspended") or uid in self.stops or is_moving:
            return
        built_from = self.built_from[uid]
        newer = any(self.changed[name][kind] > built_from[kind] for kind in built_from)
        wanted = self.objects["profiles"]["default"]["spec"]["template"]["spec"]["containers"][0]
        newer |= pod["spec"]["containers"][0]["image"] != wanted["image"]  # it had fallen back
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
        if new.disk_stop or not old or not is_held or old["phase"] != "Running":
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
