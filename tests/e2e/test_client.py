"""Commands and files in a real pod, with only the backend's roles."""

import asyncio
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import aclosing

import pytest

from dev import tools
from dev.shell import REPOSITORY, run
from tests.support.backend import accepted_profile, backend_kubeconfig, delete_runtimes
from tests.support.waiting import eventually
from tests.support.world import World, template
from userruntime import BlockingClient, Client, errors, runtime_name

MIB = 1024 * 1024


@pytest.fixture(scope="module")
def kubeconfig(kube, tmp_path_factory):
    return backend_kubeconfig(kube, tmp_path_factory.mktemp("backend"))


@pytest.fixture(scope="module")
def world(kube):
    """One pod for all of these tests. It has a sidecar, so exec has to name the container."""
    world = World(kube)
    small = {"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}
    pod = template(
        {"volumes": [small]}, volumeMounts=[{"name": "small", "mountPath": "/tmp/small"}]
    )
    pod["spec"]["containers"].append({**pod["spec"]["containers"][0], "name": "sidecar"})
    mounts = world.mounts(world.own_mount("workspace", mountPath="/work space"))
    accepted_profile(world, mounts=mounts, template=pod)
    yield world
    delete_runtimes(world)
    world.clean_up()


@pytest.fixture
async def runtime(world, kubeconfig):
    async with Client(kubeconfig=kubeconfig) as client:
        yield await client.ensure(world.user(), profile=world.id)


async def shell(runtime, script):
    result = await runtime.exec(["sh", "-ec", script], cwd="/work space")
    assert result.exit_code == 0, result
    return result.stdout.decode()


async def until_silent(runtime, script):
    async with asyncio.timeout(60):
        while await shell(runtime, script):
            await asyncio.sleep(0.1)


async def endless():
    while True:
        yield bytes(MIB)


async def test_exec_gives_both_streams_and_the_exit_code(runtime):
    result = await runtime.exec(["sh", "-c", "cat; echo oops >&2; exit 3"], stdin=b"\0\xff\n")
    assert result == (3, b"\0\xff\n", b"oops\n")
    missing = await runtime.exec(["no-such-program"])
    assert (missing.exit_code, b"no-such-program" in missing.stderr) == (127, True)
    with pytest.raises(errors.ExecFailed, match="not found"):
        await runtime.exec(["no-such-program"], kill=False)
    with pytest.raises(errors.OutputTooLarge):
        await runtime.exec(["cat", "/dev/zero"], limit=MIB)


@pytest.mark.parametrize("options", [{}, {"cwd": "/work space", "stdin": io.BytesIO()}])
async def test_arguments_arrive_as_written(runtime, options):
    words = ["$(id)", "a b", "", "*", "; exit 9", "'\"\\", "a+b%20&c=d#", "é\n", "--"]
    result = await runtime.exec(["printf", "<%s>", *words], **options)
    assert result == (0, "".join(f"<{word}>" for word in words).encode(), b"")
    result = await runtime.exec(["env"], env={"a.b": "$HOME x=y"}, **options)
    assert "a.b=$HOME x=y" in result.stdout.decode().splitlines()


async def test_output_is_streamed_while_input_is_still_to_come(runtime):
    heard = asyncio.Event()

    async def answers():
        await heard.wait()
        yield b"Ann\n"

    said = b""
    script = "echo name?; read name; echo hello $name"
    async with runtime.stream(["sh", "-c", script], stdin=answers(), timeout=60) as command:
        async for _, data in command:
            said += data
            heard.set()
    assert (said, command.exit_code) == (b"name?\nhello Ann\n", 0)


async def test_a_command_that_leaves_its_input_unread_keeps_its_exit_code(runtime):
    for _ in range(8):
        script = "echo no >&2; exit 4"
        assert await runtime.exec(["sh", "-c", script], stdin=endless(), timeout=60) == (
            4,
            b"",
            b"no\n",
        )


@pytest.mark.parametrize("stdin", [None, b""])
async def test_keepalives_cost_a_slow_reader_nothing(runtime, monkeypatch, stdin):
    monkeypatch.setattr("userruntime.kube.exec._KEEPALIVE_SECONDS", 0.2)
    script, size = "sleep 1; dd if=/dev/zero bs=1M count=10 2>/dev/null", 0
    async with runtime.stream(["sh", "-c", script], stdin=stdin, timeout=120) as command:
        async for _, data in command:
            size += len(data)
            await asyncio.sleep(len(data) / (10 * MIB))
    assert (size, command.exit_code) == (10 * MIB, 0)


async def test_a_terminal_can_be_resized(runtime):
    script = "until [ \"$(stty size)\" = '30 100' ]; do sleep 0.1; done 2>/dev/null"
    async with runtime.stream(
        ["sh", "-c", script], stdin=_never(), tty=True, timeout=60
    ) as command:
        await command.resize(100, 30)
        assert await command.wait() == 0


async def _never():
    yield await asyncio.Future()


async def test_giving_up_kills_the_command_and_its_children_and_nothing_else(runtime):
    await shell(runtime, "sleep 7000 >/dev/null 2>&1 &")
    with pytest.raises(errors.TimedOut):
        await runtime.exec(["sh", "-c", "setsid sleep 7001 & sleep 7002"], timeout=1)
    async with runtime.stream(["sh", "-c", "echo up; sleep 7003; :"]) as command:
        await anext(command)
    await until_silent(runtime, "ps | grep 'slee[p] 700[1-3]' || true")
    assert "sleep 7000" in await shell(runtime, "ps")


async def test_files_go_in_and_out_under_any_name(runtime):
    for name in ("new/dir/a.txt", "-rf", "$(id) *'\"", "line\n", "é"):
        for data in (b"", b"12\n" + os.urandom(100_000)):
            assert await runtime.write_file(name, io.BytesIO(data[1:])) == len(data[1:])
            assert await runtime.read_file(name) == data[1:]
            assert await runtime.write_file(name, data) == len(data)
            assert await runtime.read_file(f"/work space/{name}", limit=len(data)) == data
    await runtime.write_file("/tmp/run", "echo 1", mode=0o750)
    await runtime.write_file("/tmp/run", "echo 2")
    assert await shell(runtime, "stat -c %a /tmp/run ./-rf; sh /tmp/run") == "750\n644\n2\n"


async def test_the_path_rules_hold_inside_the_pod(world, runtime):
    await shell(
        runtime,
        f"""mkdir rules; cd rules; echo mine >{world.uploads()}/own; mkfifo fifo
        ln -s {world.uploads()}/own good; ln -s /etc/passwd bad; ln -s /etc up
        ln -s /no/such/file gone; ln -s loop loop
        echo x >closed; chmod 0 closed; mkdir shut; chmod 0 shut""",
    )
    assert await runtime.read_file("rules/good") == b"mine\n"
    refusals = {
        errors.OutsideDirectories: [
            "rules/gone",
            *("/etc/passwd", "/etc/missing", "rules/bad", "rules/up/passwd", "../etc/passwd"),
            *(f"{world.root}/uploads", f"{world.uploads('8')}/a", f"{world.uploads()}0/a"),
        ],
        errors.NoSuchFile: ["rules/missing", "rules/missing/a", "rules/good/a", "rules/loop"],
        errors.NotAFile: ["rules", "rules/fifo", "/tmp"],
        errors.AccessDenied: ["rules/closed", "rules/shut/a"],
    }
    for error, paths in refusals.items():
        for path in paths:
            with pytest.raises(error):
                await runtime.read_file(path)
    with pytest.raises(errors.FileTooLarge):
        await runtime.read_file("rules/good", limit=4)

    for error, path in [
        (errors.OutsideDirectories, "/dev/shm/a"),
        (errors.OutsideDirectories, "rules/up/new"),
        (errors.NotAFile, "rules"),
        (errors.AccessDenied, f"{world.root}/share/a"),
        (errors.AccessDenied, "rules/shut/a"),
    ]:
        with pytest.raises(error):
            await runtime.write_file(path, endless())


async def test_a_write_that_breaks_off_leaves_the_old_file(runtime):
    async def failing():
        yield bytes(3 * MIB)
        raise ConnectionResetError("the upload broke off")

    await runtime.write_file("atomic/file", b"old")
    with pytest.raises(ConnectionResetError, match="the upload broke off"):
        await runtime.write_file("atomic/file", failing())
    with pytest.raises(errors.FileTooLarge):
        await runtime.write_file("atomic/file", endless(), limit=3 * MIB)
    await until_silent(runtime, "ls -A atomic | grep -vx file || true")
    assert await runtime.read_file("atomic/file") == b"old"


async def test_a_read_that_is_given_up_leaves_no_process(runtime):
    await shell(runtime, "truncate -s 1000M sparse")
    async with aclosing(runtime.stream_file("sparse")) as chunks:
        await anext(chunks)
    await until_silent(runtime, "ps -o comm | grep -x cat || true")


async def test_a_full_disk_is_named_and_nothing_is_left_on_it(runtime):
    with pytest.raises(errors.FileError, match="No space left on device"):
        await runtime.write_file("/tmp/small/a", endless(), timeout=60)
    assert await shell(runtime, "ls -A /tmp/small") == ""


def test_the_blocking_client_streams(world, kubeconfig):
    with BlockingClient(kubeconfig=kubeconfig) as client:
        runtime = client.ensure(world.user(), profile=world.id)
        runtime.write_file("blocking", io.BytesIO(b"abc"))
        assert b"".join(runtime.stream_file("blocking")) == b"abc"
        assert client.read_file(world.user(), "blocking") == b"abc"
        with runtime.stream(["cat"], stdin="hello") as command:
            assert (list(command), command.exit_code) == ([("stdout", b"hello")], 0)
        with pytest.raises(errors.NoSuchFile):
            runtime.read_file("missing")


ROUND_TRIP = """
import hashlib, json, os, re, sys
from userruntime import BlockingClient

class Source:
    block, left, digest = os.urandom(2**20 - 8), 1024, hashlib.sha1()

    def read(self, size):
        self.left -= 1
        chunk = self.left.to_bytes(8) + self.block if self.left >= 0 else b""
        self.digest.update(chunk)
        return chunk

with BlockingClient(kubeconfig=sys.argv[1]) as client:
    runtime, received = client.runtime(sys.argv[2]), hashlib.sha1()
    size = runtime.write_file("large", Source())
    for chunk in runtime.stream_file("large"):
        received.update(chunk)
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([size, Source.digest.hexdigest(), received.hexdigest(), peak]))
"""


async def test_a_gibibyte_goes_in_and_out_in_little_memory(runtime, kubeconfig):
    try:
        report = run(sys.executable, "-c", ROUND_TRIP, kubeconfig, runtime.name)
        assert await shell(runtime, "stat -c %s large") == f"{1024 * MIB}\n"
    finally:
        await shell(runtime, "rm -f large")
    size, sent, received, peak = json.loads(report)
    print(f"peak memory: {peak / MIB:.0f} MiB")
    assert (size, received) == (1024 * MIB, sent)
    assert peak < 150 * MIB


def test_the_typescript_example(world, kubeconfig, tmp_path):
    example = shutil.copytree(
        REPOSITORY / "examples/typescript",
        tmp_path / "example",
        ignore=shutil.ignore_patterns("node_modules"),
    )
    package = json.loads((example / "package.json").read_text())
    versions = package["dependencies"] | package["devDependencies"]
    modules = tools.npm(*(f"{name}@{version}" for name, version in versions.items()))
    (example / "node_modules").symlink_to(modules)
    run(tools.binary("node"), modules / "typescript/bin/tsc", cwd=example)

    def main(*arguments, profile=world.id):
        env = {"KUBECONFIG": str(kubeconfig), "PROFILE": profile}
        command = [tools.binary("node"), example / "main.ts", *arguments]
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=150)
        return result.returncode, result.stdout, result.stderr

    user = f"Ann.{world.id}@example.org"
    script = 'ls -d "$0"; echo oops >&2; exit 3'
    uploads = f"{world.root}/uploads/{user}"
    assert main(user, "sh", "-c", script, uploads) == (3, f"{uploads}\n", "oops\n")
    eventually(lambda: "releasedAt" in world.status(runtime_name(user)))  # it was held

    code, _, complaint = main(world.user("ts"), "true", profile="typo")
    assert (code, complaint) == (125, "ProfileNotFound: RuntimeProfile typo does not exist\n")
