"""Holds that have no time in them: their end, outages, and evictions."""

import pytest

from tests.simulation.replica import Scene
from tests.support.objects import NOTES, SHARE, UPLOADS


def is_guarded(scene, name="a"):
    return "userruntime.dev/held" in scene.objects["pods"][name]["metadata"]["labels"]


def keep_holding(scene, seconds, **hold):
    for _ in range(seconds // 10):
        scene.hold("a", **hold)
        scene.wait(10)


def test_a_restart_waits_for_the_last_holder_and_no_longer():
    scene = Scene("a")
    scene.hold("a", "one")
    scene.hold("a", "two")
    scene.annotate("a", "restart-at", "1")
    scene.release("a", "one")
    scene.wait(20)
    assert (scene.causes(), bool(scene.status("a")["heldSince"])) == ([], True)
    scene.release("a", "two")
    scene.wait(0)
    assert scene.causes() == ["RestartRequested"]


def test_a_restart_that_is_wanted_now_waits_for_nobody_but_the_next_one_does():
    scene = Scene("a")
    for request in ("1", "2"):
        scene.hold("a")
        scene.annotate("a", "restart-now", "1")
        scene.annotate("a", "restart-at", request)
        scene.wait(20)
        assert scene.causes() == ["RestartRequested"]


def test_a_dead_holders_hold_lapses_and_no_restart_of_ours_brings_it_back():
    scene = Scene("a")
    scene.hold("a")
    scene.wait(29)
    assert is_guarded(scene)
    scene.wait(60)
    assert not is_guarded(scene)
    writes = scene.writes
    scene.restart_operator()
    scene.wait(1)
    assert scene.writes == writes
    scene.annotate("a", "restart-at", "1")
    scene.wait(0)
    assert scene.causes() == ["RestartRequested"]


@pytest.mark.parametrize("kind", ["a holder", "busy-until"])
def test_a_hold_lasts_through_an_outage(kind):
    def renew():
        scene.hold("a") if kind == "a holder" else scene.annotate("a", kind, scene.now + 30)

    scene = Scene("a")
    renew()
    scene.annotate("a", "restart-at", "1")
    scene.wait(5)
    scene.now += 45
    scene.restart_operator()
    scene.wait(10)
    renew()
    scene.wait(29)
    assert scene.causes() == []
    scene.wait(2)
    assert scene.causes() == ["RestartRequested"]


def test_a_hold_on_an_earlier_pod_counts_for_nothing():
    scene = Scene("a")
    scene.hold("a", seconds=9999)
    scene.crash("a")
    scene.wait(1)
    scene.annotate("a", "restart-at", "1")
    scene.wait(0)
    assert scene.causes() == ["PodEnded", "RestartRequested"]


def test_idle_time_runs_from_the_end_of_a_hold_also_after_a_restart_of_ours():
    scene = Scene("a", lifecycle={"idleTimeout": "5m"})
    keep_holding(scene, 1000)
    scene.release("a")
    scene.wait(100)
    scene.restart_operator()
    scene.wait(199)
    assert scene.reason("a") == "Running"
    scene.wait(1)
    assert scene.reason("a") == "Idle"


def test_brief_holds_and_renewals_cost_no_write_to_the_pod():
    scene = Scene("a")
    pods = len(scene.history["pods"])
    for _ in range(20):
        scene.hold("a", brief=True)
        scene.wait(5)
        scene.release("a")
        scene.wait(5)
    assert len(scene.history["pods"]) == pods
    keep_holding(scene, 20)
    writes = scene.writes
    keep_holding(scene, 600)
    assert (len(scene.history["pods"]), scene.writes) == (pods + 1, writes)


def test_a_drain_waits_until_the_deadline_which_counts_from_the_cordon():
    scene = Scene("a", rollout={"busyDeadline": "10m"})
    keep_holding(scene, 3600)
    scene.set_node("node-1", cordoned=True)
    keep_holding(scene, 300)
    scene.restart_operator()
    keep_holding(scene, 290)
    assert is_guarded(scene)
    keep_holding(scene, 10)
    assert not is_guarded(scene)
    scene.set_node("node-1")
    keep_holding(scene, 10)
    assert is_guarded(scene)


def test_a_short_call_early_in_a_stalled_rollout_does_not_use_up_a_later_hold():
    scene = Scene("a", "first", rollout={"maxUnavailable": 1})
    scene.hold("a")
    scene.stuck.add("first")
    scene.edit_profile(mounts=[UPLOADS, SHARE, NOTES])
    scene.wait(1)
    scene.release("a")
    scene.wait(7200)
    scene.hold("a")
    scene.stuck.clear()
    keep_holding(scene, 600)
    assert (scene.causes("first"), scene.causes("a")) == (["ProfileChanged"], [])


def test_a_caller_whose_clock_is_slow_gets_a_whole_idle_period():
    scene = Scene("a", lifecycle={"idleTimeout": "5m"})
    scene.wait(290)
    scene.annotate("a", "last-active", scene.now - 900)
    scene.wait(299)
    assert scene.reason("a") == "Running"
