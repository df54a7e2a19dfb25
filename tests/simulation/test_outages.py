"""A node that is cut off, a leader that steps down, and what status remembers afterwards."""

import asyncio

import pytest

from tests.simulation.replica import Scene
from tests.support.world import template


def cut_off(scene, *names):
    scene.set_node("node-1", ready=False)
    scene.stuck.update(names)
    for name in names:
        scene.report(name, "Running", {"running": {}}, ready=False)


def test_the_time_that_a_node_was_away_does_not_count_against_its_pods():
    scene = Scene("a", rollout={"paused": True})
    uid = scene.uid("a")
    scene.edit_profile(template=template(image="new"))
    cut_off(scene, "a")
    scene.wait(330)
    scene.set_node("node-1")
    scene.wait(299)
    assert (scene.uid("a"), scene.causes()) == (uid, [])
    scene.wait(2)
    assert scene.causes() == ["ProfileChanged"]


def test_held_runtimes_of_a_paused_rollout_all_outlast_their_nodes_absence():
    scene = Scene(*"abcd", rollout={"paused": True, "maxUnavailable": 1})
    scene.edit_profile(template=template(image="new"))
    cut_off(scene, *"abcd")
    for second in range(0, 400, 10):
        if second == 330:
            scene.set_node("node-1")
        for name in "abcd":
            scene.hold(name)
            if second == 340:  # the kubelet reports its pods after its node
                scene.report(name, "Running", {"running": {}})
        scene.wait(10)
    assert (scene.causes(), set(map(scene.reason, "abcd"))) == ([], {"Running"})


@pytest.mark.parametrize("ending", ["it returns", "it is deleted", "it is tainted"])
def test_on_shared_storage_no_pod_follows_one_that_was_lost_with_its_node(ending):
    scene = Scene("a", storage="Shared")
    cut_off(scene, "a")
    scene.wait(60)
    scene.delete_pod("a", grace=0)
    scene.wait(600)
    for suspend in (True, False):
        scene.edit("a", suspend=suspend)
        scene.wait(600)
    assert (scene.reason("a"), scene.uid("a")) == ("WaitingForPreviousPod", None)

    if ending == "it returns":
        scene.set_node("node-1")
        scene.wait(10)
        assert scene.uid("a") is None
    elif ending == "it is deleted":
        scene.remove("nodes", "node-1")
    else:
        taint = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}
        scene.update("nodes", "node-1", {"spec": {"taints": [taint]}})
    scene.wait(10)
    assert scene.uid("a")


def test_on_shared_storage_a_node_that_still_seems_ready_gets_no_second_writer():
    scene = Scene("a", storage="Shared")
    scene.stuck.add("a")
    scene.delete_pod("a", grace=0)
    scene.wait(55)
    scene.set_node("node-1", ready=False)
    scene.wait(600)
    assert (scene.reason("a"), scene.uid("a")) == ("WaitingForPreviousPod", None)


@pytest.mark.parametrize("was_stopping", [False, True])
def test_on_shared_storage_a_new_leader_knows_where_a_force_deleted_pod_ran(was_stopping):
    scene = Scene("a", storage="Shared")
    scene.stuck.add("a")
    scene.edit("a", suspend=was_stopping)
    scene.wait(1)
    scene.delete_pod("a", grace=0)
    scene.wait(0 if was_stopping else 10)
    scene.restart_operator()
    scene.edit("a", suspend=False)
    scene.wait(40)
    scene.set_node("node-1", ready=False)
    scene.wait(600)
    assert (scene.reason("a"), scene.uid("a")) == ("WaitingForPreviousPod", None)


def test_on_shared_storage_a_pod_that_ends_in_good_order_holds_nobody_up():
    scene = Scene("a", storage="Shared")
    for edit in ({"image": "other"}, {"suspend": True}, {"suspend": False}):
        scene.edit("a", **edit)
        scene.wait(0)
        assert scene.reason("a") == ("Suspended" if edit.get("suspend") else "Running")
        assert "lostPodNode" not in scene.status("a")


def test_on_shared_storage_a_pod_that_never_had_a_node_holds_nobody_up():
    scene = Scene(storage="Shared")
    scene.stuck.add("a")
    scene.add_runtime("a")
    scene.wait(5)
    scene.edit("a", env=[{"name": "A", "value": "new"}])
    uid, operator = scene.uid("a"), scene.operator
    operator.receive_next("runtimes")
    while operator.run() or operator.requests:  # each reply comes before its watch event
        if operator.requests:
            operator.land()
    assert scene.uid("a") not in (None, uid)


def test_status_keeps_the_last_four_replacements_with_their_last_words():
    scene = Scene("a")
    for number in range(5):
        scene.edit("a", image=f"image-{number}") if number != 2 else scene.crash("a")
        scene.wait(600)
    status = scene.status("a")
    assert [(past["cause"], past.get("lastWords")) for past in status["history"]] == [
        ("SpecChanged", None),
        ("PodEnded", "last words"),
        ("SpecChanged", None),
    ]
    times = [status["replacement"]["startedAt"], *(past["at"] for past in status["history"])]
    assert times == sorted(set(times), reverse=True)


def test_a_pod_that_was_force_deleted_long_ago_holds_nobody_up():
    scene = Scene("a", storage="Shared")
    scene.stuck.add("a")
    scene.edit("a", suspend=True)
    scene.delete_pod("a", grace=0)
    scene.wait(3600)
    scene.set_node("node-1", ready=False)
    scene.edit("a", suspend=False)
    scene.wait(0)
    assert scene.uid("a")


def test_a_leader_may_step_down_at_any_moment_of_a_replacement(caplog):
    for turns in range(50):
        scene = Scene("a")
        uid, operator = scene.uid("a"), scene.operator
        scene.edit("a", env=[{"name": "A", "value": "new"}])
        operator.receive_next("runtimes")
        for turn in range(turns + 1):
            operator.loop.turn()
            if turn == turns:  # the workers learn of it a few turns later, and replies still come
                operator.step_down()
            if operator.requests:
                operator.land()
        was_stopping = "deletionGracePeriodSeconds" in scene.objects["pods"]["a"]["metadata"]

        scene.restart_operator()
        scene.wait(10)
        assert not asyncio.all_tasks(operator.loop)
        assert "cannot reconcile" not in caplog.text
        assert scene.uid("a") not in (None, uid)
        if was_stopping:
            return
    pytest.fail("no leader came as far as stopping the old pod")
