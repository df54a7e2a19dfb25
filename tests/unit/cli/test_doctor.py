"""The check `limits`, for nodes on cgroup v2, which the test cluster may not have."""

import io
from types import SimpleNamespace

import orjson
import pytest

from tests.support.objects import profile_body
from tests.support.world import template
from userruntime.agent.roots import AgentVolumes
from userruntime.agent.rpc.server import handle_request
from userruntime.api.profile import RuntimeProfile
from userruntime.cli.nodes import doctor

LIMITS = {"memory": "1Gi", "cpu": "1", "ephemeral-storage": "1Gi"}
ADVICE = (
    "node-1: one command over the memory limit ends its whole runtime;"
    " set the kubelet's singleProcessOOMKill"
)


@pytest.mark.parametrize(
    ("cgroup_file", "kubelet", "expected"),
    [
        ("cgroup.controllers", {}, ("warning", ADVICE)),
        ("cgroup.controllers", {"singleProcessOOMKill": False}, ("warning", ADVICE)),
        ("cgroup.controllers", {"singleProcessOOMKill": True}, ("ok", "every profile has limits")),
        ("memory", {}, ("ok", "every profile has limits")),
    ],
)
async def test_a_kubelet_that_kills_whole_runtimes_is_named(
    cgroup_file, kubelet, expected, tmp_path, monkeypatch
):
    async def profiles():
        body = profile_body(template=template(resources={"limits": LIMITS}))
        return [RuntimeProfile.model_validate(body)]

    async def request(*call):
        assert call == ("GET", "/api/v1/nodes/node-1/proxy/configz")
        return {"kubeletconfig": kubelet}

    async def survey(_):
        return {"node-1": doctor.Agent("node-1", "pod")}

    async def ask(_, agents, task):
        answer = io.BytesIO()
        handle_request(None, io.BytesIO(orjson.dumps(task)), answer)
        return {agent.node: orjson.loads(answer.getvalue())["result"] for agent in agents}

    (tmp_path / cgroup_file).touch()
    monkeypatch.setattr(AgentVolumes, "cgroups", tmp_path)
    monkeypatch.setattr(doctor, "survey_agents", survey)
    monkeypatch.setattr(doctor, "ask_all", ask)
    cluster = SimpleNamespace(profiles=profiles, api=SimpleNamespace(request=request))
    assert [result async for result in doctor.CHECKS["limits"](cluster)] == [expected]
