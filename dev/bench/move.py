"""Times `move` on two nodes, for a large home whose user keeps writing."""

import asyncio
import itertools
import os
import sys
import time
from pathlib import Path

from dev.bench.sites import Results, Site, record
from dev.shell import run
from userruntime import Client
from userruntime.api.names import API_VERSION
from userruntime.kube.resources import RUNTIMES

_FILES, _BYTES = 20_000, 2**30
_USER = "mover"
_WRITER = 'while :; do cut -d" " -f1 /proc/uptime >>"$MAO_UPLOAD_DIR/$0/log"; sleep 0.1; done'


async def measure(results: Results, site: Site, *, runs: int) -> None:
    kubeconfig = str(site.cluster.kubeconfig)
    plugin = Path(sys.executable).with_name("kubectl-userruntime")
    async with Client(kubeconfig=kubeconfig) as client:
        spec = {"user": _USER, "command": ["sh", "-c", _WRITER, _USER]}
        body = {"apiVersion": API_VERSION, "kind": "UserRuntime", "spec": spec}
        name = {"metadata": {"name": f"user-{_USER}"}}
        await site.api.request("POST", RUNTIMES.path("userruntime"), body | name)
        await client.ensure(_USER)
        for number in range(runs):
            source, target = sorted(("node-1", "node-2"), key=lambda n: not _home(site, n).exists())
            if number == 0:
                _fill(_home(site, source))
            (_home(site, source) / "log").write_text("")
            began = time.time()
            run(plugin, "move", _USER, "--to", target, "--kubeconfig", kubeconfig)
            record(results, "The whole command", "move", time.time() - began)
            await client.ensure(_USER)
            await asyncio.sleep(1)
            log = _home(site, target) / "log"
            times = itertools.pairwise(map(float, log.read_text().split()))
            record(results, "The user's longest pause", "move", max(b - a for a, b in times))


def _home(site: Site, node: str) -> Path:
    return site.cluster.data_directory(node) / "uploads" / _USER


def _fill(home: Path) -> None:
    for number in range(_FILES):
        directory = home / str(number % 100)
        directory.mkdir(exist_ok=True)
        (directory / str(number)).write_bytes(os.urandom(_BYTES // _FILES))
    os.sync()
