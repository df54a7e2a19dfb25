"""Commands over reused connections: their results, their isolation, and their end."""

# ruff: noqa: F811
import asyncio
import io
import os
import random
import subprocess
import sys
import time
from contextlib import suppress

import pytest
import yaml
from yarl import URL

from tests.e2e.calls import (  # noqa: F401
    client,
    count,
    kubeconfig,
    on_one_image,
    runtime,
    shell,
    until,
    until_none,
    world,
)
from tests.support.backend import accepted_profile
from tests.support.world import template
from userruntime import Client, errors
from userruntime.client import framing, slots

ENDINGS = [
    *("", "", "exit 1", "exit 255", "exit 137", "exec >&- 2>&-; exit 3"),
    *(f"kill -{name} $$" for name in ("TERM", "INT", "KILL", "HUP", "PIPE")),
    *("kill 0", "trap 'echo caught' TERM; kill 0; exit 5"),
]


def random_script(rng):
    def printing():
        data = rng.choice(
            [
                rng.randbytes(rng.randrange(200)),
                b"\xff" + rng.randbytes(16).hex().encode()[: rng.randrange(33)],
                b"\xff" + rng.randbytes(16).hex().encode() + rng.choice([b"E000", b"C000"]),
                b"}\nexit\n",
            ]
        )
        return f"printf '{framing.as_format(data)}'"

    steps = [
        *[printing] * 4,
        lambda: f"seq {rng.randrange(30_000)}",
        lambda: "cat",
        lambda: "yes | head -n 3",
        lambda: 'echo "${LEAK-unset} $(pwd) $(umask)"; export LEAK=1; cd /tmp; umask 077',
        lambda: "{ sleep 0.3 >/dev/null 2>&1 & }",
        lambda: "{ echo child & wait; }",
        lambda: "ls /proc/self/fd; grep -E '^Sig(Ign|Blk)' /proc/self/status",
    ]
    chosen = [rng.choice(steps)() for _ in range(rng.randrange(5))]
    lines = [f"{{ {step}; }} {rng.choice(['', '', '>&2'])}" for step in chosen]
    return "\n".join([*lines, rng.choice(ENDINGS)])


async def test_random_commands_give_what_a_plain_exec_gives(runtime):
    for seed in range(int(os.environ.get("COMMAND_SEEDS", 30))):
        rng = random.Random(seed)
        script, data = random_script(rng), rng.choice([None, None, rng.randbytes(2000)])
        # A plain exec can lose its result if input is left unread, so it gets that from a file.
        await runtime.write_file("/tmp/input", data or b"")
        plain = await runtime.exec(["sh", "-c", f"exec </tmp/input\n{script}"], kill=False)
        stdin = io.BytesIO(data) if data and rng.random() < 0.3 else data
        assert await runtime.exec(["sh", "-c", script], stdin=stdin, timeout=60) == plain, script


async def test_a_command_cannot_end_itself_with_the_token_that_it_sees(runtime):
    script = r"""for mark in E000 C000; do printf '\377%s' "$USERRUNTIME_EXEC$mark"; done"""
    result = await runtime.exec(["sh", "-c", f"{script}; {script} >&2; exit 9"])
    assert (result.exit_code, len(result.stdout), result.stderr) == (9, 74, result.stdout)


@on_one_image
async def test_calls_share_a_connection_and_make_no_request(client, runtime):
    async def leader():
        return await shell(runtime, "cut -d' ' -f5 /proc/$$/stat")

    first, sent = await leader(), []
    client.api.before_request = lambda: sent.append(1)
    assert {await leader() for _ in range(10)} == {first}
    assert (await client.exec(runtime.user, ["true"])).exit_code == 0
    assert len(sent) < 5  # a renewal of the hold, and the check of the second connection


@pytest.mark.parametrize("limit", ["IDLE_SECONDS", "LIFE_SECONDS"])
@on_one_image
async def test_a_connection_closes_when_unused_or_old(runtime, monkeypatch, limit):
    monkeypatch.setattr(f"userruntime.client.shell.{limit}", 0.2)
    leader = int(await shell(runtime, "cut -d' ' -f5 /proc/$$/stat"))
    await asyncio.sleep(0.3)

    async def has_ended():
        return (await runtime.exec(["test", "-e", f"/proc/{leader}"])).exit_code

    await until(has_ended)


async def test_a_shell_that_was_killed_while_parked_is_replaced(world, runtime):
    leader = int((await runtime.exec(["cut", "-d", " ", "-f5", "/proc/self/stat"])).stdout)
    world.exec(runtime.name, f"kill -9 {leader}")
    assert await runtime.exec(["echo", "new"]) == (0, b"new\n", b"")
    assert (await runtime.exec(["sh", "-c", "kill -9 0"])).exit_code == 137
    assert await runtime.exec(["echo", "new"]) == (0, b"new\n", b"")


async def test_no_argument_or_variable_is_in_a_url(client, runtime, monkeypatch):
    urls, new_session = [], client.api.new_session

    async def note(request, send):
        urls.append(str(request.url))
        return await send(request)

    monkeypatch.setattr(client.api, "new_session", lambda *more: new_session(note, *more))
    long = "\x03あ" * 20_000
    argv = ["sh", "-c", 'printf %s "$KEY$0" | wc -c', long]
    for options in ({}, {"stdin": io.BytesIO()}, {"tty": True}):
        async with runtime.stream(argv, env={"KEY": "hunter2"}, **options) as command:
            assert (await command.collect()).stdout.strip() == b"80007"
    assert len(urls) == 3
    assert all(len(url) < 500 and "hunter2" not in url for url in urls)


async def test_the_containers_variables_reach_the_command(runtime):
    assert b"odd.name=a 'b'\nc\n" in (await runtime.exec(["env"])).stdout
    await runtime.stat("/tmp")
    assert await shell(runtime, "echo $path") == "kept\n"


async def test_input_that_is_left_unread_is_never_run(runtime):
    data = b"\n}\ntouch /tmp/ran\n" * 100
    for stdin in (data, io.BytesIO(data)):
        assert await runtime.exec(["true"], stdin=stdin) == (0, b"", b"")
    assert await runtime.glob("/tmp/ran") == []


async def test_a_background_job_lives_on_and_reaches_no_other_command(world, kubeconfig, runtime):
    job = "until [ -e go ]; do echo x; echo y >&2; sleep 0.02; done; seq 300000 && seq 300000 >&2"
    async with Client(kubeconfig=kubeconfig) as own:
        first = await own.runtime(runtime.name)
        for prefix in ("", "setsid"):
            script = f"{prefix} sh -c '{job} && touch done{prefix}' & echo started"
            assert "started" in await shell(first, script)
        await shell(first, "sleep 7100 >/dev/null 2>&1 &")
        for _ in range(5):
            assert await first.exec(["sh", "-c", "sleep 0.03; kill 0"]) == (143, b"", b"")
        with pytest.raises(errors.TimedOut):
            await first.exec(["sleep", "60"], timeout=0.3)
    await runtime.write_file("go", b"")

    async def both_finished():
        return await runtime.glob("done*") == ["done", "donesetsid"]

    await until(both_finished)
    assert await count(runtime, "sleep 7100") == 1


async def test_letting_go_of_one_job_harms_no_other(world, client):
    runtime = await client.ensure(world.user("jobs"), profile=world.id)
    script = "sleep 7150 & for n in $(seq 15); do sleep 7151 >/dev/null 2>&1 & done"
    for _ in range(4):
        await asyncio.gather(*(shell(runtime, script) for _ in range(4)))
    await asyncio.sleep(0.5)
    assert (await count(runtime, "sleep 7150"), await count(runtime, "sleep 7151")) == (16, 240)


async def test_two_hundred_calls_at_once_all_succeed(runtime):
    calls = (runtime.exec(["sh", "-c", f"echo {n}; exit {n}"], timeout=120) for n in range(200))
    assert await asyncio.gather(*calls) == [(n, b"%d\n" % n, b"") for n in range(200)]


async def test_long_commands_do_not_starve_short_ones(runtime):
    long = [asyncio.create_task(runtime.exec(["sleep", "7200"])) for _ in range(100)]

    async def is_crowded():
        return await count(runtime, "sleep 7200") == slots.CROWD

    await until(is_crowded)
    for task in long:
        task.cancel()
    await asyncio.wait(long)
    await until_none(runtime, "sleep 7200")


async def test_no_command_survives_being_given_up(runtime):
    for delay in (0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.06):
        if delay < 0.01:  # on an open connection, and later while one opens
            await runtime.exec(["true"])
        task = asyncio.create_task(runtime.exec(["sh", "-c", "env -i sleep 7300 & sleep 7300"]))
        await asyncio.sleep(delay)
        task.cancel()
        await asyncio.wait([task])
    calls = (runtime.exec(["sleep", "7300"], timeout=2) for _ in range(40))
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        assert isinstance(outcome, errors.TimedOut)
    await until_none(runtime, "sleep 7300")


async def test_a_command_that_fills_the_pod_with_processes_is_killed(world, client):
    runtime = await client.ensure(world.user("full"), profile=world.id)
    script = "(for n in $(seq 600); do sleep 7400 & done) 2>&1; exec sleep 7400"
    await runtime.exec(["true"])  # so that the time-out is not spent on connecting
    with pytest.raises(errors.TimedOut) as timed_out:
        await runtime.exec(["sh", "-c", script], timeout=6)
    assert b"fork" in timed_out.value.stdout

    async def works_again():
        with suppress(errors.ExecFailed):
            return not await count(runtime, "sleep 7400")

    await until(works_again)


@on_one_image
async def test_errors_carry_the_output_so_far(runtime):
    await runtime.exec(["true"])
    with pytest.raises(errors.TimedOut) as timed_out:
        await runtime.exec(["sh", "-c", "echo out; echo err >&2; sleep 60"], timeout=1)
    assert (timed_out.value.stdout, timed_out.value.stderr) == (b"out\n", b"err\n")
    with pytest.raises(errors.OutputTooLarge) as too_large:
        await runtime.exec(["yes"], limit=1000)
    assert too_large.value.stdout == b"y\n" * 500


async def test_the_time_out_covers_a_network_that_has_gone_silent(runtime, kubeconfig, tmp_path):
    document, flowing = yaml.safe_load(kubeconfig.read_text()), asyncio.Event()
    cluster = document["clusters"][0]["cluster"]
    server = URL(cluster["server"])

    async def pump(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                await flowing.wait()
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(server.host, server.port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    listener = await asyncio.start_server(relay, "127.0.0.1", 0)
    cluster["server"] = str(server.with_port(listener.sockets[0].getsockname()[1]))
    (tmp_path / "config").write_text(yaml.safe_dump(document))
    flowing.set()
    async with Client(kubeconfig=tmp_path / "config") as own:
        cut_off = await own.runtime(runtime.name)
        await cut_off.exec(["true"])
        flowing.clear()
        began = time.monotonic()
        with pytest.raises(errors.TimedOut, match="may still be running"):
            await cut_off.exec(["sleep", "7500"], timeout=0.2)
        with pytest.raises(errors.TimedOut, match="did not start"):
            await cut_off.read_file("/tmp/a", timeout=0.2)
        assert time.monotonic() - began < 20  # a request's own limit is 35 s
        flowing.set()
    listener.close()
    await until_none(runtime, "sleep 7500")


FORKS = """
import os, sys
from userruntime import BlockingClient

with BlockingClient(kubeconfig=sys.argv[1]) as client:
    runtime = client.runtime(sys.argv[2])
    runtime.exec(["true"])
    for uses_it in (True, False):
        if os.fork() == 0:
            if uses_it:
                print(runtime.exec(["echo", "child"]).stdout, flush=True)
                print(client.exec(runtime.user, ["echo", "again"]).stdout, flush=True)
            sys.exit()
        assert os.wait()[1] == 0
    print(runtime.exec(["echo", "parent"]).stdout)
"""


async def test_the_blocking_client_works_after_a_fork(runtime, kubeconfig):
    argv = [
        sys.executable,
        "-W",
        "ignore::DeprecationWarning",
        "-c",
        FORKS,
        kubeconfig,
        runtime.name,
    ]
    result = await asyncio.to_thread(subprocess.run, argv, capture_output=True, timeout=60)
    assert (result.stdout.split(), result.stderr) == (
        [rb"b'child\n'", rb"b'again\n'", rb"b'parent\n'"],
        b"",
    )


@on_one_image
async def test_a_connection_stays_with_its_pod_and_keeps_nobody_awake(world, kubeconfig):
    user = world.user("idle")
    accepted_profile(world, name=user, lifecycle={"idleTimeout": "2s"})
    async with Client(kubeconfig=kubeconfig, hold_seconds=1) as own:
        assert await own.exec(user, ["echo", "new"], profile=user) == (0, b"new\n", b"")
        old = await own.ensure(user)
        await asyncio.to_thread(world.reason, old.name, "Idle")
        assert await own.exec(user, ["echo", "woken"]) == (0, b"woken\n", b"")
        with pytest.raises(errors.PodGone):
            await old.exec(["true"])


@on_one_image
async def test_a_first_command_waits_for_a_probe(world, client):
    user, probe = world.user("probe"), {"exec": {"command": ["ls", "/tmp/up"]}, "periodSeconds": 1}
    command = ["sh", "-c", "sleep 1; touch /tmp/up; exec sleep infinity"]
    accepted_profile(world, name=user, template=template(command=command, readinessProbe=probe))
    assert (await client.exec(user, ["ls", "/tmp/up"], profile=user)).exit_code == 0
