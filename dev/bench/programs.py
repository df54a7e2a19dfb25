"""Times calls and whole programs, beside each other."""

import asyncio
import inspect
import os
import random
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from dev import tools
from dev.bench.sites import Results, Site, record
from dev.shell import Argument, run, say

Way = Callable[[], object]


class Stopwatch:
    def __init__(self, results: Results, site: Site, samples: int) -> None:
        self._results = results
        self._samples = samples
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._env = {**os.environ, "PATH": path, "KUBECONFIG": str(site.cluster.kubeconfig)}
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed plugin has its bytecode

    def kubectl(self, *arguments: Argument) -> Way:
        return partial(run, tools.binary("kubectl"), *arguments, env=self._env)

    def plugin(self, *arguments: Argument) -> Way:
        return self.kubectl("userruntime", *arguments)

    async def compare(self, measure: str, ways: Mapping[str, Way], samples: int = 0) -> None:
        say(f"Timing {measure}")
        for _ in range(samples or self._samples):
            for who in random.sample(list(ways), len(ways)):
                await asyncio.sleep(random.uniform(0, 0.05))
                began = time.perf_counter()
                if inspect.isawaitable(outcome := ways[who]()):
                    await outcome
                record(self._results, measure, who, time.perf_counter() - began)
