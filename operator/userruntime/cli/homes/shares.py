"""`share sync`: makes each node's copy of the shared mounts equal."""

import asyncio
from collections.abc import Mapping, Sequence

from userruntime.api.names import OUR_FILE_PREFIX
from userruntime.api.schema import Json
from userruntime.api.times import format_time
from userruntime.cli import output
from userruntime.cli.agents import require_agents, survey_agents
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.homes.disks import NodeDisks, aside_label, open_disks
from userruntime.cli.homes.rsync import Link, rsync
from userruntime.cli.homes.survey import take_survey
from userruntime.mounts.inventory import Patterns, replicated_shares

Summaries = Mapping[str, Mapping[str, Json]]
"""By node, and then by host path."""


async def sync(cluster: Cluster, source: str | None, nodes: Sequence[str], dry_run: bool) -> int:
    survey, agents = await take_survey(cluster), await survey_agents(cluster)
    ready = [node for node, agent in agents.items() if agent]
    for node in sorted(agents.keys() - {*ready, *nodes, source}):
        output.remark(f"warning: {node} has no ready agent, and is left as it is")
    involved = await require_agents(cluster, [*ready, *nodes, *filter(None, [source])])
    patterns = replicated_shares(survey.profiles, survey.settings)
    async with open_disks(cluster, involved, lock=[] if dry_run else ["the shares"]) as disks:
        summaries = await summarize_nodes(disks, patterns)
        # Decide everything first, so that a refusal changes nothing.
        copies = plan_copies(summaries, source, nodes or list(disks))
        for path, origin, node in [] if dry_run else copies:
            await mirror(cluster, disks[origin], disks[node], path)
    done = "would be copied" if dry_run else "copied"
    lines = [f"{path} {done} from {origin} to {node}" for path, origin, node in copies]
    data = [{"path": path, "from": origin, "to": node} for path, origin, node in copies]
    output.show(cluster.flags, data, lines or ["the nodes' shares are level"])
    return 0


def plan_copies(
    summaries: Summaries, source: str | None, targets: Sequence[str]
) -> list[tuple[str, str, str]]:
    """Each as path, origin and target. An empty copy never replaces another."""
    if source:  # digests leave out owners and modes, so here rsync compares every path
        filled = [path for path in sorted(summaries[source]) if _digest(summaries[source], path)]
        return [(path, source, node) for path in filled for node in targets if node != source]
    return [
        (path, origin, node)
        for path in differing(summaries)
        for origin in [_only_filled_copy(path, summaries)]
        for node in targets
        if _digest(summaries[node], path) != _digest(summaries[origin], path)
    ]


async def summarize_nodes(disks: Mapping[str, NodeDisks], patterns: Patterns) -> Summaries:
    found = await asyncio.gather(
        *(node.step("shares", patterns=patterns) for node in disks.values())
    )
    return dict(zip(disks, found, strict=True))


def differing(summaries: Summaries) -> list[str]:
    every_path = sorted({path for found in summaries.values() for path in found})
    return [p for p in every_path if len({_digest(found, p) for found in summaries.values()}) > 1]


def describe_copies(path: str, summaries: Summaries) -> str:
    def describe(copy: Json | None) -> str:
        if not copy or not copy["files"]:
            return "empty"
        return f"{output.counted(copy['files'], 'file')}, changed {format_time(copy['changed_at'])}"

    return "; ".join(f"{node}: {describe(found.get(path))}" for node, found in summaries.items())


async def mirror(cluster: Cluster, source: NodeDisks, target: NodeDisks, path: str) -> None:
    """Whatever this replaces or removes on the target is set aside."""
    label = aside_label("sync")
    origin = await source.step("open_share", path=path, label=label)
    copy = await target.step("open_share", path=path, label=label)
    options = ("--backup", f"--backup-dir={copy['backup']}", f"--exclude={OUR_FILE_PREFIX}*")
    with output.Progress(f"{path} to {target.node}") as progress:
        link = Link(cluster, source.agent, target.agent, progress)
        await rsync(link, [f"{origin['path']}/"], copy["path"], "--checksum", *options)


def _digest(found: Mapping[str, Json], path: str) -> int:
    """0 for a directory that is empty or missing."""
    return int(found[path]["digest"]) if path in found else 0


def _only_filled_copy(path: str, summaries: Summaries) -> str:
    filled = {_digest(found, path): node for node, found in summaries.items()}
    filled.pop(0, None)
    if len(filled) > 1:
        copies = describe_copies(path, summaries)
        raise Problem(f"the copies of {path} differ ({copies}); name the right one with --from")
    return next(iter(filled.values()))
