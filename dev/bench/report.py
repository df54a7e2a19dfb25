"""Turns samples into the tables and the chart of docs/performance.md."""

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from html import escape

from dev.bench import cpu
from dev.bench.peers import WithoutPolicy
from dev.bench.sites import Results

US = "UserRuntime"
_PEERS = ("Bare pod", US, "StatefulSet", "KubeSpawner")
_LATENCIES = {
    "start": "Apply to Ready, a new user",
    "wake": "Wake to Ready",
    "drift": "Drift to Ready again",
}
_STAGES = {
    "old pod gone": "The old pod has gone",
    "pod object": "The Pod object exists",
    "scheduled": "It is scheduled",
    "process": "The process runs",
    "pod ready": "The Pod is Ready",
    "runtime ready": "The UserRuntime is Ready",
}
_AT_SCALE = {
    "wake in burst": "A wake's Pod object, during the burst (s)",
    "wake in rollout": "A wake's Pod object, with every runtime queued by a rollout (s)",
    "rollout rate": "Pods replaced a second in that rollout",
    "memory empty": "Memory with no runtimes (MiB)",
    "memory": "Memory (MiB)",
    "memory after restart": "Memory after a restart (MiB)",
    "memory after rollout": "Memory after the rollout (MiB)",
    "cpu at rest": "CPU at rest (% of a core)",
    "writes at rest": "Writes at rest, the Lease aside",
    "writes on restart": "Writes on restart",
    "restart": "From process start to the first Pod created (s)",
    "plain list": "A plain list of the runtimes and their pods (s)",
}
_COUNTS = {
    "writes per first start": "API writes for a user's first start",
    "writes per wake": "API writes for a later start",
    "agent memory": "Node agent with about 100 pods, after the rollout (MiB)",
    "agent memory, many homes": "The same, with 10,000 more homes on its disk (MiB)",
}
_CALLERS = ("client", "plugin", "kubectl", "docker")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _median(samples: Sequence[float] | None) -> str:
    return _number(statistics.median(samples)) if samples else ""


def _spread(samples: Sequence[float] | None) -> str:
    """The median, then the 95th percentile and the range where there are enough samples."""
    if not samples:
        return ""
    if len(samples) == 1:
        return f"**{_median(samples)}**"
    p95 = f", {_number(statistics.quantiles(samples, n=20)[-1])}" if len(samples) >= 20 else ""
    return f"**{_median(samples)}**{p95} ({_number(min(samples))} to {_number(max(samples))})"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _sizes(results: Results) -> list[int]:
    return [int(match[1]) for name in results if (match := re.fullmatch(r"rate (\d+)", name))]


def merged(old: str, new: Sequence[str]) -> str:
    """Each new table takes the place of the old one with its title. The others stay."""
    blocks = (*re.split(r"(?m)^(?=### )", old)[1:], *new)
    return "\n".join({block.split("\n")[0]: f"{block.strip()}\n" for block in blocks}.values())


def _tool_calls(results: Results) -> str:
    rows = []
    for measure, ways in results.items():
        ours = ways.get("client") or ways["plugin"]
        row = [measure, _spread(ours), "", "", ""]
        for peer in ways.keys() - {"client", "plugin"}:
            ratio = statistics.median(ways[peer]) / statistics.median(ours)
            speed = 1 / ratio if measure.endswith("a second)") else ratio
            row[2:] = peer, _spread(ways[peer]), f"{_number(speed)}x"
        rows.append(row)
    return _table("Tool calls", ["", "Ours", "Beside", "Theirs", "Our speed"], rows)


def _with_prefix(prefix: str, *parts: Results) -> Results:
    """Those measures of all the parts, without the prefix."""
    found: Results = {}
    for name, ways in itertools.chain.from_iterable(part.items() for part in parts):
        if name.startswith(prefix):
            found.setdefault(name.removeprefix(prefix), {}).update(ways)
    return found


def _rows(results: Results, columns: Sequence[str], scale: int = 1) -> list[list[str]]:
    return [
        [name, *(_spread([value * scale for value in ways.get(who, [])]) for who in columns)]
        for name, ways in results.items()
    ]


def _latency(latency: Results, calls: Results) -> Iterator[str]:
    measures = {
        title: latency[key] | calls.get(f"docker {key}", {}) for key, title in _LATENCIES.items()
    }
    yield _table(
        "Latency, in seconds", ["", *_PEERS, "docker"], _rows(measures, [*_PEERS, "docker"])
    )
    columns = [("start", "Bare pod"), ("start", US), ("drift", US), ("drift", "StatefulSet")]
    rows = [
        [title, *(_median(latency.get(f"{key}: {stage}", {}).get(who)) for key, who in columns)]
        for stage, title in _STAGES.items()
    ]
    header = ["", *(f"{who}, {key}" for key, who in columns)]
    yield _table("Stages: median seconds since the request", header, rows)


def _throughput(results: Results) -> Iterator[str]:
    peers, sizes = [*_PEERS[:2], WithoutPolicy.label, *_PEERS[2:]], _sizes(results)
    rows = _rows({f"{size:,}": results[f"rate {size}"] for size in sizes}, peers)
    yield _table("Throughput, in Pod objects a second", ["Applied at once", *peers], rows)
    at_scale = {title: results.get(f"{key} {max(sizes)}", {}) for key, title in _AT_SCALE.items()}
    yield _table(f"The operator with {max(sizes):,} runtimes", ["", US], _rows(at_scale, [US]))


def tables(parts: dict[str, Results]) -> Iterator[str]:
    latency, calls, fleet, throughput = (
        parts.get(name, {}) for name in ("latency", "calls", "fleet", "throughput")
    )
    if latency:
        yield from _latency(latency, calls)
    if fleet:
        rows = _rows(_with_prefix("fleet: ", fleet), _PEERS)
        yield _table("Seconds until all are Ready, on two real nodes", ["Users", *_PEERS], rows)
    if throughput:
        yield from _throughput(throughput)
    if used := _with_prefix("cpu: ", fleet, throughput):
        rows = [[name, *(_median(used[name][part]) for part in cpu.PARTS)] for name in sorted(used)]
        yield _table("Median milliseconds of CPU for each user", ["", *cpu.PARTS], rows)
    if "tools" in parts:
        yield _tool_calls(parts["tools"])
    if calls:
        others = ("docker", "command: ", *_COUNTS)
        timed = {name: ways for name, ways in calls.items() if not name.startswith(others)}
        yield _table("Other calls, in milliseconds", ["", *_CALLERS], _rows(timed, _CALLERS, 1000))
    if commands := _with_prefix("command: ", calls, fleet):
        sizes = list(next(iter(commands.values())))
        rows = _rows({f"`{name}`": ways for name, ways in commands.items()}, sizes)
        yield _table("The plugin's commands, in seconds", ["", *sizes], rows)
    if moved := parts.get("move"):
        yield _table("Moving 1 GiB in 20,000 files", ["", "Seconds"], _rows(moved, ["move"]))
    if counted := {key: ways for key, ways in (calls | fleet).items() if key in _COUNTS}:
        rows = [[_COUNTS[key], _spread(*ways.values())] for key, ways in counted.items()]
        yield _table("Counts", ["", US], rows)


def chart(parts: dict[str, Results]) -> str:
    """One panel of bars for each headline measure, as SVG."""
    latency, throughput = parts["latency"], parts["throughput"]
    size = max(_sizes(throughput))
    panels = {
        f"{_LATENCIES[key]} (seconds; less is better)": latency[key] for key in ("start", "drift")
    }
    panels[f"{size:,} at once (pods a second; more is better)"] = throughput[f"rate {size}"]
    shapes, y = [], 10
    for title, samples in panels.items():
        shapes.append(f'<text x="12" y="{y + 16}" font-weight="bold">{escape(title)}</text>')
        y += 26
        medians = {who: statistics.median(samples[who]) for who in _PEERS if who in samples}
        for who, value in medians.items():
            width, colour = (
                420 * value / max(medians.values()),
                "#0969da" if who == US else "#afb8c1",
            )
            shapes += [
                f'<text x="112" y="{y + 14}" text-anchor="end">{who}</text>',
                f'<rect x="120" y="{y}" width="{width:.0f}" height="18" fill="{colour}"/>',
                f'<text x="{126 + width:.0f}" y="{y + 14}">{_number(value)}</text>',
            ]
            y += 23
        y += 10
    frame = f'viewBox="0 0 600 {y}" width="600" font-family="sans-serif" font-size="13"'
    background = f'<rect width="600" height="{y}" fill="white"/>'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', background, *shapes, "</svg>\n"]
    )
