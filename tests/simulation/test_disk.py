"""What the operator does with the node agent's word on a user's disk use."""

import pytest

from tests.simulation.replica import Scene


def agent_says(scene, reason, message):
    scene.report_disk_use("a", reason, message)
    scene.wait(0)


@pytest.mark.parametrize("reason", ["QuotaExceeded", "DiskFull"])
def test_a_writer_stays_stopped_despite_a_hold_until_somebody_wakes_it(reason):
    scene = Scene("a", quota={"disk": "20Mi"})
    scene.annotate("a", "busy-until", scene.now + 7200)
    agent_says(scene, reason, "too much")
    scene.annotate("a", "busy-until", scene.now + 9000)
    scene.wait(600)
    assert (scene.status("a")["phase"], scene.reason("a"), scene.uid("a")) == ("Idle", reason, None)
    scene.annotate("a", "last-active", scene.now)
    scene.wait(0)
    assert scene.reason("a") == "Running"


def test_the_warning_follows_the_use_and_the_quota_and_replaces_no_pod():
    def warning():
        conditions = scene.status("a")["conditions"]
        return [(c["status"], c["reason"]) for c in conditions if c["type"] == "WithinQuota"]

    scene = Scene("a", quota={"disk": "20Mi"})
    uid = scene.uid("a")
    for used, expected in [
        ("1Mi", []),
        ("17Mi", [("True", "NearQuota")]),
        ("21Mi", [("False", "OverQuota")]),
    ]:
        agent_says(scene, "Measured", used)
        assert (scene.status("a")["disk"], warning()) == ({"used": used, "limit": "20Mi"}, expected)
    scene.edit_profile(quota={"overrides": [{"user": "a", "disk": "1Gi"}]})
    scene.wait(60)
    assert (scene.status("a")["disk"]["limit"], warning(), scene.uid("a")) == ("1Gi", [], uid)
