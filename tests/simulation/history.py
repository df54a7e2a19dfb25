"""A random history of what people, nodes and the network do to the operator.

Events come late or twice, replies are lost, the operator dies between any two writes, and a deposed
leader's last request lands after its successor has begun.
"""

import random
from contextlib import suppress

from tests.simulation.judge import USERS, JudgedScene
from tests.simulation.model import BAD_IMAGE, CRASHING_IMAGE, KINDS, NODES, REJECTED_IMAGE
from tests.simulation.replica import Replica
from tests.support.objects import NOTES, SHARE, UPLOADS, profile_body
from tests.support.world import template
from userruntime.api.home import read_home
from userruntime.api.names import home_name
from userruntime.kube.api import ApiError


class History(JudgedScene):
    def __init__(self, seed, storage):
        self.random = random.Random(seed)
        self.in_flight = []
        self.moves = {}
        """For each user who is being moved, the target and the steps that are left."""
        self.lost_pods = {}
        """The nodes of force-deleted pods whose containers still run, by UID."""
        super().__init__(storage)
        self.change_profile()
        self.operator.relist("profiles")
        self.standby = Replica(self)
        for name, user in USERS.items():
            self.add_runtime(name, user)

    def change_profile(self, **spec):
        """The label tells which edit a pod was built from."""
        version = self.changed["a"]["profiles"] + 1
        labelled = {**spec.get("template", {}), "metadata": {"labels": {"version": str(version)}}}
        self.edit_profile(**{**spec, "template": labelled})
        for changes in self.changed.values():
            changes["profiles"] = version

    def user_acts(self):
        pick, name = self.random.choice, self.random.choice(list(USERS))
        user = USERS[name]
        has_home = home_name(user) in self.objects["homes"]
        match self.random.randrange(17):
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
            case 8 if self.pod_runs(name):
                pick([self.crash, self.delete_pod, self.lose_contact, self.fill_disk])(name)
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
            case 13 if has_home and user not in self.moves:
                self.remove("homes", home_name(user))
            case 14 | 15 if has_home and user in self.data_on:
                self.start_move(user)
            case 14 | 15 if self.pod_runs(name) and not self.is_node_local():
                self.force_delete(name)
            case 16 if self.random.random() < 0.2 and not (self.moves or self.lost_pods):
                self.rebuild()

    def pod_runs(self, name):
        return self.objects["pods"].get(name, {}).get("status", {}).get("phase") == "Running"

    def fill_disk(self, name):
        self.stops.add(self.uid(name))
        self.report_disk_use(name, "DiskFull", "no room")

    def force_delete(self, name):
        """Only a pod that has run for long enough that every replica knows where."""
        status = self.objects["runtimes"][name].get("status", {})
        is_known = status.get("node") and status["podUID"] == self.uid(name)
        if self.in_flight or self.operator.requests or not (is_known or "lostPodNode" in status):
            return
        self.inform_replicas("runtimes")
        pod = self.delete_pod(name, grace=0)
        self.lost_pods[pod["metadata"]["uid"]] = pod["spec"]["nodeName"]

    def inform_replicas(self, kind):
        while self.operator.receive_next(kind) | self.standby.receive_next(kind):
            pass

    def kill_lost_pods(self):
        for uid, node in list(self.lost_pods.items()):
            if self.node_is_ready(node):
                del self.lost_pods[uid], self.processes[uid]

    def start_move(self, user):
        """One that has not switched the home yet is killed, and run again."""
        source = read_home(self.objects["homes"][home_name(user)]).node
        (target,) = set(NODES) - {source}
        if user not in self.moves or self.moves[user][0] == target:
            self.moves[user] = target, self._move(user, source, target)

    def advance_move(self, user):
        if next(self.moves[user][1], "done") == "done":
            del self.moves[user]

    def _move(self, user, source, target):
        self.annotate_home(user, moving_to=target)
        names = [name for name in USERS if USERS[name] == user]
        while any(map(self.uid, names)):
            yield
        yield
        assert set(names).isdisjoint(self.processes.values()), "no loss: a write after the copy"
        self.disks[target].add(user)
        self.report_disk(target)
        yield
        self.data_on[user] = target
        self.update("homes", home_name(user), {"spec": {"node": target}})
        self.annotate_home(user, moving_to=None, moved_to=target, moved_from=source)
        self.inform_replicas("homes")  # or a new leader would stop the user once more
        yield
        self.disks[source].remove(user)
        self.report_disk(source)

    def rebuild(self):
        """A new cluster on the old disks, with what Git holds. The agents report later."""
        self.operator.kill()
        self.standby.kill()
        specs = {name: body["spec"] for name, body in self.objects["runtimes"].items()}
        profile = self.objects["profiles"]["default"]["spec"]
        for kind in ("pods", "runtimes", "profiles", "homes", "datanodes"):
            for name in list(self.objects[kind]):
                self.remove(kind, name)
        self.in_flight, self.processes, self.holders, self.down = [], {}, {}, {}
        self.create("profiles", profile_body(**profile))
        for name, spec in specs.items():
            self.add_runtime(name, **spec)
        self.operator, self.standby = Replica(self).take_over(), Replica(self)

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
        self.kill_lost_pods()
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
        elif roll < 0.105 and self.node_is_ready(node := pick(NODES)):
            self.report_disk(node)
        elif roll < 0.12 and self.moves:
            self.advance_move(pick(list(self.moves)))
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
        self.kill_lost_pods()
        self.renew_holds()

    def node_acts(self, name):
        pod = self.objects["pods"][name]
        if pod["status"]["phase"] == "Failed" and pod["metadata"]["uid"] in self.processes:
            self.crash(name)
        else:
            self.advance_pod(name, self.random.choice(NODES))

    def _advance_pods(self):
        self.kill_lost_pods()
        moved = False
        for name, pod in list(self.objects["pods"].items()):
            self.node_acts(name)
            moved |= self.objects["pods"].get(name) is not pod
        return moved
