"""The plugin on real nodes: exec, cp, share, usage, doctor, and the move from docker."""

import json
import os
import pty
import shlex
import subprocess
import termios

import pytest

from dev import tools
from dev.record_docker import FIXTURES, ROOT
from tests.support.kube import NAMESPACE
from tests.support.plugin import PROGRAM, Plugin
from tests.support.waiting import eventually
from tests.support.world import template


@pytest.fixture
def plugin(kube):
    plugin = Plugin(kube.kubeconfig)
    plugin.environment["PATH"] += f":{tools.binary('kubectl').parent}"
    return plugin


def tree(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs/a b").mkdir(parents=True)
    (tmp_path / "docs/a b/$(x) ü.bin").write_bytes(os.urandom(3_000_000))
    (tmp_path / "docs/empty").touch()
    return tmp_path / "docs"


def test_ensure_exec_and_cp(world, kube, plugin, folder, tmp_path):
    world.profile()
    name = plugin.json("ensure", world.user(), "--profile", world.id)["metadata"]["name"]
    try:
        script = 'cat; printf %s "$1" >&2; exit 3'
        command = ("exec", "-i", name, "--", "sh", "-c", script, "sh", "$(id) *")
        result = plugin(*command, stdin="in", status=3)
        assert (result.stdout, result.stderr) == ("in", "$(id) *")
        assert "did not end" in plugin.error("exec", "--timeout=5s", name, "--", "sleep", "600")
        sleeper = subprocess.Popen([PROGRAM, "exec", name, "sleep", "601"], env=plugin.environment)
        eventually(lambda: "sleep 601" in world.exec(name, "ps").stdout)
        sleeper.terminate()
        assert sleeper.wait(60) == 130
        eventually(lambda: "sleep 60" not in world.exec(name, "ps").stdout)
        assert on_a_terminal(plugin, name).endswith("33 111\r\ngot typed\r\n")

        plugin("cp", folder, f"{name}:{world.uploads()}")
        plugin("cp", f"{name}:{world.uploads()}/docs", tmp_path / "back")
        assert tree(tmp_path / "back") == tree(folder)
        plugin("cp", "-", f"{name}:{world.uploads()}/piped", stdin="text")
        assert plugin("cp", f"{name}:{world.uploads()}/piped", "-").stdout == "text"
        kept = tmp_path / "back/empty"
        assert "does not exist" in plugin.error("cp", f"{name}:{world.uploads()}/absent", kept)
        assert "read-only" in plugin.error("cp", kept, f"{name}:{world.root}/share/")
        assert tree(tmp_path / "back") == tree(folder)
    finally:
        kube.delete("UserRuntime", name)


def test_cp_merges_folders_and_follows_no_link_out(world, plugin, tmp_path):
    scratch = {"volumes": [{"name": "other", "emptyDir": {}}]}
    world.profile(
        template=template(scratch, volumeMounts=[{"name": "other", "mountPath": "/other"}])
    )
    name, _ = world.start()
    source, there = tmp_path / "d", f"{world.uploads()}/d"
    files = {"kept-mode": b"new", "sub/.hidden": b"", "sub/a b\n*": b"x" * 513, "l" * 200: b"long"}
    for path, content in files.items():
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        (source / path).write_bytes(content)
    (source / "empty").mkdir()
    world.exec(
        name,
        f"mkdir -p {there}/sub; cd {there}; echo old > sub/old; : > kept-mode; chmod 600 kept-mode",
    )

    plugin("cp", source, f"{name}:{world.uploads()}")
    assert world.exec(name, f"cd {there}; stat -c %a kept-mode; ls -A | wc -l").stdout == "600\n4\n"
    world.exec(name, f"cd {there}; ln kept-mode twin; ln -s /etc/hosts link")
    plugin("cp", f"{name}:{there}", tmp_path / "back")
    back = tmp_path / "back"
    found = {str(p.relative_to(back)): p.read_bytes() for p in back.rglob("*") if not p.is_dir()}
    assert found == {**files, "sub/old": b"old\n", "twin": b"new"}
    assert (back / "empty").is_dir()

    world.exec(name, f"cd {there}; rm -r sub; ln -s /other sub")
    assert "outside" in plugin.error("cp", source, f"{name}:{world.uploads()}")
    assert "outside" in plugin.error("cp", f"{name}:{there}/sub", tmp_path / "leak")
    assert world.exec(name, "ls -A /other").stdout == ""


def on_a_terminal(plugin, name):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (33, 111))
    before = termios.tcgetattr(theirs)
    script = 'read -r line; until stty size 2>&- | grep 33; do sleep 0.1; done; echo "got $line"'
    os.write(ours, b"typed\n")
    command = [PROGRAM, "exec", "-it", name, "--", "sh", "-c", script]
    shown = subprocess.check_output(command, stdin=theirs, env=plugin.environment, timeout=120)
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)
    return shown.decode()


def test_share_usage_and_doctor(world, kube, disks, plugin, folder):
    world.profile()
    name, _ = world.start()
    home, share, choice = world.status(name)["node"], f"{world.root}/share", ("--profile", world.id)

    data_nodes = plugin.json("share", "put", folder, *choice)["nodes"]
    assert set(data_nodes) >= set(disks.nodes)  # on kind, the control plane has an agent too
    big = "docs/a b/$(x) ü.bin"
    assert plugin("cp", f"{name}:{share}/{big}", "-", stdin=b"").stdout == tree(folder.parent)[big]
    disks.run(home, f"rm {share}/docs/empty; ln -s {world.uploads()} {share}/link")
    listed = {one["path"]: one["nodes"] for one in plugin.json("share", "ls", "-R", *choice)}
    assert (listed[big], listed["link"]) == (data_nodes, [home])
    assert home not in listed.get("docs/empty", [])

    # One node refuses, so none changes.
    assert "symbolic link" in plugin.error("share", "put", folder, "link/", *choice)
    assert "symbolic link" in plugin.error("share", "put", folder.parent / big, "link/big", *choice)
    assert "not inside" in plugin.error("share", "rm", "-r", "../uploads", *choice)
    for node in disks.nodes:
        expected = ["docs", "link"] if node == home else ["docs"]
        eventually(lambda n=node, e=expected: disks.run(n, f"ls -A {share}").split() == e)

    disks.run(home, f"head -c 200000 /dev/urandom >{world.uploads()}/by-root")
    usage = plugin.json("usage")[home]
    assert 200_000 <= usage["users"][name] < 300_000
    assert 3_000_000 <= usage["shared"][share] < 3_200_000
    assert usage["disks"]["/opt/mao-data"]["free"] > 0

    patient = "--disk-timeout=2m"
    (row,) = plugin.json("list", patient, *choice)
    assert row["diskBytes"] == plugin.json("status", name, patient)["diskBytes"]
    assert row["diskBytes"] == usage["users"][name]

    checks = plugin.json("doctor", status=None)  # other tests' profiles may be invalid
    (files,) = [one for one in checks if one["check"] == "files" and world.id in one["message"]]
    assert f"cannot write 1 file, such as {world.uploads()}/by-root" in files["message"]
    install = {"crds", "rbac", "operator", "agents", "pids-limit"}
    assert {one["check"] for one in checks if one["status"] == "ok"} >= install
    assert [
        one for one in checks if one["check"] in ("crds", "rbac") and one["status"] != "ok"
    ] == []

    plugin("share", "rm", "-r", "docs", *choice)
    assert [one["path"] for one in plugin.json("share", "ls", *choice)] == ["link"]


def test_a_users_files_in_a_sticky_share_can_be_replaced_and_removed(
    world, disks, plugin, tmp_path
):
    share = f"{world.root}/drop"
    drop = {"name": "drop", "hostPath": share, "sharedWritable": True, "mode": "1777"}
    world.profile(mounts=[drop], node=disks.nodes[0])
    name, _ = world.start()
    world.exec(name, f"cd {share}; echo old >a; mkdir -m 1777 d; echo old >d/b")
    (tmp_path / "a").write_text("new")
    choice = ("--profile", world.id, "--node", disks.nodes[0])

    plugin("share", "put", tmp_path / "a", *choice)
    plugin("share", "rm", "-r", "d", *choice)

    assert world.exec(name, f"cd {share}; stat -c %a .; ls -A; cat a").stdout == "1777\na\nnew"


def test_logs_are_found_by_user_and_outlast_a_crash(world, plugin):
    script = f"echo one; echo two; until rm {world.uploads()}/end 2>&-; do sleep 0.2; done; exit 3"
    world.profile(template=template(command=["sh", "-c", script]))
    name, uid = world.start("x", user=world.user())
    eventually(lambda: plugin("logs", world.user(), "--tail=1").stdout == "two\n")
    world.exec(name, f"touch {world.uploads()}/end", check=False)
    world.ready(name, other_than=uid)
    ended = plugin("logs", world.user(), "--previous")
    assert ended.stdout == "one\ntwo\n"
    assert "ended with code 3" in ended.stderr


def test_share_cannot_reach_a_users_directory_through_a_reserved_name(world, disks, plugin):
    notes = {"name": "notes", "hostPath": f"{world.root}/notes/{{agent}}", "readOnly": True}
    private = {"name": "private", "hostPath": f"{world.root}/notes/private/{{user}}"}
    world.profile(mounts=[notes, private], reservedNames=["private"])
    name, _ = world.start(agent="coder")
    world.exec(name, f"echo mine >{world.root}/notes/private/{name}/f")

    choice = ("--profile", world.id, "--agent", "private")
    for command in (("rm", "-r", name), ("ls",), ("put", __file__, f"{name}/f")):
        assert "'private' is a reserved name" in plugin.error("share", *command, *choice)
    assert world.exec(name, f"cat {world.root}/notes/private/{name}/f").stdout == "mine\n"
    assert plugin.json("share", "ls", "--profile", world.id, "--agent", "coder") == []


def test_users_see_in_their_pods_what_they_saw_in_docker(world, kube, disks, plugin, tmp_path):
    def own(text):
        return text.replace(ROOT, world.root)

    recorded = json.loads(own((FIXTURES / "per-user.seen.json").read_text()))
    node, secrets = disks.nodes[-1], tmp_path / "secrets.yaml"
    writes = (
        f"mkdir -p {os.path.dirname(path)}; printf %s {shlex.quote(text)} >{path}"
        for path, text in recorded["files"].items()
    )
    disks.run(node, "; ".join(writes))
    options = ("--node", node, "--profile", world.id, "--secrets-file", secrets)
    inspected = own((FIXTURES / "per-user.inspect.json").read_text())
    manifests = plugin("import", "docker", "-f", "-", *options, stdin=inspected).stdout

    try:
        kube.kubectl("apply", "-f", secrets, "-f", "-", stdin=manifests)
        for user, seen in recorded["seen"].items():
            world.ready(f"user-{user}")
            command = (
                "exec",
                "-n",
                NAMESPACE,
                f"user-{user}",
                "--",
                "sh",
                "-c",
                recorded["script"],
            )
            assert kube.kubectl(*command).stdout == seen
    finally:
        kube.kubectl(
            "delete", "--wait=false", "-f", secrets, "-f", "-", stdin=manifests, check=False
        )
