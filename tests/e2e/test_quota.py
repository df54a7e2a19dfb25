"""One user cannot fill the disk. Each test writes to a small filesystem of its own."""

import time

import pytest
import yaml

from tests.support.backend import accepted_profile, backend_kubeconfig
from tests.support.host import host_roots, template_for_our_uid
from tests.support.kube import NAMESPACE, condition
from tests.support.waiting import eventually
from tests.support.world import in_seconds
from userruntime import BlockingClient, errors

NODE = "node-1"


@pytest.fixture
def small_disk(world, cluster):
    script = f"mkdir -p {world.root}; mount -t tmpfs -o size=256m,mode=755 tmpfs {world.root}"
    cluster.run_on_node(NODE, ["sh", "-ec", script])
    yield
    cluster.run_on_node(NODE, ["umount", "-l", world.root])


def in_background(world, name, script):
    world.exec(name, f"(trap '' TERM; {script}) </dev/null >/dev/null 2>&1 &")


def append_10_mb_a_second(world, label):
    append = f"head -c 1000000 /dev/zero >>{world.uploads(label)}/log"
    in_background(world, world.user(label), f"while :; do {append}; sleep 0.1; done")


def test_a_writer_over_the_quota_is_stopped_and_can_come_back_to_delete(world, small_disk, plugin):
    world.profile(node=NODE, quota={"disk": "20Mi"})
    name, uid = world.start(annotations={"userruntime.dev/busy-until": in_seconds(3600)})
    eventually(lambda: world.status(name).get("disk", {}).get("limit") == "20Mi")
    append_10_mb_a_second(world, "7")
    began = time.monotonic()
    assert "over their quota of 20Mi" in world.reason(name, "QuotaExceeded")
    eventually(lambda: world.pod(name) is None)
    print(f"the pod was gone {time.monotonic() - began:.1f} s after the writer began")
    assert "QuotaExceeded" in dict(world.events(name))

    world.annotate(name, "last-active", in_seconds(0))
    world.keeps_pod(name, world.ready(name, other_than=uid), seconds=5)
    world.reason(name, "OverQuota", "WithinQuota")
    upload = ("cp", "-", f"{name}:{world.uploads()}/more")
    assert "a quota of 20Mi" in plugin(*upload, stdin="x", status=1).stderr
    world.exec(name, f"test -s {world.uploads()}/log; rm {world.uploads()}/log")
    eventually(lambda: not condition(world.kube.get("UserRuntime", name), "WithinQuota"))
    plugin(*upload, stdin="x")


def test_a_user_is_warned_first_and_an_override_gives_more(world, small_disk, plugin):
    overrides = [{"user": world.user("8"), "disk": "100Mi"}]
    world.profile(node=NODE, quota={"disk": "20Mi", "overrides": overrides})
    pods = {label: world.start(label) for label in "78"}
    for label, megabytes in (("7", 18), ("8", 50)):
        # At once: a figure taken just before the end of a slow write would be close enough to stay.
        world.exec(world.user(label), f"fallocate -l {megabytes * 2**20} {world.uploads(label)}/f")
    assert "of 20Mi is used" in world.reason(world.user("7"), "NearQuota", "WithinQuota")
    expected = {"used": "50Mi", "limit": "100Mi"}
    eventually(lambda: world.status(world.user("8")).get("disk") == expected)
    table = world.kube.kubectl("get", "-n", NAMESPACE, "userruntime", world.user("8")).stdout
    assert [line.split()[-3:-1] for line in table.splitlines()] == [
        ["DISK", "QUOTA"],
        ["50Mi", "100Mi"],
    ]
    quotas = plugin.json("usage")[NODE]["quotas"]
    assert [quotas[name] for name, _ in pods.values()] == [20 * 2**20, 100 * 2**20]
    warnings = [one for one in plugin.json("doctor", status=None) if one["check"] == "limits"]
    assert any(f"{world.id} sets no limit on memory" in one["message"] for one in warnings)
    for name, uid in pods.values():
        world.keeps_pod(name, uid)
    assert [[reason for reason, _ in world.events(name)] for name, _ in pods.values()] == [
        ["NearQuota"],
        [],
    ]


def test_with_no_quota_the_writer_is_stopped_and_the_neighbour_never_fails(world, small_disk):
    world.profile(node=NODE)
    (writer, _), (neighbour, uid) = world.start("7"), world.start("8")
    write = f"head -c 20000 /dev/zero >>{world.uploads('8')}/notes || touch /tmp/failed"
    in_background(world, neighbour, f"while :; do {write}; sleep 0.1; done")
    append_10_mb_a_second(world, "7")
    assert "after it was nearly full" in world.reason(writer, "DiskFull", timeout=120)
    eventually(lambda: world.pod(writer) is None)
    world.keeps_pod(neighbour, uid)
    world.exec(neighbour, f"test ! -e /tmp/failed; test -s {world.uploads('8')}/notes")
    print(world.exec(neighbour, f"df -h {world.uploads('8')}").stdout)


def test_a_path_keeps_its_meaning_while_it_holds_users_even_under_a_new_profile(
    world, disks, plugin
):
    created = world.profile(node=NODE, mounts=[world.own_mount("d")])
    name, _ = world.start()
    eventually(lambda: world.holders(name))
    by_agent = {"name": "d", "hostPath": f"{world.root}/d/{{agent}}", "sharedWritable": True}
    edit = {key: created[key] for key in ("apiVersion", "kind")} | {"metadata": {"name": world.id}}
    edit["spec"] = created["spec"] | {"mounts": [by_agent]}
    plan = plugin("plan", "-f-", stdin=yaml.safe_dump(edit), status=1)
    assert "still holds users' directories" in plan.stdout + plan.stderr
    for kind, its_name in (("UserRuntime", name), ("RuntimeProfile", world.id)):
        world.kube.delete(kind, its_name)
    world.profile(node=NODE, mounts=[by_agent])
    problem = world.reason(world.id, "InvalidProfile", of="RuntimeProfile")
    assert "still holds users' directories" in problem
    disks.run(NODE, f"mv {world.root}/d {world.root}/old")
    world.reason(world.id, "Valid", of="RuntimeProfile")


def test_a_backend_on_the_node_saves_no_artifact_for_a_user_over_the_quota(world, cluster):
    accepted_profile(world, node=NODE, quota={"disk": "1Mi"}, template=template_for_our_uid())
    roots = host_roots(cluster, world, NODE)
    with BlockingClient(kubeconfig=world.kube.kubeconfig, host_roots=roots) as client:
        client.save_artifact(world.user(), bytes(2 * 2**20), profile=world.id)
        with pytest.raises(errors.OverQuota, match="a quota of 1Mi"):
            client.save_artifact(world.user(), b"x", profile=world.id)


def test_a_backend_counts_the_directories_of_other_profiles(world, cluster, disks, tmp_path):
    accepted_profile(world, node=NODE, quota={"disk": "1Mi"})
    accepted_profile(world, name=f"{world.id}-b", node=NODE, mounts=[world.own_mount("notes")])
    notes = f"{world.root}/notes/{world.user()}"
    disks.run(NODE, f"mkdir -p {notes}; head -c 2m /dev/zero >{notes}/f")
    eventually(lambda: world.holders(world.user()))
    roots = host_roots(cluster, world, NODE)
    kubeconfig = backend_kubeconfig(world.kube, tmp_path)
    with (
        BlockingClient(kubeconfig=kubeconfig, host_roots=roots) as client,
        pytest.raises(errors.OverQuota, match="has 2Mi"),
    ):
        client.save_artifact(world.user(), b"x", profile=world.id)
