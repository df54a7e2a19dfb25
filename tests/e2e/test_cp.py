"""Every shape of `cp`'s source and target, with a real docker daemon as the judge."""

import io
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from dev.cluster import KindCluster
from dev.docker_daemon import IMAGE, docker_daemon
from tests.support.host import POD_UID, template_for_our_uid
from tests.support.plugin import Plugin
from userruntime import Client, errors
from userruntime.cli.flags import Problem
from userruntime.cli.runtime import copy

SOURCES = ["file", "file/", "dir", "dir/", "dir/.", "dir/sub/..", "missing"]
TARGETS = ["new", "new/", "new/.", "no/new", "old", "old/", "box", "box/", "box/.", "clash", "full"]
SHAPES = [(source, target) for source in SOURCES for target in TARGETS]


def lay_out(top):
    """The sources, and a set of targets for each shape."""
    files = {"from/file": "file", "from/dir/a": "a", "from/dir/sub/b": "b"}
    for number in range(len(SHAPES)):
        names = ("old", "box/kept", "clash/dir", "clash/file/kept", "full/file", "full/dir/a")
        files |= {f"{number}/{name}": "old" for name in names}
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def tree(top):
    return {str(p.relative_to(top)): p.is_dir() or p.read_text() for p in top.rglob("*")}


class Judge(NamedTuple):
    """A container of a real docker daemon, and one directory as it and we see it."""

    docker: list
    inside: str
    outside: Path


@pytest.fixture(scope="module")
def judge(cluster):
    if isinstance(cluster, KindCluster):  # its nodes are such containers
        inside = f"{cluster.container(1)}:/opt/mao-data"
        yield Judge(["docker"], inside, cluster.data_directory("node-1"))
        return
    with tempfile.TemporaryDirectory() as short, docker_daemon(Path(short)) as docker:
        docker.run("run", "--detach", "--name=judge", "-v", "/opt:/data", IMAGE, "sleep", "3600")
        yield Judge(docker.command, "judge:/data", docker.opt)


@pytest.mark.parametrize("direction", ["up", "down"])
async def test_each_shape_means_what_it_means_to_docker(
    world, kube, cluster, judge, tmp_path, direction
):
    world.profile(template=template_for_our_uid())
    name, _ = world.start()
    data = cluster.data_directory(world.status(name)["node"])
    tops = {
        ("docker", "here"): tmp_path / "docker",
        ("docker", "there"): judge.outside / f"{world.id}-docker",
        ("ours", "here"): tmp_path / "ours",
        ("ours", "there"): data / world.id / "uploads" / name,
    }
    for top in tops.values():
        lay_out(top)
    subprocess.run(["chown", "-R", str(POD_UID), tops["ours", "there"]], check=True)  # noqa: ASYNC221

    def by_docker(source, target):
        local, remote = tops["docker", "here"], f"{judge.inside}/{world.id}-docker"
        start, end = (local, remote) if direction == "up" else (remote, local)
        command = [*judge.docker, "cp", f"{start}/{source}", f"{end}/{target}"]
        return subprocess.run(command, capture_output=True).returncode == 0

    async def by_us(source, target):
        local, remote = tops["ours", "here"], world.uploads()
        try:
            if direction == "up":
                await copy.upload(runtime, f"{local}/{source}", f"{remote}/{target}")
            else:
                await copy.download(runtime, f"{remote}/{source}", f"{local}/{target}")
        except Problem, errors.FileError, OSError:
            return False
        return True

    side, differences = "there" if direction == "up" else "here", {}
    copied = 0
    async with Client(kubeconfig=kube.kubeconfig) as client:
        runtime = await client.runtime(name)
        for number, (source, target) in enumerate(SHAPES):
            ends = f"from/{source}", f"{number}/{target}"
            theirs = by_docker(*ends), tree(tops["docker", side] / str(number))
            ours = await by_us(*ends), tree(tops["ours", side] / str(number))
            copied += theirs[0]
            if ours != theirs:
                differences[source, target] = (
                    theirs[0],
                    ours[0],
                    set(theirs[1].items()) ^ set(ours[1].items()),
                )
    assert not differences, "\n".join(map(str, differences.items()))
    assert 0 < copied < len(SHAPES)


def test_a_folder_goes_through_a_pipe_as_a_tar_archive(world, kube):
    world.profile()
    name, _ = world.start()
    plugin, there = Plugin(kube.kubeconfig), f"{name}:{world.uploads()}"
    world.exec(name, f"cd {world.uploads()}; mkdir -p a/b to; echo text >a/b/c")
    archive = plugin("cp", f"{there}/a", "-", stdin=b"").stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        assert members.getnames() == ["a", "a/b", "a/b/c"]
    plugin("cp", "-", f"{there}/to", stdin=archive)
    assert world.exec(name, f"cat {world.uploads()}/to/a/b/c").stdout == "text\n"
    assert "tar archive" in plugin.error("cp", "-", f"{there}/to", stdin="text")
