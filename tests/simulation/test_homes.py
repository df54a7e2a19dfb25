"""Where a user starts, given what the disks hold. The model's scheduler prefers node-1."""

import pytest

from tests.simulation.replica import Scene
from tests.support.objects import SHARE
from userruntime.api.home import new_home
from userruntime.api.names import home_name


def scene_with(**disks):
    scene = Scene()
    for node, users in disks.items():
        scene.disks[node.replace("_", "-")] = set(users)
        scene.report_disk(node.replace("_", "-"))
    return scene


def start(scene, name="a"):
    scene.add_runtime(name)
    scene.wait(60)
    return scene.reason(name), scene.status(name).get("node")


def message(scene, name="a"):
    return scene.status(name)["conditions"][0]["message"]


def add_home(scene, node):
    scene.create("homes", new_home("a", node))


def test_a_user_with_no_home_starts_where_their_directories_are():
    scene = scene_with(node_2="a")
    assert start(scene) == ("Running", "node-2")
    assert (scene.objects["homes"][home_name("a")]["spec"]["node"], scene.causes()) == (
        "node-2",
        [],
    )


def test_directories_on_two_nodes_are_refused_until_a_home_says_which_count():
    scene = scene_with(node_1="a", node_2="a")
    assert start(scene) == ("DataConflict", None)
    assert "on node-1 and node-2" in message(scene)
    add_home(scene, "node-2")
    scene.wait(0)
    assert scene.status("a")["node"] == "node-2"


def test_an_outdated_home_starts_nobody_empty():
    scene = scene_with(node_2="a")
    add_home(scene, "node-1")
    assert start(scene) == ("DataMissing", None)
    scene.remove("homes", home_name("a"))
    scene.wait(0)
    assert scene.status("a")["node"] == "node-2"


@pytest.mark.parametrize("has_home", [False, True])
def test_only_known_users_start_while_a_node_has_not_reported(has_home):
    scene = scene_with(node_1="b")
    scene.remove("datanodes", "node-2")
    if has_home:
        add_home(scene, "node-1")
    assert start(scene) == ("WaitingForDataNodes", None)
    assert "node-2 has not reported" in message(scene)
    assert scene.rollout().conditions[-1].reason == "WaitingForDataNodes"
    assert start(scene, "b") == ("WaitingForDataNodes", None)  # this may be a stray copy
    scene.create("homes", new_home("b", "node-1"))
    scene.wait(0)
    assert scene.reason("b") == "Running"
    scene.report_disk("node-2")
    scene.wait(0)
    assert scene.reason("a") == "Running"
    assert [c.type for c in scene.rollout().conditions] == ["Ready", "UpToDate"]


def test_a_node_that_has_reported_and_is_down_holds_up_its_own_users_only():
    scene = scene_with(node_2="b")
    scene.set_node("node-2", ready=False)
    assert start(scene) == ("Running", "node-1")
    assert start(scene, "b") == ("NodeUnavailable", None)


@pytest.mark.parametrize("late_news", ["a holder", "a silent node"])
def test_what_is_learnt_after_the_pod_was_created_still_counts(late_news):
    scene = Scene()
    scene.stuck.add("a")
    start(scene)
    if late_news == "a silent node":
        scene.remove("datanodes", "node-2")
        scene.stuck.clear()
        scene.wait(60)
        assert (scene.reason("a"), scene.objects["homes"]) == ("WaitingForDataNodes", {})
    scene.disks["node-2"].add("a")
    scene.report_disk("node-2")
    scene.stuck.clear()
    scene.wait(60)
    assert (scene.status("a")["node"], scene.disks["node-1"]) == ("node-2", set())


def test_a_node_with_an_empty_share_gets_no_new_user_but_keeps_its_own():
    scene = scene_with(node_1="b")
    scene.report_disk("node-2", filledShares=[SHARE["hostPath"]])
    assert start(scene) == ("Running", "node-2")
    assert start(scene, "b") == ("Running", "node-1")
    scene.report_disk("node-1", filledShares=[SHARE["hostPath"]])
    assert start(scene, "c") == ("Running", "node-1")
    assert scene.causes() == []


def test_a_move_waits_for_a_hold_keeps_the_user_stopped_and_outlives_a_sync():
    scene = Scene("a")
    scene.annotate("a", "busy-until", scene.now + 60)
    scene.annotate_home("a", moving_to="node-2")
    scene.wait(59)
    assert scene.reason("a") == "Running"
    scene.wait(2)
    scene.annotate("a", "busy-until", scene.now + 60)
    scene.annotate("a", "last-active", scene.now)
    scene.wait(1)
    assert (scene.reason("a"), scene.processes) == ("Moving", {})

    scene.disks["node-2"].add("a")
    scene.update("homes", home_name("a"), {"spec": {"node": "node-2"}})
    scene.annotate_home("a", moving_to=None, moved_to="node-2", moved_from="node-1")
    scene.wait(0)
    uid = scene.uid("a")
    scene.update("homes", home_name("a"), {"spec": {"node": "node-1"}})  # as Git still has it
    scene.wait(60)
    assert (scene.uid("a"), scene.status("a")["node"]) == (uid, "node-2")


def test_a_pod_that_waits_for_a_node_goes_on_when_that_node_is_deleted():
    scene = Scene()
    scene.stuck.add("a")
    start(scene)
    scene.remove("datanodes", "node-2")
    scene.stuck.clear()
    scene.wait(60)
    assert scene.reason("a") == "WaitingForDataNodes"
    scene.remove("nodes", "node-2")
    scene.wait(0)
    assert scene.reason("a") == "Running"


def test_no_home_is_made_from_a_pod_on_a_dead_node():
    scene = Scene("a")
    scene.set_node("node-1", ready=False)
    scene.remove("homes", home_name("a"))
    scene.wait(60)
    assert (scene.reason("a"), scene.objects["homes"]) == ("NodeUnavailable", {})


def test_the_profile_names_the_nodes_that_take_no_new_user():
    scene = Scene()
    scene.set_node("node-2", cordoned=True)
    scene.wait(60)
    assert scene.rollout().closed_nodes == ["node-2"]
