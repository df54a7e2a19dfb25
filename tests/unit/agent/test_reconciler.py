"""When the agent clears a pod, on a real directory."""

import itertools
import os
import time

import pytest

from tests.support.objects import SETTINGS, pod
from userruntime.agent.reconciler import ClearanceReconciler
from userruntime.agent.roots import AgentVolumes
from userruntime.api.times import format_time
from userruntime.manager.cache import Key

NODE, KEY = "node-1", Key("userruntime", "user-7")


class Node:
    """It also stands in for the API server."""

    def __init__(self, path):
        names = ("roots", "clearances", "state", "cgroups")
        self.volumes = AgentVolumes(**{name: path / name for name in names})
        for name in (*names, "roots/data-0"):
            (path / name).mkdir()
        self.versions, self.reasons, self.homes = itertools.count(1), [], {}
        self.restart_agent()

    def restart_agent(self):
        self.agent = ClearanceReconciler(self, SETTINGS, NODE, self.volumes)
        self.pods = self.agent.pods["userruntime"]
        self.pods.mark_synced()

    def metadata(self, uid, age=0):
        created = format_time(time.time() - age)
        version = str(next(self.versions))
        return {"uid": uid, "resourceVersion": version, "creationTimestamp": created}

    def add_home(self, name="home", age=0, node=NODE, **metadata):
        metadata |= {"name": name, "generation": 1, **self.metadata(name, age)}
        self.homes[name] = {"metadata": metadata, "spec": {"user": "7", "node": node}}

    async def list(self, path, **_):
        for home in self.homes.values():
            yield home

    async def find(self, path):
        return self.homes.get(path.rpartition("/")[2])

    def schedule(self, uid, age=0, **status):
        self.pod = pod() | {"status": status}
        self.pod["metadata"] |= self.metadata(uid, age)
        self.pod["spec"]["securityContext"] = {"runAsUser": os.getuid(), "runAsGroup": os.getgid()}
        self.pod["spec"]["volumes"][-1]["hostPath"]["path"] = f"/run/userruntime/{uid}"
        self.pods.put(self.pod)

    async def request(self, method, path, patch, **_):
        self.reasons.append(patch["status"]["conditions"][0]["reason"])
        self.pod["metadata"]["resourceVersion"] = str(next(self.versions))
        return self.pod | {"status": patch["status"]}

    async def cleared(self):
        await self.agent.reconcile(KEY)
        return [path.name for path in self.volumes.clearances.iterdir() if path.is_file()]


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


async def test_a_pod_waits_for_its_home_and_a_normal_start_writes_nothing(node):
    node.schedule("first")
    assert await node.cleared() == []
    node.add_home()
    assert await node.cleared() == ["first"]
    assert (node.volumes.roots / "data-0/uploads/7").is_dir()
    assert node.reasons == []


@pytest.mark.parametrize("deleted", ["older", "newer"])
async def test_deleting_one_of_two_homes_leaves_the_other(node, deleted):
    node.add_home("older", age=60)
    node.add_home("newer")
    del node.homes[deleted]
    node.schedule("first")
    assert await node.cleared() == ["first"]


async def test_no_pod_is_cleared_during_a_move_or_for_a_home_that_does_not_count(node):
    node.schedule("first")
    node.add_home(annotations={"userruntime.dev/moving-to": "node-2"})
    assert await node.cleared() == []
    node.add_home()
    node.add_home("older", age=60, node="node-2")
    assert await node.cleared() == []


@pytest.mark.parametrize("restart", [False, True])
async def test_a_successor_waits_while_the_old_pod_has_a_cgroup(node, restart):
    node.add_home()
    node.schedule("first")
    await node.cleared()
    (cgroup := node.volumes.cgroups / "kubepods/podfirst").mkdir(parents=True)
    if restart:
        node.restart_agent()
    node.schedule("second", age=5)
    assert (await node.cleared(), node.reasons) == ([], ["WaitingForPreviousPod"])
    cgroup.rmdir()
    assert (await node.cleared(), node.reasons[1:]) == (["second"], ["Cleared"])


async def test_a_pod_that_was_seen_to_finish_holds_nobody_up(node):
    node.add_home()
    node.schedule("first")
    await node.cleared()
    (node.volumes.cgroups / "kubepods/podfirst").mkdir(parents=True)
    node.schedule("first", phase="Failed")
    node.schedule("second")
    assert await node.cleared() == ["second"]


async def test_a_late_pod_gets_no_clearance_and_is_told_so_once(node):
    node.add_home()
    node.schedule("first", age=60)
    assert await node.cleared() == await node.cleared() == []
    assert node.reasons == ["ClearedLate"]


async def test_a_mount_that_admission_altered_is_refused(node):
    node.add_home()
    node.schedule("first")
    node.pod["spec"]["volumes"][1]["hostPath"]["path"] = "/opt/mao-data/uploads/8"
    node.pod["metadata"] |= node.metadata("first")
    node.pods.put(node.pod)
    assert (await node.cleared(), node.reasons) == ([], ["InvalidMounts"])
    assert not (node.volumes.roots / "data-0/uploads").exists()
