"""The disks decide where a user lives, on two real nodes."""

import json

import pytest

from tests.support.backend import accepted_profile, backend_kubeconfig, delete_runtimes
from tests.support.host import host_roots, template_for_our_uid
from tests.support.waiting import eventually
from userruntime import BlockingClient, errors


def leave_files(world, disks, node, *labels):
    """As the docker system did: root's directories, and no object that says so."""
    script = (f"mkdir -p {world.uploads(n)}; echo {node} >{world.uploads(n)}/f" for n in labels)
    disks.run(node, "; ".join(script))


def file_in_pod(world, label):
    world.ready(world.user(label))
    return world.exec(world.user(label), f"cat {world.uploads(label)}/f").stdout.strip()


def findings(plugin, world, check):
    checks = plugin.json("doctor", status=None)  # other tests may fail it
    return [c["message"] for c in checks if c["check"] == check and world.id in c["message"]]


def test_users_from_the_docker_days_start_on_their_files(world, disks):
    node = disks.nodes[0]
    leave_files(world, disks, node, *range(8))
    world.profile()
    for label in range(8):
        world.runtime(label)
    assert [file_in_pod(world, label) for label in range(8)] == [node] * 8
    assert disks.run(disks.nodes[1], f"test -e {world.root}/uploads || echo none") == "none"


def test_a_mistyped_path_replaces_no_pod_and_a_moved_one_keeps_the_files(world, disks, plugin):
    node = disks.nodes[0]
    leave_files(world, disks, node, "7")
    profile = world.profile(mounts=[world.own_mount("uploads")])
    name, uid = world.start()
    eventually(lambda: world.holders(name))
    mounts = [{**world.own_mount("upload"), "name": "uploads"}]
    edited = profile | {
        "metadata": {"name": world.id},
        "spec": profile["spec"] | {"mounts": mounts},
    }
    plan = plugin("plan", "-f-", stdin=json.dumps(edited), status=1)
    assert "would start empty" in plan.stdout + plan.stderr
    world.edit_profile(mounts=mounts)
    assert "would start empty" in world.reason(world.id, "InvalidProfile", of="RuntimeProfile")
    world.keeps_pod(name, uid)

    disks.run(node, f"cd {world.root}; mv uploads upload")
    world.ready(name, other_than=uid)
    assert world.exec(name, f"cat {world.root}/upload/{name}/f").stdout == f"{node}\n"


def test_a_deleted_home_is_made_again_from_the_disks(world, disks):
    accepted_profile(world)
    nodes = {label: disks.nodes[label % 2] for label in range(6)}
    for label, node in nodes.items():
        world.home(world.user(label), node)
        world.runtime(label)
    for label, node in nodes.items():
        name = world.user(label)
        world.ready(name)
        world.exec(name, f"echo {node} >{world.uploads(label)}/f")
        world.kube.delete("UserRuntime", name)
    for label in nodes:
        name = world.user(label)
        eventually(lambda name=name: world.pod(name) is None)
        world.kube.delete("UserHome", world.homes(name)[0]["metadata"]["name"])
        world.runtime(label)
    assert {label: file_in_pod(world, label) for label in nodes} == nodes
    assert {n: world.homes(world.user(n))[0]["spec"]["node"] for n in nodes} == nodes


def test_files_on_two_nodes_are_refused_and_a_stray_copy_is_reported(world, disks, plugin):
    first, second = disks.nodes[:2]
    for node in (first, second):
        leave_files(world, disks, node, "7")
    accepted_profile(world)
    eventually(lambda: len(world.holders(world.user())) == 2)
    name = world.runtime()
    assert f"on {first} and {second}" in world.reason(name, "DataConflict")
    assert world.pod(name) is None
    assert len(findings(plugin, world, "data-nodes")) == 1

    world.home(name, second)
    assert file_in_pod(world, "7") == second
    (finding,) = findings(plugin, world, "homes")
    assert f"a stray copy on {first}" in finding
    ((aside,),) = (user["setAside"] for user in plugin.json("move", name, "--to", second))
    assert disks.run(first, f"cat {aside}/f") == first
    eventually(lambda: world.holders(name) == [second])


def test_a_backend_touches_its_own_disk_only_for_users_who_live_there(
    world, kube, disks, cluster, tmp_path
):
    accepted_profile(world, template=template_for_our_uid())
    away, homeless, profile = world.user("7"), world.user("8"), {"profile": world.id}
    leave_files(world, disks, "node-2", "7", "8")
    eventually(lambda: world.holders(homeless))
    world.start()
    roots = host_roots(cluster, world, "node-1")
    try:
        with BlockingClient(
            kubeconfig=backend_kubeconfig(kube, tmp_path), host_roots=roots
        ) as client:
            for user in (away, homeless):
                with pytest.raises(errors.DataNotHere, match="on node-2, and this is node-1"):
                    client.host_files(user, **profile)
            with pytest.raises(errors.DataNotHere):
                client.save_artifact(homeless, b"lost", **profile)
            assert disks.run("node-1", f"ls -A {world.root}/uploads") == ""

            leave_files(world, disks, "node-1", "7")  # a stray copy must not attract artifacts
            artifact = client.save_artifact(away, b"seen")
            assert world.exec(away, f"cat {artifact.path}").stdout == "seen"

            # A new user's first write decides, however soon their pod follows.
            for user in map(world.user, "abcd"):
                artifact = client.save_artifact(user, b"first", **profile)
                assert client.ensure(user, **profile).read_file(artifact.path) == b"first"
    finally:
        delete_runtimes(world)


def test_an_offboarded_user_leaves_nothing_for_the_next_of_that_name(world, disks, plugin):
    node, user = disks.nodes[0], world.user()
    views = {"name": "views", "hostPath": f"{world.root}/views/{{user}}/{{agent}}"}
    allow = [{"path": "*/dm-{user}"}, {"path": "*/group-*", "sharedWritable": True}]
    world.profile(node=node, workspaces={"root": f"{world.root}/chat", "allow": allow})
    world.profile(f"{world.id}-agents", mounts=[views])
    world.start(workspaces=[f"team/dm-{user}", "team/group-1"])
    world.start("coder", user=user, agent="coder", profileName=f"{world.id}-agents")
    neighbour, uid = world.start("8")
    own = sorted(f"{world.root}/{path}{user}" for path in ("uploads/", "views/", "chat/team/dm-"))
    shared = [f"{world.root}/chat/team/group-1", f"{world.root}/share"]
    disks.run(node, "; ".join(f"echo kept >{path}/f" for path in (*own, shared[0])))

    listed = plugin.json("paths", user)
    assert sorted(m["hostPath"] for m in listed["mounts"] if m["shared"]) == shared
    assert sorted(d["hostPath"] for d in listed["directories"]) == own
    planned = plugin.json("offboard", user, "--dry-run")
    assert (len(planned["deleted"]), sorted(d["path"] for d in planned["directories"])) == (3, own)
    assert world.homes(user)

    world.kube.delete("UserRuntime", world.user("coder"))  # its directories must still be found
    assert sorted(d["hostPath"] for d in plugin.json("paths", user)["directories"]) == own
    done = plugin.json("offboard", user)
    assert sorted(d["path"] for d in done["directories"]) == own
    assert (world.homes(user), world.kube.get("UserRuntime", user)) == ([], None)
    for path in (*(d["setAside"] for d in done["directories"]), shared[0]):
        assert disks.run(node, f"cat {path}/f") == "kept"
    assert "has no runtime" in plugin.error("offboard", user)

    world.start()
    assert world.exec(user, f"ls -A {world.uploads()}").stdout == ""
    assert world.pod_uid(neighbour) == uid


@pytest.mark.disruptive  # it levels every test's shares
def test_a_node_with_an_empty_share_gets_no_new_user_until_it_is_synced(world, disks, plugin):
    filled, empty = disks.nodes[:2]
    share = f"{world.root}/share"
    disks.run(filled, f"mkdir -p {share}/a; echo 1 >{share}/a/version; ln -s a {share}/link")
    accepted_profile(world)
    names = [world.runtime(label) for label in range(6)]
    for name in names:
        world.ready(name)
    assert {world.status(name)["node"] for name in names} == {filled}
    (finding,) = findings(plugin, world, "shares")
    assert f"{empty}: empty" in finding

    assert plugin.json("share", "sync", "--node", empty) == [
        {"path": share, "from": filled, "to": empty}
    ]
    assert disks.run(empty, f"cat {share}/link/version") == "1"
    for node in {node["metadata"]["name"] for node in world.kube.list("Node")} - {filled, empty}:
        plugin("share", "sync", "--node", node)  # kind's control plane has an agent too
    assert findings(plugin, world, "shares") == []
    world.edit_profile(template={"spec": {"nodeSelector": {"kubernetes.io/hostname": empty}}})
    world.start("new")

    # As if the node had been away during an update that kept the size.
    disks.run(filled, f"echo 2 >{share}/a/version; rm {share}/link")
    assert "name the right one with --from" in plugin.error("share", "sync")
    plugin("share", "sync", "--from", filled)
    assert world.exec(world.user("new"), f"cat {share}/a/version; ls -A {share}").stdout == "2\na\n"
    assert disks.run(empty, f"cat {world.root}/.userruntime-aside/*/share/a/version") == "1"
