"""What a soak runs on: users on their nodes' disks, and users on a disk that both nodes have."""

from tests.soak.judge import WORKLOAD
from tests.support.kube import condition
from tests.support.waiting import eventually
from tests.support.world import template

NODES = ("node-1", "node-2")
_ONE_IN = 5


class Stage:
    def __init__(self, world, cluster, runtimes):
        self.world, self.kube, self.cluster = world, world.kube, cluster
        self.profiles = (world.id, f"{world.id}-shared")
        self.selector = f"userruntime.dev/profile in ({','.join(self.profiles)})"
        self.labels = [f"{number:02}" for number in range(runtimes)]
        self.names = list(map(world.user, self.labels))
        self.shared = set(self.names[_ONE_IN - 1 :: _ONE_IN])
        self.scratch = f"{world.root}/scratch"
        """On node-1 it is a small filesystem of its own."""
        self._shared_disk = cluster.directory / f"shared-{world.id}"

    def set_up(self):
        self._shared_disk.mkdir()
        for node in NODES:
            self.mount_shared_disk(node)
        mount = (
            f"mkdir -p {self.scratch}; mount -t tmpfs -o size=256m,mode=755 tmpfs {self.scratch}"
        )
        self.cluster.run_on_node(NODES[0], ["sh", "-ec", mount])
        for number, name in enumerate(self.names):
            if name not in self.shared:
                self.world.home(name, NODES[number % 2])
        self.apply()
        for name in self.names:
            self.world.ready(name, timeout=120)

    def tear_down(self):
        self.cluster.run_on_node(NODES[0], ["umount", "-l", self.scratch])

    def mount_shared_disk(self, node):
        target = f"{self.world.root}/shared"
        script = f'mkdir -p {target}; mount --bind "$0" {target}'
        self.cluster.run_on_node(node, ["sh", "-ec", script, self._shared_disk])

    def apply(self):
        """All that Git would hold."""
        world, rollout = self.world, {"maxUnavailable": "34%", "minReadySeconds": 1}
        mounts = world.mounts(world.own_mount("scratch"))
        world.profile(template=self.template(world.id), rollout=rollout, mounts=mounts)
        name, mounts = self.profiles[1], [world.own_mount("shared")]
        world.profile(
            name, template=self.template(name), rollout=rollout, mounts=mounts, storage="Shared"
        )
        for label, name in zip(self.labels, self.names, strict=True):
            world.runtime(label, profileName=self.profiles[name in self.shared])

    def template(self, profile, **container):
        parent = "uploads" if profile == self.world.id else "shared"
        variables = [
            {"name": "ME", "value": "{user}"},
            {"name": "UPLOADS", "value": f"{self.world.root}/{parent}"},
            {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
        ]
        return template(**{"command": ["sh", "-c", WORKLOAD], "env": variables, **container})

    def home(self, name):
        return f"{self.world.root}/{'shared' if name in self.shared else 'uploads'}/{name}"

    def files(self, name):
        """The text of each user's file of that name, by disk and user."""
        local = self.cluster.directory.glob(f"node-*/data/{self.world.id}/uploads/*/{name}")
        disks = {path: path.parents[4].name for path in local}
        disks |= dict.fromkeys(self._shared_disk.glob(f"*/{name}"), "shared")
        return {
            (disk, path.parent.name.removesuffix(".aside")): path.read_text()
            for path, disk in disks.items()
            if not path.parent.is_symlink()
        }

    def pods(self, **selectors):
        listed = self.kube.list("Pod", labelSelector=self.selector, **selectors)
        return {pod["metadata"]["name"]: pod for pod in listed}

    def wait_until_converged(self):
        eventually(lambda: all(map(self._has_converged, self.profiles)), timeout=240, interval=1)

    def _has_converged(self, profile):
        """Every pod runs and is what its runtime and the profile now ask for."""
        wanted, pods = self.kube.get("RuntimeProfile", profile)["spec"]["template"], self.pods()
        for runtime in self.kube.list("UserRuntime", fieldSelector=f"spec.profileName={profile}"):
            pod, status = pods.get(runtime["metadata"]["name"]), runtime.get("status", {})
            assert pod, status
            metadata, (container,) = pod["metadata"], pod["spec"]["containers"]
            assert "deletionTimestamp" not in metadata, status
            assert (status.get("podUID"), pod["status"]["phase"]) == (metadata["uid"], "Running"), (
                status
            )
            assert condition(runtime, "Ready")["status"] == "True", status
            labels = wanted.get("metadata", {}).get("labels", {})
            assert labels.items() <= metadata["labels"].items(), status
            assert all(one in container["env"] for one in runtime["spec"].get("env", [])), status
            restart, asked = (
                "userruntime.dev/restart-at",
                runtime["metadata"].get("annotations", {}),
            )
            assert asked.get(restart) == metadata["annotations"].get(restart), status
        return True
