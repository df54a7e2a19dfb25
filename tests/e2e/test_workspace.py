"""What an agent does in its workspace: directories, background processes, ports and copies."""

# ruff: noqa: F811
import asyncio
import glob
import os
import re
import subprocess
import time

import aiohttp
import pytest

from dev import tools
from tests.e2e.calls import (  # noqa: F401
    HOME,
    client,
    count,
    kubeconfig,
    on_one_image,
    runtime,
    shell,
    until,
    world,
)
from tests.support.kube import NAMESPACE
from userruntime import Client, errors
from userruntime.cli.runtime import copy

ODD = ["-rf", "$(id) *'\"", "line\n", "éあ丈", ".hidden", "..two", "a b ", "\udcff", "[x]"]


async def test_directories_are_made_listed_and_removed_under_any_name(runtime):
    for name in ODD:
        await runtime.make_dir(f"odd/{name}/{name}")
        await runtime.make_dir(f"odd/{name}")
        await runtime.write_file(f"odd/{name}/{name}/{name}", b"-%s\\\0\xff", mode=0o640)
        assert await runtime.read_file(f"odd/{name}/{name}/{name}") == b"-%s\\\0\xff"
        (entry,) = await runtime.list_dir(f"odd/{name}/{name}")
        assert entry == await runtime.stat(f"odd/{name}/{name}/{name}")
        assert entry[:4] == (name, "file", 6, 0o640)
        assert await runtime.glob(f"odd/{glob.escape(name)}/*/{glob.escape(name)}") == (
            [] if name[0] == "." else [f"odd/{name}/{name}/{name}"]
        )
        assert abs(entry.modified - time.time()) < 600
    assert [entry[:2] for entry in await runtime.list_dir("odd")] == [
        (name, "directory") for name in sorted(ODD)
    ]
    for name in ODD:
        with pytest.raises(errors.DirectoryNotEmpty):
            await runtime.remove(f"odd/{name}")
        await runtime.remove(f"odd/{name}", recursive=True)
    await runtime.remove("odd/")
    with pytest.raises(errors.NoSuchFile):
        await runtime.stat("odd")
    await shell(runtime, "mkdir many; cd many; touch $(seq 250)")
    assert len(await runtime.list_dir("many")) == 250


async def test_the_path_rules_hold_for_every_call(world, runtime):
    await shell(
        runtime,
        """mkdir -p rules/d rules/shut; cd rules; echo x >d/f; chmod 0 shut; mkfifo fifo
        ln -s d good; ln -s /dev/shm out; ln -s nothing dangling; touch /dev/shm/kept""",
    )
    kinds = {entry.name: entry.kind for entry in await runtime.list_dir("rules")}
    assert (kinds["good"], kinds["dangling"], kinds["fifo"]) == ("link", "link", "other")
    assert (await runtime.stat("rules/good")).kind == "directory"
    assert (await runtime.stat("rules/shut")).mode == 0
    calls = runtime.stat, runtime.list_dir, runtime.make_dir, runtime.remove, runtime.read_file
    for call in (*calls, runtime.glob):
        for path in ("/etc/x", "rules/out/kept", "../dev/shm/kept", f"{world.uploads('8')}/a"):
            with pytest.raises(errors.OutsideDirectories, match=re.escape(repr(path))):
                await call(path)
    for error, call, path in [
        (errors.OutsideDirectories, runtime.remove, HOME),
        (errors.InvalidArgument, runtime.remove, "rules/.."),
        (errors.NoSuchFile, runtime.remove, "rules/missing"),
        (errors.NoSuchFile, runtime.list_dir, "rules/dangling"),
        (errors.NotADirectory, runtime.list_dir, "rules/d/f"),
        (errors.NotADirectory, runtime.make_dir, "rules/d/f/g"),
        (errors.AccessDenied, runtime.list_dir, "rules/shut"),
        (errors.AccessDenied, runtime.make_dir, f"{world.root}/share/d"),
    ]:
        with pytest.raises(error):
            await call(path)
    await runtime.remove("rules/out/", recursive=True)
    await runtime.remove("rules/good")
    assert await shell(runtime, "ls /dev/shm/kept rules/d/f") == "/dev/shm/kept\nrules/d/f\n"


async def test_every_path_of_a_mount_is_allowed(world, runtime):
    await runtime.write_file("/home/pasted/note", "hello")
    assert await runtime.read_file(f"{world.uploads()}/note") == b"hello"
    with pytest.raises(errors.OutsideDirectories):
        await runtime.list_dir("/home")


async def test_glob(runtime):
    await shell(
        runtime,
        """mkdir -p g/a/b g/.git 'g/c d'; cd g; touch x.py a/y.py a/b/z.py a/b/z.txt .git/h.py
        touch 'c d/$(touch ran).py'; ln -s a in; ln -s /etc out; ln -s .. a/up""",
    )
    odd = "g/c d/$(touch ran).py"
    expected = {
        "g/*.py": ["g/x.py"],
        "g/**/*.py": ["g/a/b/z.py", "g/a/y.py", odd, "g/x.py"],
        "g/*/[xy].p?": ["g/a/y.py", "g/in/y.py"],
        "g/c*/$(touch ran).py": [odd],
        "g/.*/*": ["g/.git/h.py"],
        "g/*/passwd": [],
        "g/a/b/**": ["g/a/b/z.py", "g/a/b/z.txt"],
        f"{HOME}/g/x.py": [f"{HOME}/g/x.py"],
        "missing/*": [],
    }
    assert {pattern: await runtime.glob(pattern) for pattern in expected} == expected
    with pytest.raises(errors.InvalidArgument):
        await runtime.glob("g/*/../../../*")


async def test_a_background_process_is_found_again_read_and_stopped(runtime, kubeconfig):
    script = 'trap "echo bye; exit 3" TERM; setsid sleep 7600 & echo "$A $PWD" >&2; wait'
    async with Client(kubeconfig=kubeconfig) as own:
        first = await own.runtime(runtime.name)
        await first.start_process("job", ["sh", "-c", script], env={"A": "b"}, cwd=HOME)
    with pytest.raises(errors.ProcessExists):
        await runtime.start_process("job", ["true"])
    assert await runtime.list_processes() == {"job": None}

    async def printed():
        return (await runtime.read_process("job")).data

    assert await until(printed) == b"b /work\n"
    assert await runtime.stop_process("job") == 3
    assert await count(runtime, "sleep 7600") == 0
    assert await runtime.read_process("job", 8, limit=2) == (b"by", 10, None)
    assert await runtime.read_process("job", 10) == (b"e\n", 12, 3)

    deaf = ["sh", "-c", "trap '' TERM; echo up; sleep 7601; :"]
    starts = (runtime.start_process("job", deaf) for _ in range(3))
    outcomes = await asyncio.gather(*starts, return_exceptions=True)
    assert sorted(type(outcome).__name__ for outcome in outcomes) == [
        "NoneType",
        *["ProcessExists"] * 2,
    ]
    assert await until(printed) == b"up\n"
    assert await runtime.stop_process("job", grace=0.1) == 137
    assert (await runtime.list_processes(), await count(runtime, "sleep 7601")) == ({"job": 137}, 0)
    with pytest.raises(errors.NoSuchProcess):
        await runtime.read_process("other")
    with pytest.raises(errors.InvalidArgument):
        await runtime.start_process("../job", ["true"])


async def test_the_output_of_a_runtimes_earlier_pods_is_removed_and_no_other(runtime):
    await runtime.start_process("first", ["echo", "kept"])
    top = "/tmp/.userruntime-processes"
    await shell(runtime, f"cd {top}; cp -a * earlier; mkdir other; touch other/.of-another")
    await runtime.start_process("second", ["true"])
    left = {entry.name for entry in await runtime.list_dir(top)}
    assert left & {"earlier", "other"} == {"other"}
    assert {"first", "second"} <= (await runtime.list_processes()).keys()


@on_one_image
async def test_a_dev_server_is_reached_by_a_backend_and_by_kubectl(runtime, kubeconfig):
    page = os.urandom(1_000_000)
    await runtime.write_file("site/page", page)
    await runtime.start_process("site", ["httpd", "-f", "-p", "127.0.0.1:8000"], cwd=f"{HOME}/site")
    await until(lambda: shell(runtime, "netstat -ltn | grep :8000 || true"))

    async def fetch(port):
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/page") as response:
            return await response.read()

    async with runtime.forward(8000) as port:
        assert await asyncio.gather(fetch(port), fetch(port)) == [page, page]
    async with runtime.forward(8001) as port:
        with pytest.raises(aiohttp.ClientError):
            await fetch(port)

    kubectl = await asyncio.create_subprocess_exec(
        *(tools.binary("kubectl"), f"--kubeconfig={kubeconfig}", "port-forward", "-n", NAMESPACE),
        *(runtime.name, ":8000"),
        stdout=subprocess.PIPE,
    )
    try:
        assert await fetch(int(re.search(rb":(\d+)", await kubectl.stdout.readline())[1])) == page
    finally:
        kubectl.kill()
        await kubectl.wait()


async def test_a_folder_in_which_a_job_is_writing_arrives(runtime, tmp_path, capsys):
    await shell(runtime, "mkdir -p busy/d; cd busy; for n in $(seq 50); do echo $n >d/$n; done")
    job = "while :; do echo more >>log; seq 200000 >big; touch brief; rm brief; done"
    await runtime.start_process("writer", ["sh", "-c", job], cwd=f"{HOME}/busy")
    await until(lambda: runtime.glob("busy/big"))
    try:
        for attempt in range(3):
            await copy.download(runtime, "busy", str(folder := tmp_path / str(attempt)))
            assert [int((folder / f"d/{n}").read_text()) for n in range(1, 51)] == [*range(1, 51)]
            assert set((folder / "log").read_text().split()) == {"more"}
            assert b"\0" not in (folder / "big").read_bytes()
    finally:
        await runtime.stop_process("writer")
    named = set(re.findall(r"warning: busy/(.*) changed", capsys.readouterr().err))
    assert {"big"} <= named <= {"big", "log", "brief"}


async def test_files_that_are_copied_over_keep_their_modes(runtime, tmp_path):
    for number in range(1020):
        (tmp_path / f"{number:03}").write_text("new")
    (tmp_path / "005").chmod(0o755)
    await shell(
        runtime, "mkdir over; cd over; touch $(seq -w 2 110); chmod 600 00? 110; chmod 664 011"
    )
    await copy.upload(runtime, f"{tmp_path}/.", "over")
    modes = {int(entry.name): (entry.mode, entry.size) for entry in await runtime.list_dir("over")}
    special = {**dict.fromkeys([*range(2, 10), 110], 0o600), 5: 0o755, 11: 0o664}
    assert modes == {number: (special.get(number, 0o644), 3) for number in range(1020)}
