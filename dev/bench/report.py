"""Turns samples into the tables and the chart of docs/performance.md."""

import re
import statistics
from collections.abc import Iterator, Sequence
from html import escape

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
    "requests per ensure": "Requests for `ensure` on a running runtime",
    "agent memory": "Node agent with 100 pods (MiB)",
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


def tables(parts: dict[str, Results]) -> Iterator[str]:
    latency, calls, throughput = (
        parts.get(name, {}) for name in ("latency", "calls", "throughput")
    )
    if latency:
        rows = [
            [
                title,
                *(_spread(latency[key].get(who)) for who in _PEERS),
                _spread(calls.get(f"docker {key}", {}).get("docker")),
            ]
            for key, title in _LATENCIES.items()
        ]
        yield _table("Latency, in seconds", ["", *_PEERS, "docker"], rows)
        columns = [("start", "Bare pod"), ("start", US), ("drift", US), ("drift", "StatefulSet")]
        rows = [
            [title, *(_median(latency.get(f"{key}: {stage}", {}).get(who)) for key, who in columns)]
            for stage, title in _STAGES.items()
        ]
        header = ["", *(f"{who}, {key}" for key, who in columns)]
        yield _table("Stages: median seconds since the request", header, rows)
    if fleet := parts.get("fleet"):
        rows = [[title, *(_spread(ways.get(w)) for w in _PEERS)] for title, ways in fleet.items()]
        yield _table("A fleet on two real nodes, in seconds", ["", *_PEERS], rows)
    if sizes := _sizes(throughput):
        rows = [
            [f"{size:,}", *(_spread(throughput[f"rate {size}"].get(who)) for who in _PEERS)]
            for size in sizes
        ]
        yield _table("Throughput, in Pod objects a second", ["Applied at once", *_PEERS], rows)
        rows = [
            [title, *(_median(throughput.get(f"{key} {size}", {}).get(US)) for size in sizes)]
            for key, title in _AT_SCALE.items()
        ]
        yield _table("The operator at scale", ["Runtimes", *(f"{size:,}" for size in sizes)], rows)
    if "tools" in parts:
        yield _tool_calls(parts["tools"])
    if moved := parts.get("move"):
        rows = [[title, _spread(ways["move"])] for title, ways in moved.items()]
        yield _table("Moving 1 GiB in 20,000 files", ["", "Seconds"], rows)
    if calls:
        rows = [
            [name, *(_spread([s * 1000 for s in ways.get(who, [])]) for who in _CALLERS)]
            for name, ways in calls.items()
            if name not in _COUNTS and not name.startswith("docker")
        ]
        yield _table("Calls and commands, in milliseconds", ["", *_CALLERS], rows)
        rows = [
            [title, _number(max(map(max, calls[key].values())))] for key, title in _COUNTS.items()
        ]
        yield _table("Counts", ["", "Most seen"], rows)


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
