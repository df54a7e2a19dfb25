"""The faults. Each notes which runtimes it gives cause to replace."""

import itertools
import math
import random
import signal
import subprocess
import threading
import time
from collections import Counter, defaultdict

from tests.soak.judge import judge_bad_edits
from tests.soak.stage import NODES
from tests.support.kube import SYSTEM_NAMESPACE
from tests.support.plugin import PROGRAM, Plugin
from tests.support.waiting import eventually
from tests.support.world import in_seconds

WEIGHTS = {
    "edit_runtime": 12,
    "request_restart": 8,
    "edit_profile": 1,
    "suspend": 5,
    "hold": 5,
    "force_delete_pod": 10,
    "crash_container": 5,
    "swap_in_link": 5,
    "kill_operator": 3,
    "freeze_operator": 1,
    "kill_agent": 2,
    "kill_kubelet": 2,
    "kill_api_server": 1,
    "compact_etcd": 2,
    "throttle": 4,
    "fail_requests": 4,
    "lose_replies": 4,
    "stall_watches": 2,
    "cut_watches": 3,
    "reboot_node": 0.7,
    "lose_homes": 1.5,
    "move": 3,
    "drain": 1.5,
    "fill_disk": 1,
}
# Each takes half a minute or more, so the short run leaves them out.
SLOW_WEIGHTS = {"cut_off_node": 0.7, "freeze_api_server": 0.3, "rebuild": 0.2, "bad_edit": 0.4}
_BAD_EDITS = [{"image": "localhost:1/runtime:typo"}, {"command": ["sh", "-c", "exit 1"]}]


def _kind(what):
    return what if isinstance(what, str) else what[0]


class Faults:
    """One operator replica and node-1's agent are never killed, so that a leak would show."""

    def __init__(self, stage, proxy, operators, seed):
        self._stage, self._proxy = stage, proxy
        self._world, self._kube, self._cluster = stage.world, stage.kube, stage.cluster
        self._survivor, self._victim = operators
        self._names = stage.names
        self._random = random.Random(seed)
        self._values = map(str, itertools.count())
        self._mends = {}
        self.causes = defaultdict(list)
        self.forced = defaultdict(list)
        """The causes that no hold puts off."""
        self.probes = []
        self.done = Counter()

    def run(self, count, weights):
        """Every kind at least once, in a seeded order."""
        more = self._random.choices(*zip(*weights.items(), strict=True), k=count - len(weights))
        kinds = [*weights, *more]
        self._random.shuffle(kinds)
        try:
            for kind in kinds:
                name, seconds = self._random.choice(self._names), self._random.uniform(2, 8)
                time.sleep(self._random.uniform(0.2, 1.4))
                self._mend(time.monotonic())
                print(f"{time.strftime('%X')} {kind} {name}")
                getattr(self, kind)(name, seconds)
                self.done[kind] += 1
        finally:
            self._mend_now()

    def _later(self, what, seconds, mend):
        self._mends[what] = (time.monotonic() + seconds, mend)

    def _mend(self, now):
        for what, (at, mend) in list(self._mends.items()):
            if at <= now:
                del self._mends[what]
                mend()

    def _mend_now(self, *kinds):
        """Those of these kinds, or all. A move can end only when the rest is well."""
        due = [w for w in self._mends if not kinds or _kind(w) in kinds]
        for what in sorted(due, key=lambda what: _kind(what) == "move"):
            self._mends.pop(what)[1]()

    def _gives_cause(self, *names, forced=True):
        for name in names:
            self.causes[name].append(time.time())
            self.forced[name] += [time.time()] if forced else []

    def _names_on(self, node):
        return list(self._stage.pods(fieldSelector=f"spec.nodeName={node}"))

    def edit_runtime(self, name, _):
        self._gives_cause(name)
        self._world.edit(name, env=[{"name": "EDIT", "value": next(self._values)}])

    def request_restart(self, name, _):
        self._gives_cause(name, forced=False)
        self._world.annotate(name, "restart-at", next(self._values))

    def edit_profile(self, *_):
        self._gives_cause(*self._names, forced=False)
        for profile in self._stage.profiles:
            self._edit_template(profile, {"metadata": {"labels": {"edit": next(self._values)}}})

    def _edit_template(self, profile, template):
        self._kube.patch("RuntimeProfile", profile, {"spec": {"template": template}})

    def suspend(self, name, seconds):
        self._gives_cause(name)
        self._world.edit(name, suspend=True)
        self._later(("suspend", name), seconds, lambda: self._world.edit(name, suspend=False))

    def hold(self, name, seconds):
        self._world.annotate(name, "busy-until", in_seconds(seconds))

    def force_delete_pod(self, name, _):
        self._gives_cause(name)
        self._kube.delete("Pod", name, gracePeriodSeconds=0)

    def crash_container(self, name, _):
        if "cable" not in self._mends or name not in self._names_on("node-2"):
            self._gives_cause(name)
            self._world.exec(name, "kill -9 -1", check=False)

    def swap_in_link(self, name, seconds):
        """Points a user's directory at a neighbour's, and has their pod made again.

        Not while a pod is starting: root on the node can always win between check and mount.
        """
        pod = self._world.pod(name)
        if not pod or pod["status"]["phase"] != "Running" or "deletionTimestamp" in pod["metadata"]:
            return
        if ("move", name) in self._mends:
            return
        for own in self._cluster.directory.glob(f"node-*/data/{self._world.id}/uploads/{name}"):
            others = [
                path
                for path in sorted(own.parent.iterdir())
                if path != own and path.name in self._names
            ]
            if others and not own.is_symlink():
                aside = own.rename(own.with_name(f"{name}.aside"))
                own.symlink_to(others[0].name)

                def put_back(own=own, aside=aside):
                    own.unlink()
                    aside.rename(own)

                self._later(("link", name), seconds, put_back)
        self.request_restart(name, seconds)

    def kill_operator(self, *_):
        self._victim.kill()
        self._victim.launch()

    def freeze_operator(self, _, seconds):
        self._survivor.signal(signal.SIGSTOP)
        self._later("freeze", 12 + seconds, lambda: self._survivor.signal(signal.SIGCONT))

    def kill_agent(self, *_):
        selectors = {"labelSelector": "app.kubernetes.io/component=agent"}
        for pod in self._kube.list(
            "Pod", SYSTEM_NAMESPACE, fieldSelector="spec.nodeName=node-2", **selectors
        ):
            self._kube.delete(
                "Pod", pod["metadata"]["name"], SYSTEM_NAMESPACE, gracePeriodSeconds=0
            )

    def kill_kubelet(self, *_):
        """containerd kills a container whose start is cut short, so those have cause to go."""
        node = self._random.choice(["node-1", "node-2"])
        self._cluster.kill("kubelet", node)
        starting = self._kube.list(
            "Pod", fieldSelector=f"spec.nodeName={node},status.phase=Pending"
        )
        self._gives_cause(*(pod["metadata"]["name"] for pod in starting))

    def kill_api_server(self, *_):
        self._mend_now("cable")
        self._cluster.kill("apiserver")
        self._cluster.wait_until_ready()

    def compact_etcd(self, *_):
        self._cluster.compact_etcd()

    def _spoil_requests(self, fault, seconds):
        dice = random.Random(self._random.random())
        self._proxy.fault = lambda _: fault if dice.random() < 0.4 else None
        self._later("requests", seconds, lambda: setattr(self._proxy, "fault", lambda _: None))

    def throttle(self, _, seconds):
        self._spoil_requests(429, seconds)

    def fail_requests(self, _, seconds):
        self._spoil_requests(500, seconds)

    def lose_replies(self, _, seconds):
        self._spoil_requests("lose-reply", seconds)

    def stall_watches(self, _, seconds):
        self._proxy.stalled = True
        self._later("stall", seconds / 4, lambda: setattr(self._proxy, "stalled", False))

    def cut_watches(self, *_):
        self._proxy.cut_watches()

    def reboot_node(self, *_):
        """No new pod goes there until the shared disk is mounted again."""
        self._mend_now("cable", "drain")
        self._kube.kubectl("cordon", "node-2")
        self._gives_cause(*self._names_on("node-2"))
        self._cluster.stop_node(2)
        self._cluster.start_node(2)
        self._stage.mount_shared_disk("node-2")
        self._kube.kubectl("uncordon", "node-2")

    def cut_off_node(self, _, seconds):
        if "cable" not in self._mends:
            self._cluster.set_cable("node-2", connected=False)
        self._later(
            "cable", 25 + seconds, lambda: self._cluster.set_cable("node-2", connected=True)
        )

    def freeze_api_server(self, *_):
        self._mend_now("cable")
        with self._cluster.frozen_api_server():
            time.sleep(45)
        self._cluster.wait_until_ready()

    def lose_homes(self, *_):
        """Not while the disks lie: under a swapped link, or in the middle of a move."""
        self._mend_now() if "move" in map(_kind, self._mends) else self._mend_now("link")
        for name in self._names:
            for home in self._world.homes(name):
                self._kube.delete("UserHome", home["metadata"]["name"])

    def rebuild(self, *_):
        """Every object of ours is lost, and what Git holds is applied again."""
        self._mend_now()
        self._gives_cause(*self._names)
        self._kube.kubectl("delete", "userruntimes", "--namespace=userruntime", *self._names)
        self._kube.kubectl("delete", "runtimeprofiles", *self._stage.profiles)
        self.lose_homes()
        self._kube.kubectl("delete", "datanodes", "--all")
        self._stage.apply()

    def move(self, name, seconds):
        """Half are killed. All are run again later, until they pass."""
        if name in self._stage.shared or ("move", name) in self._mends:
            return
        self._mend_now("link")
        plugin = Plugin(self._kube.kubeconfig)
        target = NODES[name in self._names_on(NODES[0])]
        self._gives_cause(name, forced=False)
        process = _start([PROGRAM, "move", name, "--to", target], plugin.environment)
        if self._random.random() < 0.5:
            threading.Timer(seconds / 2, process.kill).start()

        def run_again():
            self._gives_cause(name, forced=False)
            return plugin("move", name, "--to", target, status=None)

        def finish():
            if process.wait(240):
                eventually(lambda: not (result := run_again()).returncode or _fail(result), 120)

        self._later(("move", name), math.inf, finish)
        if sum(_kind(what) == "move" for what in self._mends) > 2:
            self._mend_now()

    def drain(self, _, seconds):
        self._mend_now("drain")
        node = self._random.choice(NODES)
        self._kube.kubectl("cordon", node)
        self._gives_cause(*self._names_on(node), forced=False)
        selector = f"--pod-selector={self._stage.selector}"
        process = _start(self._kube.kubectl_command("drain", node, selector))

        def uncordon():
            process.kill()
            process.wait()
            self._kube.kubectl("uncordon", node)

        self._later("drain", seconds + 5, uncordon)

    def fill_disk(self, *_):
        """One user writes until they are stopped. Their files then go, and they are woken."""
        self._mend_now("disk")
        names = sorted({*self._names_on(NODES[0])} - self._stage.shared)
        if not (names := [name for name in names if ("move", name) not in self._mends]):
            return
        name = self._random.choice(names)
        flood = f"{self._stage.scratch}/{name}/flood"
        loop = f"for _ in $(seq 100); do head -c 4m /dev/zero >>{flood}; sleep 0.1; done"
        self._gives_cause(name)
        self._world.exec(name, f"({loop}) </dev/null >/dev/null 2>&1 &", check=False)

        def make_room():
            self._cluster.run_on_node(NODES[0], ["rm", "-f", flood])
            self._world.annotate(name, "last-active", in_seconds(0))

        self._later("disk", 15, make_room)

    def _probe(self):
        """The logs now, and once all have grown. A busy machine gets 25 s more for that."""
        before, deadline = self._stage.files("log"), time.monotonic() + 25
        while True:
            time.sleep(2)
            probe = before, self._stage.files("log")
            is_anybody_down = any(judge_bad_edits(self._names, [probe]).values())
            if not is_anybody_down or time.monotonic() > deadline:
                return probe

    def bad_edit(self, *_):
        """With no other fault about, so that whoever is down is down for this one."""
        for bad in _BAD_EDITS:
            self._mend_now()
            self._stage.wait_until_converged()
            for _ in range(2):  # the pod that fails, and the one that went back
                self._gives_cause(*self._names, forced=False)
            for profile in self._stage.profiles:
                self._edit_template(profile, self._stage.template(profile, **bad))
            for name in self._random.sample(self._names, 2):
                self.suspend(name, 0)
            time.sleep(3)
            self._mend_now()
            time.sleep(20)
            self.probes.append(self._probe())
            for profile in self._stage.profiles:
                self._edit_template(profile, self._stage.template(profile))


def _start(command, environment=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, env=environment, **quiet)


def _fail(result):
    raise AssertionError(result.stderr)
