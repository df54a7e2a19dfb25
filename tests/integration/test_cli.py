"""The plugin against a real API server and operator: plan, rollout and the runtime commands."""

import json

import pytest
import yaml

from tests.support.kube import NAMESPACE, SYSTEM_NAMESPACE, condition
from tests.support.kubelet import MISSING_IMAGE, NODE
from tests.support.plugin import PROGRAM, Plugin
from tests.support.waiting import eventually
from tests.support.world import API_VERSION, in_seconds, template
from userruntime.api.settings import Settings
from userruntime.cli.manifests.findings import default_layout


@pytest.fixture
def plugin(kube):
    return Plugin(kube.kubeconfig)


def manifest(kind, name, **spec):
    metadata = {"name": name} | ({"namespace": NAMESPACE} if kind == "UserRuntime" else {})
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def forecast(plugin, documents, *options, status=0):
    text = yaml.safe_dump_all(documents)
    result = plugin.json("plan", "-f", "-", *options, stdin=text, status=status)
    return {one["name"]: one for one in result["runtimes"]}


@pytest.mark.parametrize("options", [(), ("--server-side",)])
def test_what_plan_predicts_is_what_happens(world, kube, plugin, options):
    def files(image, **users):
        spec = {"mounts": world.mounts(), "template": template(image=image)}
        profile = manifest("RuntimeProfile", world.id, rollout={"minReadySeconds": 0}, **spec)
        return [profile] + [
            manifest("UserRuntime", world.user(n), user=world.user(n), profileName=world.id, **own)
            for n, own in users.items()
        ]

    def apply(documents):
        kube.kubectl("apply", *options, "-f", "-", stdin=yaml.safe_dump_all(documents))

    env = [{"name": "A", "value": "1"}]
    own_image = {"image": "busybox:own"}
    first = {"plain": {}, "held": {}, "pinned": own_image, "edited": {**own_image, "env": env}}
    before = files("busybox:stable", **first, stopped={}, asleep={})
    apply(before)
    names = {label: world.user(label) for label in (*first, "stopped", "asleep", "new")}
    uids = {label: world.ready(name) for label, name in names.items() if label != "new"}
    until = in_seconds(600)
    world.annotate(names["held"], "busy-until", until)
    world.edit(names["asleep"], suspend=True)  # in no file, so an apply leaves it
    world.reason(names["asleep"], "Suspended")
    changes = {"edited": own_image, "stopped": {"suspend": True}, "asleep": {}, "new": {}}
    after = files("busybox:alt", pinned=own_image, **changes)

    try:
        plan = forecast(plugin, after, *options)
        predicted = {label: plan[name] for label, name in names.items()}
        assert {k: (v["effect"], v["waitsFor"]) for k, v in predicted.items()} == {
            "plain": ("Replace", "slot"),
            "held": ("Replace", "hold"),
            "pinned": ("None", None),
            "edited": ("Replace", None),
            "stopped": ("Stop", None),
            "asleep": ("None", None),
            "new": ("Start", None),
        }
        assert predicted["held"]["heldUntil"] == until
        assert kube.get("RuntimeProfile", world.id)["metadata"]["generation"] == 1

        apply(after)
        world.ready(names["new"])
        world.reason(names["stopped"], "Suspended")
        world.rollout("Held")
        assert world.pod_uid(names["held"]) == uids["held"]
        world.annotate(names["held"], "busy-until", None)
        for label in ("plain", "held", "edited"):
            world.ready(names[label], other_than=uids[label])
            cause, message = predicted[label]["cause"], predicted[label]["message"]
            assert world.events(names[label]) == [(cause, f"Replacing the pod: {message}")]
        assert world.pod_uid(names["pinned"]) == uids["pinned"]
        assert world.pod(names["asleep"]) is None
    finally:
        kube.kubectl(
            "delete", "-f", "-", stdin=yaml.safe_dump_all(before + after[-1:]), check=False
        )


def test_plan_foresees_refusals(world, kube, plugin):
    world.profile()
    name, uid = world.start()
    typo = manifest("RuntimeProfile", world.id, template=template(imagePulPolicy="Never"))
    outside = manifest("RuntimeProfile", world.id, template=template(), mounts=[
        {"name": "etc", "hostPath": "/etc/{user}"}
    ])  # fmt: skip
    for edit, reason in ((typo, "PodRejected"), (outside, "InvalidProfile")):
        predicted = forecast(plugin, [edit], status=1)[name]
        assert (predicted["effect"], predicted["cause"]) == ("Refuse", reason)
        world.edit_profile(**edit["spec"])
        assert world.reason(name, reason, "UpToDate") == predicted["message"]
        assert world.pod_uid(name) == uid
    other = yaml.safe_dump(manifest("UserRuntime", name, user="other"))
    assert "stdin:1: spec.user of" in plugin.error("plan", "-f", "-", stdin=other)


def test_plan_does_not_blame_the_files_for_a_runtime_that_fails_already(world, plugin):
    world.profile()
    name = world.runtime(image=MISSING_IMAGE)
    world.reason(name, "ImagePullFailed")
    same = manifest("RuntimeProfile", world.id, template=template(), mounts=world.mounts())
    predicted = forecast(plugin, [same])[name]
    assert (predicted["effect"], predicted["cause"]) == ("StillFailing", "ImagePullFailed")
    same["spec"]["template"] = template(imagePulPolicy="Never")
    assert forecast(plugin, [same], status=1)[name]["effect"] == "Refuse"

    twin = manifest("UserRuntime", f"{name}-again", user=name, profileName=world.id)
    warning = plugin("plan", "-f-", stdin=yaml.safe_dump(twin)).stderr
    assert f"and {name} in the cluster are both for user {name}" in warning


@pytest.mark.parametrize("bad", "amz")
@pytest.mark.parametrize(
    "override",
    [
        {"hostAliases": [{"ip": "not-an-address", "hostnames": ["a"]}]},
        {"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}},
    ],
    ids=lambda override: next(iter(override)),
)
def test_plan_refuses_one_bad_runtime_wherever_its_name_sorts(world, plugin, bad, override):
    world.profile()
    names = [world.user(f"{label}{number}") for label in "amz" for number in range(10)]
    own = {world.user(f"{bad}5"): override}
    runtimes = [
        manifest("UserRuntime", name, user=name, profileName=world.id, **own.get(name, {}))
        for name in names
    ]
    effects = {name: one["effect"] for name, one in forecast(plugin, runtimes, status=1).items()}
    assert effects == {name: "Refuse" if name in own else "Start" for name in names}


def test_a_rollout_is_paused_restarted_resumed_and_followed(world, plugin):
    world.profile()
    name, uid = world.start()
    plugin("rollout", "pause", world.id)
    assert "the rollout is paused" in plugin("rollout", "restart", world.id).stderr
    world.rollout("Paused")
    assert plugin.json("rollout", "status", world.id, "--no-watch")["waiting"] == 1
    assert world.pod_uid(name) == uid

    plugin("rollout", "resume", world.id)
    assert plugin("rollout", "status", world.id).stdout.startswith("Complete")
    assert world.pod_uid(name) not in (None, uid)

    world.edit_profile(template=template(image=MISSING_IMAGE))
    assert "Halted" in plugin.error("rollout", "status", world.id)


def test_a_runtime_is_suspended_resumed_and_restarted(world, plugin):
    world.profile()
    name, _ = world.start()
    assert "not found" in plugin.error("suspend", name, "misspelt")
    assert world.kube.get("UserRuntime", name)["spec"]["suspend"] is False

    assert plugin("suspend", name, "--wait").stdout == f"userruntime/{name} suspended\n"
    assert world.pod(name) is None
    assert "is suspended" in plugin.error("ensure", name)
    resumed = plugin.json("resume", name, "--wait")
    assert condition(resumed, "Ready")["status"] == "True"
    restarted = plugin.json("restart", name, "--wait")
    assert restarted["status"]["podUID"] == world.pod_uid(name) != resumed["status"]["podUID"]

    paths = plugin.json("paths", name)
    assert (paths["runtime"], paths["node"]) == (name, NODE)
    assert [(one["hostPath"], one["readOnly"]) for one in paths["mounts"]] == [
        (f"{world.root}/share", True),
        (world.uploads(), False),
    ]
    completer = PROGRAM.with_name("kubectl_complete-userruntime")
    assert plugin("exec", world.id, program=completer).stdout == f"{name}\n:4\n"


def test_kubectls_flags_choose_the_cluster_and_the_namespace(world, kube, tmp_path):
    world.profile(namespaces=["second"])
    name = world.runtime(namespace="second")
    config = yaml.safe_load(kube.kubeconfig.read_text())
    context = config["contexts"][0]["context"] | {"namespace": "second"}
    config["contexts"].append({"name": "other", "context": context})
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    flags = ("--kubeconfig", tmp_path / "config", "--context", "other")

    assert Plugin().json(*flags, "suspend", name)["metadata"]["namespace"] == "second"
    assert "not found" in Plugin().error("suspend", name, *flags, "-n", NAMESPACE)


def test_the_offline_commands_know_the_charts_default_layout(kube):
    stored = kube.kubectl("get", "-n", SYSTEM_NAMESPACE, "cm/userruntime-settings", "-ojson").stdout
    settings = Settings.model_validate_json(json.loads(stored)["data"]["settings.json"])
    mounts = settings.default_profile["mounts"]
    assert {(one.path, not one.writable) for one in default_layout(settings).paths} == {
        (one["hostPath"], one.get("readOnly", False)) for one in mounts
    }


def test_doctor_names_what_is_missing(kube, plugin):
    binding = ("rolebinding/userruntime-agent", "--namespace=second")
    saved = json.loads(kube.kubectl("get", *binding, "-ojson").stdout)

    def failures():
        checks = plugin.json("doctor", status=1)
        return [one["message"] for one in checks if one["status"] == "failed"]

    assert not [message for message in failures() if "may not" in message]
    kube.kubectl("delete", *binding)
    try:
        eventually(lambda: "the agent may not patch pods/status in second" in failures())
    finally:
        kube.apply(saved | {"metadata": {"name": "userruntime-agent", "namespace": "second"}})
    assert "no node agent is ready" in plugin.error("usage")
