"""Each call of the client library, beside the plugin, docker and kubectl."""

import asyncio
import os
import tempfile
from functools import partial
from pathlib import Path

import aiohttp

from dev.bench import commands
from dev.bench.peers import DATA
from dev.bench.programs import Stopwatch, Way
from dev.bench.sites import Results, Site
from dev.docker_daemon import IMAGE, Docker, docker_daemon
from userruntime import Client

_USER, _NAME = "caller", "user-caller"
_UPLOADS = f"{DATA}/uploads/{_USER}"
SLEEP = ("sh", "-c", "trap exit TERM; sleep infinity & wait")  # ends at once, as with --init
_SIZES = {"1 KiB": 2**10, "1 GiB": 2**30}


class Calls(Stopwatch):
    def __init__(self, results: Results, site: Site, scratch: Path, samples: int) -> None:
        super().__init__(results, site, samples)
        self._scratch = scratch

    async def running_runtime(self, client: Client, docker: Docker) -> None:
        await client.ensure(_USER, profile="bench")
        ensure = partial(client.ensure, _USER)
        await self.compare("`ensure`", {"client": ensure, "plugin": self.plugin("ensure", _USER)})
        docker.run("run", "--detach", "--name=idle", IMAGE, *SLEEP)
        await self.compare(
            "`exec` of `true`",
            {
                "client": partial(client.exec, _USER, ["true"]),
                "plugin": self.plugin("exec", _NAME, "--", "true"),
                "kubectl": self.kubectl("exec", "-n", "userruntime", _NAME, "--", "true"),
                "docker": partial(docker.run, "exec", "idle", "true"),
            },
        )

    async def directories(self, client: Client) -> None:
        runtime = await client.ensure(_USER)
        for count, samples in ((10, 0), (10_000, 5)):
            path = f"{_UPLOADS}/{count}"
            await runtime.exec(["sh", "-ec", f"mkdir {path}; cd {path}; seq {count} | xargs touch"])
            calls: dict[str, Way] = {
                "stat": partial(runtime.stat, f"{path}/1"),
                "list_dir": partial(runtime.list_dir, path),
                "glob": partial(runtime.glob, f"{path}/*1"),
            }
            for name, call in calls.items():
                await self.compare(f"`{name}`, among {count:,} files", {"client": call}, samples)

        async def make_and_remove() -> None:
            await runtime.make_dir(f"{_UPLOADS}/brief")
            await runtime.remove(f"{_UPLOADS}/brief")

        await self.compare("`make_dir`, then `remove`", {"client": make_and_remove})

    async def processes(self, client: Client) -> None:
        runtime = await client.ensure(_USER)

        async def start_and_stop() -> None:
            await runtime.start_process("job", ["sleep", "60"])
            await runtime.stop_process("job")

        async def hold() -> None:
            async with runtime.hold():
                pass

        async def fetch(name: str) -> None:
            async with (
                runtime.forward(8000) as port,
                aiohttp.request("GET", f"http://127.0.0.1:{port}/{name}") as response,
            ):
                assert response.ok
                async for _ in response.content.iter_any():
                    pass

        await self.compare("`start_process`, then `stop_process`", {"client": start_and_stop})
        await self.compare("An empty `hold`", {"client": hold})
        script = f"cd {_UPLOADS}; head -c 1k file >small; head -c 1m file; exec httpd -f -p 8000"
        await runtime.start_process("site", ["sh", "-c", script])
        await asyncio.sleep(1)
        read = partial(runtime.read_process, "site")
        await self.compare("`read_process`, 1 MiB", {"client": read})
        await self.compare("`forward`, and get 1 KiB", {"client": partial(fetch, "small")})
        await self.compare("`forward`, and get 1 GiB", {"client": partial(fetch, "file")}, 3)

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

    async def transfers(self, client: Client, size: str, runs: int) -> None:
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
            await self.compare(f"{size} {direction}", ways, runs)
        await self.compare(f"`save_artifact`, {size}", {"client": save}, runs)
        share = ("share", "put", source, "file", "--profile=bench")
        await self.compare(f"`share put`, {size}", {"plugin": self.plugin(*share)}, runs)


async def measure(results: Results, site: Site, *, samples: int, runs: int) -> None:
    roots = {"/opt/mao-data": site.cluster.data_directory("node-1")}
    with tempfile.TemporaryDirectory() as scratch:
        calls = Calls(results, site, Path(scratch), samples)
        async with Client(kubeconfig=site.cluster.kubeconfig, host_roots=roots) as client:
            with docker_daemon(Path(scratch, "docker")) as docker:
                await calls.running_runtime(client, docker)
                await calls.docker_starts(docker)
            for size in _SIZES:
                await calls.transfers(client, size, samples if size == "1 KiB" else runs)
            await calls.directories(client)
            await calls.processes(client)
        await calls.compare(
            "`--help`", {"plugin": calls.plugin("--help"), "kubectl": calls.kubectl("--help")}
        )
        await commands.on_files(calls, Path(scratch), runs=runs)
    await commands.on_cluster(results, site, _USER, "1 user", runs=runs)
