"""`list` and `status` take what the node agents can tell in time."""

import asyncio

from userruntime.cli.flags import Problem
from userruntime.cli.nodes import usage


async def test_a_silent_broken_or_absent_agent_costs_only_its_own_figures(monkeypatch):
    async def profiles(_):
        return []

    async def survey(_):
        return {node: usage.Agent(node, "pod") for node in ("good", "silent", "broken")}

    async def ask(_, agents, request):
        ((node, _),) = agents
        if node == "broken":
            raise Problem("broken: no answer")
        if node == "silent":
            await asyncio.Event().wait()
        return {node: {"users": {"7": 4096}}}

    for name, fake in {
        "_profiles": profiles,
        "survey_agents": survey,
        "ask_all": ask,
    }.items():
        monkeypatch.setattr(usage, name, fake)

    nodes = ["good", "silent", "broken", "absent"]
    use = await usage.disk_use(None, nodes, 0.1)

    assert [use.of("7", node) for node in nodes] == [4096, None, None, None]
    assert [problem.split()[0] for problem in use.problems] == ["absent", "broken:", "silent"]
