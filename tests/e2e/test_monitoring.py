"""The dashboard, the alerts' metrics and the agent's disk figures, in a real Prometheus."""

import json
import math
import re

from tests.support.chart import CHART, alert_rules
from tests.support.kube import SYSTEM_NAMESPACE
from tests.support.prometheus import prometheus
from tests.support.waiting import eventually


def test_every_query_returns_data(world, disks, tmp_path):
    panels = json.loads((CHART / "monitoring/dashboard.json").read_text())["panels"]
    queries = {target["expr"] for panel in panels for target in panel["targets"]}
    for rule in alert_rules():
        queries.update(re.findall(r"userruntime_\w+", rule["expr"]))

    with prometheus(world.kube, tmp_path) as query:
        eventually(lambda: query("userruntime_leader == 1"))  # so that the start is an increase
        world.profile()
        name, _ = world.start()
        node = world.status(name)["node"]
        # Closed to all but its owner, as users' directories may be.
        world.exec(name, f"cd {world.uploads()}; head -c 3000000 /dev/urandom >a; chmod 700 .")
        disks.run(node, f"head -c 1000000 /dev/urandom >{world.root}/share/b; sync")

        for series, directory in (
            (f'user_bytes{{user="{name}", node="{node}"}}', world.uploads()),
            (f'shared_bytes{{path="{world.root}/share", node="{node}"}}', f"{world.root}/share"),
        ):
            expected = 1024 * int(disks.run(node, f"du -sk {directory}").split()[0])
            eventually(lambda: query(f"userruntime_{series}") == [expected])  # noqa: B023

        def all_have_data():
            for one in queries:
                assert any(map(math.isfinite, query(one.replace("$__rate_interval", "5m")))), one
            return True

        eventually(all_have_data)


def test_the_agent_holds_four_capabilities_and_the_operator_none(kube):
    def status_of(workload):
        text = kube.kubectl("exec", "-n", SYSTEM_NAMESPACE, workload, "--", "cat", "/proc/1/status")
        return dict(
            line.split(None, 1) for line in text.stdout.splitlines() if "\t" in line.strip()
        )

    chown_dac_override_fowner_fsetid = 0b11011
    agent, operator = status_of("ds/userruntime-agent"), status_of("deploy/userruntime-operator")
    assert [int(one["CapBnd:"], 16) for one in (agent, operator)] == [
        chown_dac_override_fowner_fsetid,
        0,
    ]
    assert [one["NoNewPrivs:"] for one in (agent, operator)] == ["1", "1"]
