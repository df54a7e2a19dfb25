"""`list`, `status`, `doctor`, and users in place of names, against a real operator."""

import pytest
import yaml

from tests.support.kube import NAMESPACE
from tests.support.kubelet import MISSING_IMAGE, NODE
from tests.support.plugin import Plugin
from tests.support.waiting import eventually
from tests.support.world import API_VERSION, in_seconds, template
from userruntime.cli.nodes.doctor import CHECKS

PROFILE_CRD = (
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/runtimeprofiles.userruntime.dev"
)


@pytest.fixture
def plugin(kube):
    return Plugin(kube.kubeconfig)


def test_list_and_status_show_holds_waiting_changes_and_replacements(world, plugin):
    world.profile()
    held, uid = world.start("10")
    for cause in ("first", "second"):
        world.edit(held, env=[{"name": "A", "value": cause}])
        uid = world.ready(held, other_than=uid)
    stopped, _ = world.start("9")
    world.edit(stopped, suspend=True)
    world.reason(stopped, "Suspended")
    world.annotate(held, "busy-until", in_seconds(3630))
    world.edit_profile(mounts=world.mounts(world.own_mount("notes")))
    world.reason(held, "ProfileChanged", "UpToDate")

    listed = plugin("list", "--profile", world.id)
    assert [" ".join(line.split()) for line in listed.stdout.splitlines()] == [
        "USER PROFILE STATE NODE ACTIVE DISK WAITING",
        f"{stopped} {world.id} Suspended {NODE} - ? -",
        f"{held} {world.id} Running {NODE} held for 60m ? ProfileChanged",
        "2 runtimes: 1 Suspended, 1 Running",
    ]
    assert "disk use is missing" in listed.stderr  # no agent runs here

    status = plugin.json("status", held, "--no-disk")
    (runtime,) = status["runtimes"]
    assert status["home"]["node"] == NODE
    assert "mount notes added" in runtime["waiting"]["message"]
    assert [one["cause"] for one in runtime["replacements"]] == ["SpecChanged"] * 2
    assert {one["name"] for one in runtime["mounts"]} == {"uploads", "share"}
    assert f"{world.root}/notes/{stopped}" in plugin("status", stopped).stdout
    assert "has no pod" in plugin.error("logs", stopped)

    world.kube.delete("UserRuntime", stopped)
    assert f"Home:       {NODE}" in plugin("status", stopped, "--no-disk").stdout


def test_a_user_stands_for_their_runtime_and_a_name_for_its_user(world, kube, plugin):
    world.profile()
    user = world.user("ann")
    coder, _ = world.start("coder", user=user, agent="coder")

    for target in (user, coder):
        assert plugin("ensure", target).stdout == f"userruntime/{coder} ready on {NODE}\n"
    assert "there is no runtime" in plugin.error("ensure", f"user-{world.id}")
    assert plugin("suspend", user).stdout == f"userruntime/{coder} suspended\n"
    assert "is suspended" in plugin.error("exec", user, "true")

    writer = plugin.json("ensure", user, "--agent=writer", "--no-wait")
    try:
        assert writer["spec"]["profileName"] == world.id
        assert f"{coder} ({user}/coder)" in plugin.error("resume", user)
        assert plugin("resume", f"{user}/coder").stdout == f"userruntime/{coder} resumed\n"
    finally:
        kube.delete("UserRuntime", writer["metadata"]["name"])
    users = [one["spec"]["user"] for one in kube.list("UserRuntime")]
    assert {name for name in users if world.id in name} == {user}


def test_doctor_fails_for_a_failed_runtime(world, plugin):
    world.profile()
    name = world.runtime(image=MISSING_IMAGE)
    world.reason(name, "ImagePullFailed")
    others = CHECKS.keys() - {"runtimes"}
    checks = plugin.json("doctor", *(f"--skip={check}" for check in others), status=1)
    (found,) = [one for one in checks if f"{NAMESPACE}/{name}" in one["message"]]
    assert (found["status"], found["message"].partition(":")[0]) == ("failed", "ImagePullFailed")


def test_doctor_does_not_pass_what_it_could_not_check(kube, tmp_path):
    nobody = Plugin(kube.kubeconfig_as("default", tmp_path / "config"))
    assert {one["status"] for one in nobody.json("doctor", status=3)} == {"unknown"}


def test_the_commands_read_the_objects_of_a_newer_release(world, kube, plugin, operator):
    world.profile()
    name, _ = world.start()
    world.rollout("Complete")
    operator.stop()  # it is of this release, and so must not meet the newer CRD
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/newer"

    def edit_crd(**operation):
        patch = [{"path": field, **operation}]
        kube.request("PATCH", PROFILE_CRD, patch, "application/json-patch+json")

    def is_newer():
        return "newer" in kube.get("RuntimeProfile", world.id)["spec"]

    edit_crd(op="add", value={"type": "string", "default": "yes"})
    try:
        eventually(is_newer)
        checks = [tuple(one.values()) for one in plugin.json("doctor", status=1)]
        skew = "runtimeprofiles.userruntime.dev is of another release than this plugin"
        assert {("crds", "warning", skew), ("profiles", "ok", world.id)} <= set(checks)
        assert plugin("rollout", "status", world.id).stdout.startswith("Complete")
        same = {"apiVersion": API_VERSION, "kind": "RuntimeProfile", "metadata": {"name": world.id}}
        same["spec"] = {"template": template()}
        plan = plugin("plan", "-f-", stdin=yaml.safe_dump(same))
        assert "upgrade the plugin" in plan.stderr
        assert plan.stdout.endswith("0 refused, 1 unchanged\n")
        assert plugin.json("paths", name)["node"] == NODE
    finally:
        edit_crd(op="remove")
        eventually(lambda: not is_newer())
