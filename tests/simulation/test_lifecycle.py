"""Idleness, wakes, lifetimes, crashes and outages, on an injected clock."""

import pytest

from tests.simulation.replica import Scene
from tests.support.objects import NOTES, SHARE, UPLOADS
from tests.support.world import template
from userruntime.api.names import home_name

IDLE = {"idleTimeout": "10m"}


def phase(scene):
    return scene.status("a")["phase"]


def test_idle_time_runs_from_the_last_activity():
    scene = Scene("a", lifecycle=IDLE)
    scene.wait(500)
    scene.annotate("a", "last-active", scene.now)
    scene.wait(599)
    assert phase(scene) == "Running"
    scene.wait(1)
    assert (phase(scene), scene.reason("a"), scene.uid("a")) == ("Idle", "Idle", None)
    assert scene.causes() == []


def test_a_long_job_under_a_hold_is_not_idle():
    scene = Scene("a", lifecycle=IDLE)
    scene.annotate("a", "busy-until", scene.now + 7200)
    scene.wait(7200 + 599)
    assert phase(scene) == "Running"
    scene.wait(1)
    assert phase(scene) == "Idle"


@pytest.mark.parametrize("clock_error", [0, -86400.0])
def test_a_wake_gives_a_whole_idle_period_whatever_the_clients_clock_says(clock_error):
    scene = Scene("a", lifecycle=IDLE)
    scene.wait(1000)
    scene.annotate("a", "last-active", scene.now + clock_error)
    scene.wait(599)
    assert phase(scene) == "Running"
    scene.wait(1)
    assert phase(scene) == "Idle"


def test_nothing_but_activity_wakes_an_idle_runtime():
    scene = Scene("a", lifecycle=IDLE)
    scene.annotate("a", "last-active", scene.now)
    scene.wait(1000)
    scene.annotate("a", "last-active", None)
    scene.annotate("a", "restart-at", "1")
    scene.edit("a", image="mine")
    scene.edit_profile(lifecycle={"idleTimeout": "99h"})
    scene.restart_operator()
    scene.wait(1000)
    assert (phase(scene), scene.uid("a")) == ("Idle", None)


def test_a_runtime_that_drifted_while_stopped_starts_once_with_the_new_plan():
    scene = Scene("a")
    scene.edit("a", suspend=True)
    scene.wait(0)
    scene.annotate("a", "last-active", scene.now)
    scene.annotate("a", "restart-at", "1")
    scene.edit_profile(mounts=[UPLOADS, SHARE, NOTES], template=template(image="new"))
    scene.wait(60)
    assert (phase(scene), scene.uid("a")) == ("Suspended", None)
    scene.edit("a", suspend=False)
    scene.wait(60)
    assert scene.objects["pods"]["a"]["spec"]["containers"][0]["image"] == "new"
    assert (phase(scene), scene.causes()) == ("Running", [])


def test_a_wake_during_the_stop_waits_for_the_old_container():
    scene = Scene("a", lifecycle=IDLE)
    old = scene.uid("a")
    scene.stuck.add("a")
    scene.wait(600)
    scene.annotate("a", "last-active", scene.now)
    scene.wait(5)
    assert (scene.uid("a"), scene.reason("a")) == (old, "WaitingForPreviousPod")
    scene.stuck.clear()
    scene.wait(0)
    assert (scene.reason("a"), scene.causes()) == ("Running", [])


@pytest.mark.parametrize("text", ["tomorrow", "", "2030-01-01T00:00:00", "1900000000", "9" * 5000])
@pytest.mark.parametrize("key", ["last-active", "busy-until"])
def test_a_malformed_time_is_reported_and_harms_nothing(key, text):
    scene = Scene("a", lifecycle=IDLE)
    scene.annotate("a", key, scene.now + 3000)
    scene.wait(0)
    scene.annotate("a", key, text)
    scene.wait(3599)
    assert (phase(scene), scene.reason("a", "AnnotationsValid")) == ("Running", "MalformedTime")
    scene.wait(1)
    scene.annotate("a", key, text + "!")
    scene.wait(0)
    assert phase(scene) == "Idle"


@pytest.mark.parametrize("text", ["9999-12-31T23:59:59Z", "2031-01-01t08:00:00.123456789+08:00"])
def test_any_rfc_3339_time_holds(text):
    scene = Scene("a", lifecycle=IDLE)
    scene.annotate("a", "busy-until", text)
    scene.wait(86400)
    assert (phase(scene), scene.reason("a", "AnnotationsValid")) == ("Running", None)


def test_a_pod_is_renewed_at_its_maximum_lifetime():
    scene = Scene("a", lifecycle={"maxLifetime": "3d"})
    scene.wait(3 * 86400 - 1)
    assert scene.causes() == []
    scene.wait(86400)
    assert scene.causes() == ["LifetimeReached"]


def seconds_until_restart(scene):
    scene.crash("a")
    scene.wait(0)
    for seconds in range(1000):
        if scene.reason("a") == "Running":
            return seconds
        scene.wait(1)
    raise AssertionError("never restarted")


def test_crashes_back_off_and_keep_their_last_words():
    scene = Scene("a")
    assert [seconds_until_restart(scene) for _ in range(11)] == [
        0,
        *(2**n for n in range(1, 9)),
        300,
        300,
    ]
    assert scene.status("a")["lastExit"]["message"] == "last words"
    assert scene.causes() == ["PodEnded"] * 11
    scene.wait(120)
    assert seconds_until_restart(scene) == 0


def test_a_mend_does_not_wait_for_the_back_off():
    scene = Scene("a")
    for _ in range(8):
        seconds_until_restart(scene)
    scene.crash("a")
    scene.wait(1)
    assert (scene.reason("a"), scene.reason("a", "Stalled")) == ("CrashLoop", "CrashLoop")
    scene.edit_profile(template=template(image="mended"))
    scene.wait(0)
    assert scene.reason("a") == "Running"


def test_the_back_off_keeps_growing_for_a_container_that_lives_a_while():
    scene = Scene("a")
    delays = []
    for _ in range(11):
        scene.wait(20)
        delays.append(seconds_until_restart(scene))
    assert delays[-3:] == [256, 300, 300]


def test_deleting_the_dead_pod_cuts_the_back_off_short():
    scene = Scene("a")
    for _ in range(8):
        seconds_until_restart(scene)
    scene.crash("a")
    scene.wait(1)
    scene.delete_pod("a")
    scene.wait(9)
    assert scene.reason("a") == "Running"


def test_a_runtime_applied_again_on_a_dead_node_can_still_be_moved():
    scene = Scene("a")
    scene.set_node("node-1", ready=False)
    scene.remove("runtimes", "a")
    scene.delete_pod("a")
    scene.add_runtime("a")
    scene.wait(3600)
    assert scene.reason("a") == "NodeUnavailable"
    scene.disks["node-2"].add("a")  # from a backup
    scene.update("homes", home_name("a"), {"spec": {"node": "node-2"}})
    scene.wait(0)
    assert (scene.reason("a"), scene.status("a")["node"]) == ("Running", "node-2")


def test_an_overlong_annotation_on_the_pod_harms_nothing():
    scene = Scene("a")
    annotations = {
        f"userruntime.dev/{key}": "x" * 300 for key in ("restart-at", "mount-fingerprint")
    }
    scene.update("pods", "a", {"metadata": {"annotations": annotations}})
    scene.wait(0)
    assert (scene.reason("a"), scene.causes()) == ("Running", ["PodTampered"])


def test_a_failed_pod_whose_container_still_runs_keeps_its_name():
    scene = Scene("a")
    uid = scene.uid("a")
    scene.report("a", "Failed", {"running": {}}, ready=False)
    scene.wait(3600)
    assert scene.uid("a") == uid


def test_a_dead_node_moves_nothing_until_the_home_is_edited():
    scene = Scene("a")
    uid = scene.uid("a")
    scene.set_node("node-1", ready=False)
    scene.edit("a", image="mine")
    scene.wait(86400)
    assert (scene.reason("a"), scene.uid("a")) == ("NodeUnavailable", uid)
    scene.update("homes", home_name("a"), {"spec": {"node": "node-2"}})
    scene.wait(0)
    pod = scene.objects["pods"]["a"]
    assert pod["spec"]["nodeName"] == "node-2"
    assert '"expectsData":true' in pod["metadata"]["annotations"]["userruntime.dev/brief"]


def test_a_profile_cannot_pin_a_user_away_from_their_data():
    scene = Scene("a")
    uid = scene.uid("a")
    scene.edit_profile(node="node-2")
    scene.wait(3600)
    assert (scene.reason("a", "UpToDate"), scene.uid("a")) == ("DataMissing", uid)


@pytest.mark.parametrize(("grace", "wait"), [(10, 60), (90, 95)])
@pytest.mark.parametrize("operator_restarts", [False, True])
def test_on_shared_storage_a_force_deleted_pod_is_given_time_to_end(operator_restarts, grace, wait):
    pod = template({"terminationGracePeriodSeconds": grace})
    scene = Scene("a", storage="Shared", template=pod)
    assert scene.objects["homes"] == {}
    scene.delete_pod("a", grace=0)
    if operator_restarts:
        scene.restart_operator()
    scene.wait(wait - 1)
    assert (scene.reason("a"), scene.uid("a")) == ("WaitingForPreviousPod", None)
    scene.wait(1)
    assert scene.reason("a") == "Running"


def test_a_runtime_that_starts_on_first_use_has_no_pod_until_then():
    scene = Scene("a", lifecycle={"startOnFirstUse": True})
    scene.wait(600)
    assert (phase(scene), scene.uid("a"), scene.objects["homes"]) == ("Idle", None, {})
    scene.annotate("a", "last-active", scene.now)
    scene.wait(600)
    assert phase(scene) == "Running"


def test_start_on_first_use_stops_nobody_who_runs():
    scene = Scene("a")
    uid = scene.uid("a")
    scene.edit_profile(lifecycle={"startOnFirstUse": True})
    scene.wait(600)
    assert (phase(scene), scene.uid("a")) == ("Running", uid)
