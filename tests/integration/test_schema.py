"""What a schema or a CEL rule can refuse is refused at apply, naming the field and the mend."""

import re

import pytest

from tests.support.kube import Refused
from tests.support.objects import DATA, SHARE, UPLOADS, profile_body
from tests.support.world import API_VERSION, template


def profile(**spec):
    return {**profile_body(**spec), "metadata": {"name": "refused"}}


def share(**fields):
    return profile(mounts=[UPLOADS, {**SHARE, **fields}])


def runtime(name="refused", **spec):
    body = {"apiVersion": API_VERSION, "kind": "UserRuntime", "metadata": {"name": name}}
    return {**body, "spec": {"user": "7", **spec}}


def allow(**rule):
    return profile(workspaces={"root": f"{DATA}/w", "allow": [rule]})


REFUSED = [
    (runtime(user=8), "spec.user", "must be of type string"),
    (runtime(user="../8"), "spec.user", "use letters, digits"),
    (runtime(user="7\n"), "spec.user", "use letters, digits"),
    (runtime(user="a" * 129), "spec.user", "128"),
    (runtime(agent=".hidden"), "spec.agent", "starting with a letter or digit"),
    (runtime("a" * 64), "metadata.name", "63"),
    (runtime(workspaces=["../8"]), "spec.workspaces[0]", "without '.' and '..'"),
    (runtime(workspaces=["/etc"]), "spec.workspaces[0]", "relative"),
    (runtime(workspaces=list(map(str, range(129)))), "spec.workspaces", "at most 128"),
    (runtime(env=[{"name": f"V{n}"} for n in range(257)]), "spec.env", "at most 256"),
    (runtime(env=[{"name": "A", "valueFrom": {}}]), "spec.env[0].valueFrom", "unknown field"),
    (runtime(volumes=[]), "spec.volumes", "unknown field"),
    (runtime(resources={"limits": {"memory": "2GB"}}), "spec.resources.limits.memory", "match"),
    (share(hostPath="/"), "spec.mounts[1].hostPath", "use an absolute path"),
    (share(hostPath=""), "spec.mounts[1].hostPath", "use an absolute path"),
    (share(hostPath="share"), "spec.mounts[1].hostPath", "use an absolute path"),
    (share(hostPath=f"{DATA}/../x"), "spec.mounts[1].hostPath", "without '.' and '..'"),
    (share(hostPath=f"{DATA}/u-{{user}}"), "spec.mounts[1].hostPath", "whole segment"),
    (share(hostPath=f"{DATA}/{{team}}"), "spec.mounts[1].hostPath", "{user} or {agent}"),
    (share(readOnly=False), "spec.mounts[1]", "put {user} in hostPath"),
    (share(readOnly=False, sharedWritable=True), "spec", "set node, or storage: Shared"),
    (share(name="uploads"), "spec.mounts[1]", "Duplicate"),
    (share(mode="999"), "spec.mounts[1].mode", "octal"),
    (allow(path="*-x/{user}"), "spec.workspaces.allow[0].path", "literal, prefix*"),
    (allow(path="*"), "spec.workspaces.allow[0]", "put {user} in path"),
    (profile(lifecycle={"idleTimeout": "1 hour"}), "spec.lifecycle.idleTimeout", "such as 90s"),
    (profile(lifecycle={"idleTimeout": "0s"}), "spec.lifecycle.idleTimeout", "above zero"),
    (profile(rollout={"maxUnavailable": 0}), "spec.rollout.maxUnavailable", "set paused"),
    (profile(template=template({"restartPolicy": "Always"})), "restartPolicy", "Never"),
    (profile(template=template({"nodeName": "n"})), "spec.template.spec", "spec.node"),
    (profile(template=template(env=[{"name": "A", "value": 1}])), "env[0].value", "string"),
    (
        profile(template=template({"volumes": [{"name": "v", "hostPath": {"path": "/"}}]})),
        "spec.template.spec.volumes[0]",
        "under spec.mounts",
    ),
]


@pytest.mark.parametrize(("body", "field", "mend"), REFUSED, ids=[row[1] for row in REFUSED])
def test_refused_at_apply(kube, body, field, mend):
    with pytest.raises(Refused) as refused:
        kube.create(body, dryRun="All")
    assert field in refused.value.message
    assert mend in refused.value.message


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        ({}, {"user": "8"}),
        ({}, {"agent": "a"}),
        *(({"agent": "a"}, {"agent": v}) for v in ("b", None)),
    ],
)
def test_user_and_agent_are_fixed(world, before, edit):
    name = world.runtime(**before)
    with pytest.raises(Refused, match="create another UserRuntime"):
        world.edit(name, **edit)


def test_storage_is_fixed(world):
    world.profile()
    with pytest.raises(Refused, match="storage cannot change"):
        world.edit_profile(storage="Shared")


def test_explain_and_get_are_useful(world):
    world.profile()
    name, _ = world.start()
    header, row = world.kube.kubectl("get", "ur", name, "-n", "userruntime").stdout.splitlines()
    columns = re.finditer(r"(\S+) *", header)
    shown = {column[1]: row[column.start() : column.end()].strip() for column in columns}
    assert (shown["USER"], shown["PHASE"], shown["NODE"]) == (name, "Running", "node-1")
    assert "Quote it" in world.kube.kubectl("explain", "ur.spec.user").stdout
