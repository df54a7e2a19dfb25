"""The five promises and the rollout budget, at every step of random histories."""

import os

import pytest

from tests.simulation.history import History
from tests.simulation.judge import USERS
from tests.simulation.model import NODES
from tests.support.world import template
from userruntime.api.names import home_name

SEEDS = range(int(os.environ.get("PROMISE_SEEDS", "60")))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_and_everything_converges(seed):
    history = History(seed, storage="Shared" if seed % 4 == 3 else "NodeLocal")
    for _ in range(3000):
        history.step()

    history.holders.clear()  # they die
    for node in NODES:
        history.set_node(node)
        history.report_disk(node)
    history.change_profile(template=template(image="final"))
    history.edit_profile(rollout={"paused": False}, lifecycle={"idleTimeout": None})
    for name in USERS:
        history.edit(name, suspend=False)
    for _ in range(90):
        history.wait(10)
        for user in list(history.moves):
            history.advance_move(user)
        for name in USERS:
            if history.status(name)["phase"] == "Idle":
                history.annotate(name, "last-active", history.now)

    mounts = len(history.objects["profiles"]["default"]["spec"]["mounts"])
    for name, user in USERS.items():
        spec = history.objects["pods"][name]["spec"]
        assert (history.reason(name), history.reason(name, "UpToDate")) == ("Running", "Current")
        assert (spec["containers"][0]["image"], len(spec["volumes"])) == ("final", mounts + 1)
        if history.is_node_local():
            assert spec["nodeName"] == history.objects["homes"][home_name(user)]["spec"]["node"]
    assert history.disks["node-1"].isdisjoint(history.disks["node-2"]), "no loss: an empty start"
    assert (history.rollout().updated, history.pulls()) == (len(USERS), [])

    writes = history.writes
    history.restart_operator()
    history.wait(3600)
    assert history.writes == writes, "quiet"
