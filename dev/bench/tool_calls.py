"""An agent's tool calls, beside docker's and kubectl's ways of doing the same."""

import asyncio
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from dev.bench.calls import SLEEP
from dev.bench.latency import Sightings
from dev.bench.peers import DATA, BarePod, UserRuntime
from dev.bench.programs import Stopwatch
from dev.bench.sites import Results, Site, record
from dev.docker_daemon import IMAGE, Docker, docker_daemon
from dev.shell import say
from userruntime import Client, Runtime
from userruntime.kube.resources import PODS

_CALLERS = 20
_TURN = 20
_FILES = 2000
_KIB = os.urandom(2**10)
_RATE_SECONDS = 2
_FILE = "/tmp/small/file"
# Each as the client does it, and as a command for `docker exec`.
_CALLS: dict[str, tuple[Callable[[Runtime], Awaitable[object]], Sequence[str]]] = {
    "`exec` of `true`": (lambda runtime: runtime.exec(["true"]), ["true"]),
    "Write 1 KiB": (lambda runtime: runtime.write_file(_FILE, _KIB), ["tee", _FILE]),
    "Read 1 KiB": (lambda runtime: runtime.read_file(_FILE), ["cat", _FILE]),
    "List a directory": (
        lambda runtime: runtime.list_dir("/tmp/small"),
        ["ls", "-l", "/tmp/small"],
    ),
}


class ToolCalls:
    def __init__(self, results: Results, site: Site, client: Client, docker: Docker) -> None:
        self._results = results
        self._site = site
        self._client = client
        self._docker = docker
        self._ours = UserRuntime(site.api, scheduled=True)

    async def _docker_exec(self, name: str, argv: Sequence[str]) -> None:
        stdin = _KIB if argv[0] == "tee" else None
        process = await asyncio.create_subprocess_exec(
            *map(str, self._docker.command),
            *("exec", *["-i"] * bool(stdin), name, *argv),
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        await process.communicate(stdin)
        assert process.returncode == 0

    def _docker_run(self, name: str) -> None:
        mounts = ("-v", "/opt/uploads/7:/opt/uploads/7", "-v", "/opt/share:/opt/share:ro")
        self._docker.run("run", "-d", f"--name={name}", *mounts, IMAGE, *SLEEP)

    async def _time(self, measure: str, who: str, work: Awaitable[object]) -> None:
        began = time.perf_counter()
        await work
        record(self._results, f"{measure} (ms)", who, (time.perf_counter() - began) * 1000)

    async def starts(self, samples: int) -> None:
        """A real idle stop comes between a user's first command and each wake."""
        sightings, bare = Sightings(self._site), BarePod(self._site.api, scheduled=True)
        watch = asyncio.create_task(sightings.follow(PODS.path()))

        async def bare_start(name: str) -> None:
            await bare.create(name)
            await sightings.until(name, "pod ready")

        async def calls(user: str, number: int) -> None:
            for _ in range(number):
                assert not (await client.exec(user, ["true"], profile="bench")).exit_code

        async def docker_turn(name: str) -> None:
            self._docker_run(name)
            for _ in range(_TURN):
                await self._docker_exec(name, ["true"])

        users = [f"turn{number}" for number in range(samples)]
        bare_names = map("bare{}".format, count())
        for measure, number in {
            "First command of a new user": 1,
            "First command of an idle user": 1,
            f"A turn: wake an idle user, and make {_TURN} calls": _TURN,
        }.items():
            say(f"Timing: {measure}")
            # Short holds, so that the users are soon idle again.
            async with Client(kubeconfig=self._site.cluster.kubeconfig, hold_seconds=3) as client:
                for user in users:
                    name = next(bare_names)
                    peer = ("Bare pod", bare_start) if number == 1 else ("docker", docker_turn)
                    ways = [
                        ("client", partial(calls, user, number)),
                        (peer[0], partial(peer[1], name)),
                    ]
                    for who, way in random.sample(ways, 2):
                        await asyncio.sleep(random.uniform(0.3, 1.3))  # the kubelet's poll
                        await self._time(measure, who, way())
                    if number == 1:
                        await bare.stop(name)
                        await sightings.until(name, "gone")
            await self._ours.stop(*(f"user-{user}" for user in users))
            for user in users:
                await sightings.until(f"user-{user}", "gone")
        watch.cancel()

    async def small_calls(self, samples: int, runs: int) -> None:
        say(f"Starting {_CALLERS} runtimes and containers")
        names = [f"caller{number}" for number in range(_CALLERS)]
        runtimes = await asyncio.gather(*(self._client.ensure(n, profile="bench") for n in names))
        for name, runtime in zip(names, runtimes, strict=True):
            self._docker_run(name)
            await self._docker_exec(name, ["mkdir", "/tmp/small"])
            await runtime.make_dir("/tmp/small")
        for measure, (call, argv) in _CALLS.items():
            say(f"Timing: {measure}")
            ways: dict[str, list[Callable[[], Awaitable[object]]]] = {
                "client": [partial(call, runtime) for runtime in runtimes],
                "docker": [partial(self._docker_exec, name, argv) for name in names],
            }
            for _ in range(samples):
                for who in random.sample(list(ways), len(ways)):
                    await asyncio.sleep(random.uniform(0, 0.05))
                    await self._time(measure, who, ways[who][0]())
            for who, callers in [*ways.items()] * runs:
                title = f"{measure}, {_CALLERS} callers on {_CALLERS} runtimes (calls a second)"
                record(self._results, title, who, await _rate(callers))

    async def ensures(self, runs: int) -> None:
        for _ in range(runs):
            calls = asyncio.gather(*(self._client.ensure("caller0") for _ in range(200)))
            await self._time("200 `ensure` calls at once for one user", "client", calls)

    async def copies(self, scratch: Path, runs: int) -> None:
        say(f"Timing: cp of {_FILES:,} files")
        programs, folder = Stopwatch({}, self._site, runs), scratch / "files"
        folder.mkdir()
        for number in range(_FILES):
            (folder / str(number)).write_bytes(os.urandom(2**10))
        runtime = await self._client.ensure("caller0")
        for run in range(runs):
            for who in random.sample(["plugin", "kubectl"], 2):
                target = f"{DATA}/uploads/caller0/{who}{run}"
                await runtime.make_dir(target)
                ends = (folder, f"{runtime.name}:{target}/")
                copy = programs.kubectl("cp", "-n", "userruntime", *ends)
                copy = programs.plugin("cp", *ends) if who == "plugin" else copy
                for state in ("new", "over old ones"):
                    measure = f"`cp` of {_FILES:,} small files, {state}"
                    await self._time(measure, who, asyncio.to_thread(copy))


async def _rate(callers: Sequence[Callable[[], Awaitable[object]]]) -> float:
    async def repeat(call: Callable[[], Awaitable[object]]) -> int:
        made = 0
        while time.perf_counter() < began + _RATE_SECONDS:
            await call()
            made += 1
        return made

    await asyncio.gather(*(call() for call in callers))  # to warm up
    began = time.perf_counter()
    return sum(await asyncio.gather(*map(repeat, callers))) / (time.perf_counter() - began)


async def measure(results: Results, site: Site, *, samples: int, runs: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, docker_daemon(Path(scratch, "docker")) as docker:
        async with Client(kubeconfig=site.cluster.kubeconfig) as client:
            calls = ToolCalls(results, site, client, docker)
            await calls.starts(max(samples // 3, 1))
            await calls.small_calls(samples, runs)
            await calls.ensures(runs)
            await calls.copies(Path(scratch), runs)
