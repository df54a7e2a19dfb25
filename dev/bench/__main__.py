"""Runs the benchmarks, or some of them, and prints the tables of docs/performance.md."""

import argparse
import json
from pathlib import Path

import uvloop

from dev.bench import calls, fleet, latency, move, report, throughput, tool_calls
from dev.bench.peers import UserRuntime
from dev.bench.sites import Results, fresh_site
from dev.shell import REPOSITORY

_MARK = "<!-- measured -->\n"
PARTS = ("calls", "fleet", "throughput", "latency", "tools", "move")


async def measure(results: Results, part: str, options: argparse.Namespace) -> None:
    if part == "throughput":
        await throughput.measure(results, sizes=options.sizes, runs=options.runs, only=options.only)
        return
    if part == "fleet":
        await fleet.measure(results, users=options.users, runs=options.runs)
        return
    async with fresh_site(install=True, nodes=2 if part == "move" else 1) as site:
        await UserRuntime(site.api, scheduled=True).add_profile()
        if part == "latency":
            await latency.measure(results, site, samples=options.samples)
        elif part == "move":
            await move.measure(results, site, runs=options.runs)
        elif part == "tools":
            await tool_calls.measure(results, site, samples=options.samples, runs=options.runs)
        else:
            await calls.measure(results, site, samples=options.samples, runs=options.runs)
            await latency.count_writes(results, site, samples=options.runs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dev.bench", description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--users", type=int, default=200)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--only", choices=[peer.label for peer in throughput.PEERS])
    parser.add_argument("--output", type=Path, default=Path(".cluster-bench-results"))
    parser.add_argument("--publish", action="store_true", help="rewrite these parts in the docs")
    options = parser.parse_args()

    options.output.mkdir(exist_ok=True)
    for part in options.parts:
        results: Results = {}
        uvloop.run(measure(results, part, options))
        (options.output / f"{part}.json").write_text(json.dumps(results))

    saved = {path.stem: json.loads(path.read_text()) for path in options.output.glob("*.json")}
    tables = list(report.tables(saved))
    print("\n".join(tables))
    if options.publish:
        page = REPOSITORY / "docs/performance.md"
        before, old, after = page.read_text().split(_MARK)
        page.write_text(f"{before}{_MARK}\n{report.merged(old, tables)}\n{_MARK}{after}")
        if {"latency", "throughput"} <= saved.keys():
            page.with_suffix(".svg").write_text(report.chart(saved))


if __name__ == "__main__":
    main()
