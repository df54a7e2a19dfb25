"""The plugin's commands, on a cluster of any size and on small and large files."""

import json
from pathlib import Path

import yaml

from dev.bench.programs import Stopwatch
from dev.bench.sites import Results, Site
from dev.shell import REPOSITORY
from userruntime.api.names import API_VERSION
from userruntime.api.schema import Json

_COMMANDS = (
    *("list", "status USER", "logs USER", "paths USER", "usage", "doctor"),
    *("share ls --profile=bench", "share sync", "rollout status bench"),
    *("offboard USER --dry-run", "restart USER --wait"),
)


async def on_cluster(results: Results, site: Site, user: str, size: str, *, runs: int) -> None:
    for node in site.cluster.layout.nodes():
        site.cluster.run_on_node(node.number, ["mkdir", "-p", "/opt/mao/dist"])  # or doctor fails
    watch = Stopwatch(results, site, runs)
    for command in _COMMANDS:
        way = watch.plugin(*command.replace("USER", user).split())
        await watch.compare(f"command: {command}", {size: way})


async def on_files(watch: Stopwatch, scratch: Path, *, runs: int) -> None:
    for count in (10, 1000, 10000):
        file = scratch / f"{count}.yaml"
        file.write_text(yaml.safe_dump_all(map(_manifest, range(count))))
        for command in ("validate", "plan"):
            ways = {"plugin": watch.plugin(command, "-f", file)}
            await watch.compare(f"`{command}`, {count:,} objects", ways, runs)
    for count in (10, 1000):
        file = scratch / f"{count}.json"
        file.write_text(json.dumps(_containers(count)))
        ways = {"plugin": watch.plugin("import", "docker", "--node=node-1", "-f", file)}
        await watch.compare(f"`import docker`, {count:,} containers", ways, runs)


def _manifest(number: int) -> dict[str, object]:
    metadata = {"name": f"planned-{number}", "namespace": "userruntime"}
    spec = {"user": f"planned-{number}", "profileName": "bench"}
    return {"apiVersion": API_VERSION, "kind": "UserRuntime", "metadata": metadata, "spec": spec}


def _containers(count: int) -> list[Json]:
    """Copies of one that docker really described."""
    (entry, *_) = json.loads(
        (REPOSITORY / "tests/fixtures/docker/per-user.inspect.json").read_text()
    )
    copies = []
    for number in range(count):
        home = f"/opt/mao-data/uploads/u{number}"
        mounts = [{"Type": "bind", "Source": home, "Destination": home, "RW": True, "Mode": ""}]
        own = {"Id": f"{number:064x}", "Name": f"/user-u{number}", "Mounts": mounts}
        copies.append(entry | own | {"Config": entry["Config"] | {"Env": [], "Labels": {}}})
    return copies
