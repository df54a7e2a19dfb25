"""`share`: one shared mount, kept alike on every data node."""

import asyncio
import hashlib
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import NamedTuple

from userruntime.api.profile import Mount, RuntimeProfile
from userruntime.api.reasons import Refusal
from userruntime.api.schema import Json
from userruntime.api.times import format_time
from userruntime.cli import output
from userruntime.cli.agents import Agent, RpcCall, ask_all, find_agents, open_calls
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.local import local_tree
from userruntime.files.content import CHUNK_BYTES
from userruntime.mounts import paths
from userruntime.mounts.planner import shared_host_path


class Choice(NamedTuple):
    profile: str
    mount: str | None
    agent: str | None
    nodes: Sequence[str]


class _Share(NamedTuple):
    path: str
    mount: Mount
    agents: list[Agent]

    def request(self, task: str, **fields: object) -> Json:
        return {"task": task, "share": self.path, **fields}


async def ls(cluster: Cluster, choice: Choice, path: str, recursive: bool) -> int:
    share = await _find(cluster, choice)
    request = share.request("ls", path=_inside(share, path), recursive=recursive)
    listings = await _ask(cluster, share, request, "listing")
    if request["path"] and all(listing is None for listing in listings.values()):
        raise Problem(f"{share.path} has no {path}")
    copies: defaultdict[tuple[str, str, int], dict[str, Json]] = defaultdict(dict)
    for node, listing in listings.items():
        for entry in listing or ():
            copies[entry["path"], entry["kind"], entry["size"] or 0][node] = entry
    entries, rows = [], []
    for (name, kind, size), found in sorted(copies.items()):
        modified = format_time(max(entry["modified"] for entry in found.values()))
        entries.append({**found[min(found)], "modified": modified, "nodes": list(found)})
        nodes = "all" if len(found) == len(listings) else f"only {', '.join(found)}"
        shown = output.size(size) if kind == "file" else kind
        rows.append((name + "/" * (kind == "folder"), shown, modified, nodes))
    output.show(cluster.flags, entries, output.table(["NAME", "SIZE", "MODIFIED", "NODES"], rows))
    return 0


async def rm(cluster: Cluster, choice: Choice, path: str, recursive: bool) -> int:
    share = await _find(cluster, choice)
    request = share.request("rm", path=_inside(share, path), recursive=recursive)
    answers = await _ask(cluster, share, request, "deleting")
    nodes = [node for node, gone in answers.items() if gone]
    if not nodes:
        raise Problem(f"{share.path} has no {path}")
    full = "/".join([share.path, *request["path"]])
    output.show(
        cluster.flags, {"path": full, "nodes": nodes}, [f"{full} deleted on {', '.join(nodes)}"]
    )
    return 0


async def put(cluster: Cluster, choice: Choice, source: str, path: str) -> int:
    share = await _find(cluster, choice)
    target = _inside(share, path)
    if path.endswith("/") or not target:
        target = [*target, os.path.basename(os.path.abspath(source))]  # noqa: ASYNC240
    uploads = list(local_tree(Path(source)))
    files = {local.path: local.size for local in uploads if local.size is not None}
    entries = [([*target, *local.names], local.size, local.executable) for local in uploads]
    # A writable mount gets its owner from the first pod, so only a read-only one is made here.
    create = share.mount.create and share.mount.read_only
    request = share.request("put", entries=entries, create=create)
    digest = hashlib.sha256()
    with output.Progress(source, sum(files.values())) as progress:
        progress.say("connecting")
        async with open_calls(cluster, share.agents, request) as nodes:
            async for chunk in _contents(files):
                digest.update(chunk)
                await asyncio.gather(*(node.send(chunk) for node in nodes))
                progress.advance(len(chunk))
            progress.say("waiting for the nodes to store it")
            await _commit(nodes, digest.hexdigest())
    full, names = "/".join([share.path, *target]), [agent.node for agent in share.agents]
    total = sum(files.values())
    summary = f"{output.counted(len(files), 'file')}, {output.size(total)}"
    data = {"path": full, "files": len(files), "bytes": total, "nodes": names}
    output.show(cluster.flags, data, [f"{full} ({summary}) written on {', '.join(names)}"])
    return 0


async def _commit(nodes: Sequence[RpcCall], sha256: str) -> None:
    for node in nodes:
        if await node.answer() != sha256:
            raise Problem(f"{node.name} received other bytes than were sent; nothing changed")
    await asyncio.gather(*(node.send(b"commit\n") for node in nodes))
    for failure in await asyncio.gather(*(n.answer() for n in nodes), return_exceptions=True):
        if isinstance(failure, BaseException):
            raise Problem(f"{failure}; the nodes may differ now, so run this again")


async def _ask(cluster: Cluster, share: _Share, request: Json, doing: str) -> Json:
    with output.Progress(share.path) as progress:
        progress.say(f"{doing} on {output.counted(len(share.agents), 'node')}")
        return await ask_all(cluster, share.agents, request)


async def _contents(files: dict[Path, int]) -> AsyncIterator[bytes]:
    for path, missing in files.items():
        with path.open("rb") as file:
            while missing and (chunk := file.read(min(missing, CHUNK_BYTES))):
                missing -= len(chunk)
                yield chunk
            if missing or file.read(1):
                raise Problem(f"{path} changed while it was read; nothing was written")


async def _find(cluster: Cluster, choice: Choice) -> _Share:
    profile = await cluster.profile(choice.profile)
    mount = _chosen_mount(profile, choice.mount)
    try:
        path = shared_host_path(profile, mount, choice.agent)
    except Refusal as refusal:
        raise Problem(refusal.message) from None
    agents = await find_agents(cluster, choice.nodes, just_one=profile.spec.storage == "Shared")
    return _Share(path, mount, agents)


def _chosen_mount(profile: RuntimeProfile, name: str | None) -> Mount:
    shared = {m.name: m for m in profile.spec.mounts if paths.USER not in m.host_path}
    wanted = name or (next(iter(shared)) if len(shared) == 1 else "share")
    if wanted not in shared:
        others = f"pass --mount with one of: {', '.join(shared)}" if shared else "it has none"
        raise Problem(
            f"RuntimeProfile {profile.metadata.name} has no shared mount {wanted}; {others}"
        )
    return shared[wanted]


def _inside(share: _Share, path: str) -> list[str]:
    names = paths.relative_to(path, share.path) if path.startswith("/") else paths.split(path)
    if names is None or ".." in names:
        raise Problem(f"{path} is not inside {share.path}")
    return [name for name in names if name != "."]
