"""Each call of the client library and each command of the plugin, beside docker and kubectl."""

import asyncio
import inspect
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import yaml

from dev import tools
from dev.bench.peers import DATA
from dev.bench.sites import Results, Site, record
from dev.docker_daemon import IMAGE, Docker, docker_daemon
from dev.shell import Argument, run, say
from userruntime import Client
from userruntime.api.names import API_VERSION

_USER, _NAME = "caller", "user-caller"
_UPLOADS = f"{DATA}/uploads/{_USER}"
SLEEP = ("sh", "-c", "trap exit TERM; sleep infinity & wait")  # ends at once, as with --init
_SIZES = {"1 KiB": 2**10, "1 GiB": 2**30}


class Calls:
    def __init__(self, results: Results, site: Site, scratch: Path, samples: int) -> None:
        self._results = results
        self._scratch = scratch
        self._samples = samples
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._env = {**os.environ, "PATH": path, "KUBECONFIG": str(site.cluster.kubeconfig)}

    def kubectl(self, *arguments: Argument) -> Callable[[], object]:
        return partial(run, tools.binary("kubectl"), *arguments, env=self._env)

    def plugin(self, *arguments: Argument) -> Callable[[], object]:
        return self.kubectl("userruntime", *arguments)

    async def compare(
        self, measure: str, ways: Mapping[str, Callable[[], object]], *, at_most: int | None = None
    ) -> None:
        say(f"Timing {measure}")
        for _ in range(min(at_most or self._samples, self._samples)):
            for who in random.sample(list(ways), len(ways)):
                await asyncio.sleep(random.uniform(0, 0.05))
                began = time.perf_counter()
                if inspect.isawaitable(outcome := ways[who]()):
                    await outcome
                record(self._results, measure, who, time.perf_counter() - began)

    async def running_runtime(self, client: Client, docker: Docker) -> None:
        runtime, requests = await client.ensure(_USER, profile="bench"), []
        client.api.before_request = lambda: requests.append(1)
        ensure = partial(client.ensure, _USER)
        await self.compare("ensure", {"client": ensure, "plugin": self.plugin("ensure", _USER)})
        record(self._results, "requests per ensure", "client", len(requests) / self._samples)

        async def ensure_and_exec() -> None:
            await (await client.ensure(_USER)).exec(["true"])

        docker.run("run", "--detach", "--name=idle", IMAGE, *SLEEP)
        await self.compare(
            "exec true",
            {
                "client": partial(runtime.exec, ["true"]),
                "client, with ensure": ensure_and_exec,
                "plugin": self.plugin("exec", _NAME, "--", "true"),
                "kubectl": self.kubectl("exec", "-n", "userruntime", _NAME, "--", "true"),
                "docker": partial(docker.run, "exec", "idle", "true"),
            },
        )

    async def docker_starts(self, docker: Docker) -> None:
        numbers = iter(range(self._samples))
        mounts = ("-v", "/opt/uploads/7:/opt/uploads/7", "-v", "/opt/share:/opt/share:ro")

        def start(name: str) -> None:
            docker.run("run", "-d", f"--name={name}", *mounts, IMAGE, *SLEEP)

        def replace() -> None:
            docker.run("stop", "0c")
            docker.run("rm", "0c")
            start("0c")

        await self.compare("docker start", {"docker": lambda: start(f"{next(numbers)}c")})
        await self.compare("docker drift", {"docker": replace})

    async def transfers(self, client: Client, size: str, runs: int | None) -> None:
        runtime, remote = await client.ensure(_USER), f"{_UPLOADS}/file"
        source, target = self._scratch / "source", self._scratch / "target"
        block = os.urandom(min(_SIZES[size], 2**20))
        with source.open("wb") as file:
            file.writelines([block] * (_SIZES[size] // len(block)))

        async def write() -> None:
            with source.open("rb") as file:
                await runtime.write_file(remote, file)

        async def read() -> None:
            with target.open("wb") as file:
                async for chunk in runtime.stream_file(remote):
                    file.write(chunk)

        async def save() -> None:
            with source.open("rb") as file:
                await client.save_artifact(_USER, file)

        inside = f"{_NAME}:{remote}"
        for direction, call, ends in (
            ("in", write, (source, inside)),
            ("out", read, (inside, target)),
        ):
            ways = {
                "client": call,
                "plugin": self.plugin("cp", *ends),
                "kubectl": self.kubectl("cp", "-n", "userruntime", *ends),
            }
            await self.compare(f"{size} {direction}", ways, at_most=runs)
        await self.compare(f"save_artifact, {size}", {"client": save}, at_most=runs)
        share = ("share", "put", source, "file", "--profile=bench")
        await self.compare(
            f"share put, {size}", {"plugin": self.plugin(*share)}, at_most=min(runs or 3, 3)
        )

    async def commands(self) -> None:
        await self.compare(
            "--help", {"plugin": self.plugin("--help"), "kubectl": self.kubectl("--help")}
        )
        for count in (10, 1000, 10000):
            file = self._scratch / f"{count}.yaml"
            file.write_text(yaml.safe_dump_all(map(_manifest, range(count))))
            for command in ("validate", "plan"):
                ways = {"plugin": self.plugin(command, "-f", file)}
                await self.compare(f"{command}, {count:,} objects", ways, at_most=3)
        folder = self._scratch / "folder"
        folder.mkdir()
        for number in range(200):
            (folder / str(number)).write_bytes(os.urandom(2**10))
        ends = (folder, f"{_NAME}:{_UPLOADS}/")
        ways = {
            "plugin": self.plugin("cp", *ends),
            "kubectl": self.kubectl("cp", "-n", "userruntime", *ends),
        }
        await self.compare("200 small files in", ways, at_most=3)
        for command, arguments in {
            "paths": [_USER],
            "usage": [],
            "doctor": [],
            "share ls": ["--profile=bench"],
            "rollout status": ["bench"],
        }.items():
            ways = {"plugin": self.plugin(*command.split(), *arguments)}
            await self.compare(command, ways, at_most=3)


def _manifest(number: int) -> dict[str, object]:
    metadata = {"name": f"planned-{number}", "namespace": "userruntime"}
    spec = {"user": f"planned-{number}", "profileName": "bench"}
    return {"apiVersion": API_VERSION, "kind": "UserRuntime", "metadata": metadata, "spec": spec}


async def measure(results: Results, site: Site, *, samples: int, runs: int) -> None:
    roots = {"/opt/mao-data": site.cluster.data_directory("node-1")}
    with tempfile.TemporaryDirectory() as scratch:
        calls = Calls(results, site, Path(scratch), samples)
        async with Client(kubeconfig=site.cluster.kubeconfig, host_roots=roots) as client:
            with docker_daemon(Path(scratch, "docker")) as docker:
                await calls.running_runtime(client, docker)
                await calls.docker_starts(docker)
            for size in _SIZES:
                await calls.transfers(client, size, None if size == "1 KiB" else runs)
        site.cluster.run_on_node(1, ["mkdir", "-p", "/opt/mao/dist"])  # or doctor fails
        await calls.commands()
