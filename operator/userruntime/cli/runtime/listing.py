"""`list`: one row for each runtime."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from userruntime.api.home import HomeIndex, read_home
from userruntime.api.schema import Json
from userruntime.api.times import parse_time
from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.nodes.usage import disk_use
from userruntime.cli.runtime.summary import relative, summarize
from userruntime.client import state
from userruntime.kube.resources import HOMES, RUNTIMES


class Selection(NamedTuple):
    all_namespaces: bool
    profile: str | None
    node: str | None


async def list_runtimes(
    cluster: Cluster, selection: Selection, with_disk: bool, disk_seconds: float | None
) -> int:
    namespace, now = None if selection.all_namespaces else cluster.namespace, time.time()
    rows: list[Json] = []
    problems = []
    with output.Progress("list") as progress:
        homes = HomeIndex([read_home(body) async for body in cluster.api.list(HOMES.path())])
        async for body in cluster.api.list(RUNTIMES.path(namespace)):
            row: Json = summarize(state.read_runtime(body), now) | {"diskBytes": None}
            if row["node"] is None and (home := homes.get(row["user"])):
                row["node"] = home.node
            if selection.profile in (None, row["profile"]) and selection.node in (
                None,
                row["node"],
            ):
                rows.append(row)
                progress.say(f"read {output.counted(len(rows), 'runtime')}")
        if with_disk and rows:
            progress.say("measuring disk use")
            use = await disk_use(cluster, {row["node"] for row in rows}, disk_seconds)
            problems = use.problems
            for row in rows:
                row["diskBytes"] = use.of(row["user"], row["node"])
    rows.sort(key=lambda row: (row["namespace"], _natural(row["user"]), row["agent"] or ""))
    output.show(cluster.flags, rows, _lines(rows, now, selection.all_namespaces, with_disk))
    if not rows:
        output.remark(f"no runtimes found{f' in namespace {namespace}' if namespace else ''}")
    for problem in problems:
        output.remark(f"warning: disk use is missing: {problem}")
    return 0


def _natural(text: str) -> list[str | int]:
    """Sorts user 9 before user 10."""
    return [int(part) if part.isdigit() else part for part in re.split(r"([0-9]+)", text)]


def _lines(rows: Sequence[Json], now: float, namespaces: bool, with_disk: bool) -> Iterator[str]:
    columns = {
        "NAMESPACE": [row["namespace"] for row in rows] if namespaces else [],
        "USER": ["/".join(filter(None, (row["user"], row["agent"]))) for row in rows],
        "PROFILE": [row["profile"] for row in rows],
        "STATE": [row["state"] for row in rows],
        "NODE": [row["node"] or "-" for row in rows],
        "ACTIVE": [_activity(row, now) for row in rows],
        "DISK": [_disk(row["diskBytes"]) for row in rows] if with_disk else [],
        "WAITING": [row["waiting"]["cause"] if row["waiting"] else "-" for row in rows],
    }
    if shown := {title: cells for title, cells in columns.items() if cells}:
        yield from output.table(list(shown), zip(*shown.values(), strict=True))
        states = Counter(columns["STATE"]).most_common()
        counts = ", ".join(f"{count} {name}" for name, count in states)
        yield f"{output.counted(len(rows), 'runtime')}: {counts}"


def _activity(row: Json, now: float) -> str:
    if row["heldUntil"]:
        return f"held for {output.duration(parse_time(row['heldUntil']) - now)}"
    if row["held"]:
        return "held"
    return relative(row["lastActive"], now) if row["lastActive"] else "-"


def _disk(count: int | None) -> str:
    return "?" if count is None else output.size(count)
