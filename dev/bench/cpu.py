"""Whose CPU time a burst takes. All share the machine's cores, so this explains its rate."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from dev.bench.sites import Results, record

# By the first 15 characters of a program's name, which is all that the kernel keeps.
_PARTS = {
    "kube-apiserver": "API server",
    "etcd": "etcd",
    "userruntime-ope": "Operator",
    "userruntime-age": "Node agents",
    "kube-controller": "Controller manager",
    "kubelet": "Kubelets",
}
_REST = "All else"
PARTS = (*_PARTS.values(), _REST)


class CpuMeter:
    """Counts from when it is made."""

    def __init__(self) -> None:
        self._began = _ticks()

    def record(self, results: Results, title: str, users: int) -> None:
        used = _ticks() - self._began
        for part in PARTS:
            milliseconds = used[part] * 1000 / os.sysconf("SC_CLK_TCK")
            record(results, f"cpu: {title}", part, milliseconds / users)


def _ticks() -> Counter[str]:
    ticks = Counter[str]()
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = path.read_text().partition("(")[2].rpartition(")")
            if name in _PARTS:
                ticks[_PARTS[name]] += sum(map(int, rest.split()[11:13]))
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    ticks[_REST] = user + nice + system + irq + softirq - ticks.total()
    return ticks
