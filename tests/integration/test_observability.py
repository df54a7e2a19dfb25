"""The operator's metrics and its log."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.support.kubelet import MISSING_IMAGE
from tests.support.operator import Operator
from tests.support.waiting import eventually
from tests.support.world import template
from userruntime.api.names import DISK_CONDITION


def total(operator, name, **labels):
    families = text_string_to_metric_families(operator.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"userruntime_{name}" and labels.items() <= sample.labels.items()
    )


def test_runtimes_are_counted_by_phase_and_reason_until_they_are_deleted(world, operator):
    world.profile()
    names = [
        world.runtime("a"),
        world.runtime("b"),
        world.runtime("c", suspend=True),
        world.runtime("d", image=MISSING_IMAGE),
    ]

    def count(name, **labels):
        return total(operator, name, profile=world.id, **labels)

    eventually(lambda: count("runtimes", phase="Running", reason="Running") == 2)
    eventually(lambda: count("runtimes", phase="Suspended", reason="Suspended") == 1)
    eventually(lambda: count("runtimes", phase="Failed", reason="ImagePullFailed") == 1)
    states = ("updated", "updating", "waiting", "failed", "stopped")
    eventually(lambda: [count("rollout_runtimes", state=one) for one in states] == [2, 0, 0, 1, 1])

    world.edit_profile(rollout={"paused": True}, template=template(image="busybox:alt"))
    eventually(lambda: count("rollout_status", reason="Paused") == 1)
    eventually(lambda: count("rollout_runtimes", state="waiting") == 2)
    for name in names:
        world.kube.delete("UserRuntime", name)
    eventually(lambda: count("runtimes") == 0)


def test_a_users_quota_is_a_metric(world, kube, operator):
    world.profile(quota={"disk": "20Mi"})
    name, _ = world.start()
    measured = {"type": DISK_CONDITION, "status": "True", "reason": "Measured", "message": "1Mi"}
    add = {"op": "add", "path": "/status/conditions/-", "value": measured}
    kube.patch("Pod", name, [add], sub="status")
    eventually(lambda: total(operator, "user_quota_bytes", user=name) == 20 * 2**20)


def test_each_start_and_each_replacement_counts_once(world, operator):
    def counts():
        replacements = total(operator, "replacements_total", cause="RestartRequested")
        return total(operator, "start_seconds_count"), replacements

    starts, replacements = counts()
    world.profile()
    name, uid = world.start()
    world.annotate(name, "restart-at", "now")
    world.ready(name, other_than=uid)
    world.annotate(name, "last-active", "2030-01-01T00:00:00Z")
    eventually(lambda: world.status(name).get("lastActive"))
    assert counts() == (starts + 2, replacements + 1)


def test_a_refused_request_is_counted_by_its_status(world, operator):
    before = total(operator, "api_requests_total", method="POST", code="422")
    world.profile(template=template(workingDir="/", imagePullPolicy="Sometimes"))
    world.reason(world.runtime(), "PodRejected")
    assert total(operator, "api_requests_total", method="POST", code="422") > before


def test_a_standby_reports_no_runtimes(world, operator, tmp_path):
    world.profile()
    world.start()
    standby = Operator(world.kube, tmp_path).start(lead=False)
    try:
        assert [total(one, "leader") for one in (operator, standby)] == [1, 0]
        assert [total(one, "runtimes", profile=world.id) for one in (operator, standby)] == [1, 0]
    finally:
        standby.stop()


def test_the_log_lists_each_pods_mounts_and_no_variables_value(world, operator, monkeypatch):
    def variables(value):
        return [{"name": "TOKEN", "value": f"hush-{value}"}]

    operator.stop()
    monkeypatch.setenv("USERRUNTIME_LOG_LEVEL", "DEBUG")
    operator.start()
    world.profile(template=template(env=[{"name": "KEY", "value": "hush-profile"}]))
    name, first = world.start(env=variables("one"))
    world.edit(name, env=variables("two"))
    second = world.ready(name, other_than=first)
    world.edit_profile(template=template(env=variables("three"), imagePullPolicy="Sometimes"))
    world.reason(name, "PodRejected", "UpToDate")
    operator.stop()

    log = operator.log.read_text()
    assert "hush-" not in log + json.dumps([world.status(name), world.events(name)])
    lines = [json.loads(line) for line in log.splitlines() if name in line]
    audited = [line for line in lines if line["logger"] == "userruntime.audit"]
    assert [line["podUID"] for line in audited] == [first, second]
    mounts = [(mount["host_path"], mount["read_only"]) for mount in audited[0]["mounts"]]
    assert mounts == [(f"{world.root}/share", True), (world.uploads(), False)]
