"""`move`, on two real nodes."""

import subprocess

import pytest

from tests.support.plugin import PROGRAM
from tests.support.waiting import eventually
from tests.support.world import in_seconds

STAGES = [
    "copying to",
    "stopping",
    "copying the rest",
    "putting the copy in place",
    "switching",
    "setting the old copy aside",
]
# It counts its own lines, so one that is lost, or written twice, shows.
WRITER = 'while :; do echo $(($(wc -l <"$0"/log) + 1)) >>"$0"/log; echo >&2; sleep 0.05; done'


def start_on(world, node, label="7", **spec):
    world.home(world.user(label), node)
    return world.start(label, **spec)[0]


def node_of(world, name):
    world.ready(name)
    return world.pod(name)["spec"]["nodeName"]


def moving(plugin, *arguments):
    command = [PROGRAM, "move", *arguments]
    return subprocess.Popen(command, env=plugin.environment, stderr=subprocess.PIPE, text=True)


def read_until(process, stage):
    lines = []
    for line in process.stderr:
        lines.append(line)
        if line.partition(": ")[2].startswith(stage):
            return
    raise AssertionError(lines)


def test_a_move_keeps_everything_waits_for_a_hold_and_outlives_a_sync(world, disks, plugin):
    old, new = disks.nodes[:2]
    world.profile(workspaces={"root": f"{world.root}/chat", "allow": [{"path": "*/{user}"}]})
    teams = ["a 'b' $(c)", "a*"]
    name = start_on(world, old, workspaces=[f"{team}/{world.user()}" for team in teams])
    world.exec(
        name, f'cd {world.root}/chat; for team in *; do echo "$team" >"$team"/{name}/f; done'
    )
    disks.run(
        old,
        f"""cd {world.uploads()}; mkdir -m 2750 closed; echo a >closed/a; chown -R 33:44 closed
        echo b >'-x y'; chmod 4711 ./'-x y'; ln ./'-x y' hard; ln -s /etc/passwd link; mkfifo fifo
        echo c >"$(printf 'caf\\351')"; truncate -s 200M sparse; echo end >>sparse
        touch -d '2001-02-03 04:05' hard; echo shared >{world.root}/share/f""",
    )
    describe = f"""cd {world.uploads()}; find . -type f -exec md5sum {{}} + | sort | tr -cd ' -~'
        find . -exec stat -c '%N %u:%g %a %h %Y %F' {{}} + | sort | tr -cd ' -~'"""

    uid = world.ready(name)
    world.annotate(name, "busy-until", in_seconds(600))
    with moving(plugin, name, "--to", new) as process:
        read_until(process, "waiting for the hold")
        world.keeps_pod(name, uid, seconds=1)
        world.exec(name, f"echo late >{world.uploads()}/late; rm {world.uploads()}/fifo")
        before = disks.run(old, describe)
        world.annotate(name, "busy-until", None)
        assert process.wait(120) == 0, process.stderr.read()

    assert (node_of(world, name), disks.run(new, describe)) == (new, before)
    assert int(disks.run(new, f"du -k {world.uploads()}/sparse").split()[0]) < 100
    others = world.exec(name, f"cd {world.root}; cat chat/*/*/f share/f").stdout
    assert others.splitlines() == [*teams, "shared"]
    assert disks.run(old, f"cd {world.root}/uploads; ls; cat .userruntime-aside/*/*/late") == "late"

    uid, (home,) = world.ready(name), world.homes(name)
    world.kube.patch("UserHome", home["metadata"]["name"], {"spec": {"node": old}})  # as in Git
    world.keeps_pod(name, uid)
    world.annotate(name, "restart-at", "1")
    world.ready(name, other_than=uid)
    assert node_of(world, name) == new

    plugin("move", name, "--to", old)
    assert (node_of(world, name), disks.run(old, describe)) == (old, before)


def test_a_move_that_is_killed_at_any_stage_loses_nothing_and_can_be_run_again(
    world, disks, plugin
):
    def writers():
        return [node for node in disks.nodes[:2] if disks.run(node, grows) == "yes"]

    log = f"{world.uploads()}/log"
    grows = f'a=$(cat {log} 2>&-) || :; sleep 0.3; [ "$a" = "$(cat {log} 2>&-)" ] || echo yes'
    world.profile()
    command = ["sh", "-c", f'touch "$0"/log; {WRITER}', world.uploads()]
    name = start_on(world, here := disks.nodes[0], command=command)
    for stage in STAGES:
        there = next(node for node in disks.nodes if node != here)
        world.exec(name, f"head -c 20000000 /dev/urandom >{world.uploads()}/big")
        digest = world.exec(name, f"md5sum {world.uploads()}/big").stdout
        with moving(plugin, name, "--to", there) as process:
            read_until(process, stage)
            process.kill()
        assert len(writers()) <= 1, stage
        written = max(int(disks.run(n, f"cat {log} 2>&- | wc -l")) for n in (here, there))

        plugin("move", name, "--to", there)
        assert node_of(world, name) == there
        assert world.exec(name, f"md5sum {world.uploads()}/big").stdout == digest
        lines = list(map(int, world.exec(name, f"cat {log}").stdout.split()))
        assert lines == list(range(1, len(lines) + 1)), stage
        assert len(lines) >= written, stage
        eventually(lambda there=there: world.holders(name) == [there])
        here = there


def test_a_killed_move_can_be_called_off_and_a_failed_one_undoes_itself(world, disks, plugin):
    old, new = disks.nodes[:2]
    world.profile()
    name = start_on(world, old)
    world.exec(name, f"echo kept >{world.uploads()}/f")
    with moving(plugin, name, "--to", new) as process:
        read_until(process, "copying the rest")
        process.kill()
    assert f"being moved to {new}" in world.reason(name, "Moving")
    plugin("move", name, "--to", old)
    assert node_of(world, name) == old
    assert disks.run(new, f"find {world.root} -name f") == ""

    world.annotate(name, "busy-until", in_seconds(600))
    failed = plugin("move", name, "--to", new, "--timeout=1s", status=1)
    assert "is still held after 1 s" in failed.stderr
    assert "is not a data node" in plugin.error("move", name, "--to", "nowhere")
    assert "no directory" in plugin.error("move", world.user("nobody"), "--to", new)
    assert world.exec(name, f"cat {world.uploads()}/f").stdout == "kept\n"


def test_a_target_that_is_too_small_fails_the_move_and_stops_nobody(world, disks, plugin, cluster):
    world.profile()
    name = start_on(world, "node-1")
    uid, small = world.ready(name), f"{world.root}/uploads"
    world.exec(name, f"head -c 30000000 /dev/urandom >{world.uploads()}/big")
    script = f"mkdir -p {small}; mount -t tmpfs -o size=1m tmpfs {small}"
    cluster.run_on_node("node-2", ["sh", "-ec", script])
    try:
        assert "No space left" in plugin("move", name, "--to", "node-2", status=1).stderr
    finally:
        cluster.run_on_node("node-2", ["umount", "-l", small])
    world.keeps_pod(name, uid, seconds=1)


@pytest.mark.disruptive
def test_a_node_is_emptied_with_a_profile_that_names_it(world, disks, plugin):
    old, new = disks.nodes[:2]
    common = {"name": "common", "hostPath": f"{world.root}/common", "sharedWritable": True}
    world.profile(node=old, mounts=world.mounts(common))
    names = [world.start(label)[0] for label in "78"]
    for name in names:
        world.exec(name, f"echo {name} | tee {world.root}/uploads/{name}/f >>{world.root}/common/f")
    disks.run(old, f"echo shared >{world.root}/share/f; mkdir {world.uploads('no-runtime')}")
    eventually(lambda: world.holders(world.user("no-runtime")))
    assert f"--from {old}" in plugin.error("move", names[0], "--to", new)
    for home in world.kube.list("UserHome"):  # those that other tests have left
        if world.id not in home["spec"]["user"]:
            world.kube.delete("UserHome", home["metadata"]["name"])

    with moving(plugin, "--from", old, "--to", new) as process:
        read_until(process, "switching")
        process.kill()
    plugin("move", "--from", old, "--to", new)
    world.edit_profile(node=old)  # as in Git
    for name in names:
        assert node_of(world, name) == new
        files = f"{world.root}/uploads/{name}/f {world.root}/share/f {world.root}/common/f"
        assert world.exec(name, f"cat {files}").stdout.split() == [name, "shared", *names]
    assert node_of(world, world.start("later")[0]) == new
    assert world.holders(world.user("no-runtime")) == [new]
    eventually(lambda: world.kube.get("DataNode", old)["status"]["userCount"] == 0)
