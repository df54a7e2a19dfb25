"""The table of causes, the budget and holds, on an injected clock."""

import pytest

from tests.simulation.model import BAD_IMAGE, REJECTED_IMAGE
from tests.simulation.replica import Scene
from tests.support.objects import DATA, NOTES, SHARE, UPLOADS
from tests.support.world import IMAGE, template
from userruntime.api.profile import Rollout
from userruntime.reconcile.pacing import budget

ONE_AT_A_TIME = {"maxUnavailable": 1, "minReadySeconds": 10}
HOUR = 3600.0


def state(scene):
    return scene.rollout().conditions[1].reason


@pytest.mark.parametrize(
    ("value", "runtimes", "slots"), [("10%", 100, 10), ("10%", 29, 2), ("10%", 3, 1), (4, 2, 4)]
)
def test_percentages_round_down_to_at_least_one(value, runtimes, slots):
    assert budget(Rollout.model_validate({"maxUnavailable": value}), runtimes) == slots


def test_a_slot_is_kept_until_the_successor_has_been_ready_long_enough():
    scene = Scene(*"abc", rollout=ONE_AT_A_TIME)
    scene.edit_profile(template=template(image="new"))
    for replaced in (1, 2, 3):
        scene.wait(10)
        assert scene.causes() == ["ProfileChanged"] * replaced
        assert (state(scene), scene.rollout().waiting) == ("Progressing", 3 - replaced)
        scene.restart_operator()
        scene.wait(0.5 if replaced == 1 else 1)
    scene.wait(2)
    assert (state(scene), scene.rollout().updated) == ("Complete", 3)


def test_stopped_runtimes_do_not_widen_a_percentage():
    scene = Scene(*map(str, range(20)), rollout={"maxUnavailable": "20%"})
    for name in range(15):
        scene.edit(str(name), suspend=True)
    scene.wait(0)
    scene.edit_profile(template=template(image="new"))
    scene.wait(5)
    assert len(scene.causes()) == 1


def test_a_bad_edit_with_no_way_back_stops_at_the_budget_and_a_revert_heals():
    scene = Scene(*"abc", rollout=ONE_AT_A_TIME)
    scene.missing_images.add(IMAGE)
    scene.edit_profile(template=template(securityContext={"runAsUser": 5}))
    scene.wait(24 * HOUR)
    assert sorted(map(scene.reason, "abc")) == ["ImagePullFailed", "Running", "Running"]
    assert (state(scene), scene.rollout().failed) == ("Halted", 1)
    scene.missing_images.clear()
    scene.edit_profile(template=template())
    scene.wait(12)
    assert (state(scene), scene.rollout().updated, len(scene.causes())) == ("Complete", 3, 2)


def test_a_pod_that_would_be_rejected_replaces_nothing():
    scene = Scene(*"ab")
    scene.edit_profile(template=template(image=REJECTED_IMAGE))
    scene.wait(HOUR)
    assert (scene.reason("a"), scene.reason("a", "UpToDate")) == ("Running", "PodRejected")
    assert (state(scene), scene.rollout().failed, scene.causes()) == ("Halted", 2, [])

    statuses = len(scene.history["runtimes"])
    scene.now += 60
    scene.operator.run()
    assert len(scene.operator.requests) == 2  # both retries are in flight at once
    assert state(scene) == "Halted"
    scene.wait(HOUR)
    assert len(scene.history["runtimes"]) == statuses


def test_a_pause_holds_the_rollout():
    scene = Scene("a", rollout={"paused": True})
    scene.edit_profile(template=template(image="new"))
    scene.wait(24 * HOUR)
    assert (state(scene), scene.causes()) == ("Paused", [])
    scene.edit_profile(rollout={"paused": False})
    scene.wait(0)
    assert scene.causes() == ["ProfileChanged"]


def test_a_cordoned_node_holds_the_rollout():
    scene = Scene("a")
    scene.set_node("node-1", cordoned=True)
    scene.edit_profile(template=template(image="new"))
    scene.wait(24 * HOUR)
    assert (state(scene), scene.causes()) == ("NodeBlocked", [])
    scene.set_node("node-1")
    scene.wait(0)
    assert scene.causes() == ["ProfileChanged"]


CHANGES = {
    "ProfileChanged": lambda scene: scene.edit_profile(mounts=[UPLOADS, SHARE, NOTES]),
    "RestartRequested": lambda scene: scene.annotate("a", "restart-at", "1"),
    "LifetimeReached": lambda scene: scene.edit_profile(lifecycle={"maxLifetime": "2h"}),
}


@pytest.mark.parametrize("cause", CHANGES)
@pytest.mark.parametrize(
    ("deadline", "hold", "wait"), [("1h", 600, 600), ("1h", 9999, HOUR), ("Never", 9999, 9999)]
)
def test_a_hold_puts_a_replacement_off_until_it_or_the_deadline_ends(cause, deadline, hold, wait):
    scene = Scene("a", rollout={"busyDeadline": deadline})
    scene.wait(3 * HOUR)
    scene.annotate("a", "busy-until", scene.now + hold)
    CHANGES[cause](scene)
    scene.wait(wait - 1)
    assert (scene.reason("a"), scene.reason("a", "UpToDate")) == ("Running", cause)
    assert (state(scene), scene.causes()) == ("Held", [])
    scene.wait(HOUR)
    assert scene.causes() == [cause]


@pytest.mark.parametrize(
    ("blocked_by", "mend"),
    [
        ({"rollout": {"paused": True}}, {"rollout": {"paused": False}}),
        ({"mounts": [{**SHARE, "hostPath": DATA}]}, {"mounts": [UPLOADS, SHARE]}),
    ],
)
def test_time_spent_paused_or_invalid_does_not_use_up_a_hold(blocked_by, mend):
    scene = Scene("a")
    scene.annotate("a", "busy-until", scene.now + 24 * HOUR)
    scene.edit_profile(template=template(image="new"), **blocked_by)
    scene.wait(5 * HOUR)
    scene.edit_profile(**mend)
    scene.wait(HOUR - 1)
    assert scene.causes() == []
    scene.wait(1)
    assert scene.causes() == ["ProfileChanged"]


def held_and_paused(*names, **profile):
    scene = Scene(*names, rollout={**ONE_AT_A_TIME, "paused": True}, **profile)
    for name in names:
        scene.annotate(name, "busy-until", scene.now + 24 * HOUR)
    scene.wait(0)
    return scene


def test_a_runtimes_own_edit_waits_for_nothing():
    scene = held_and_paused(*"abc")
    for name in "abc":
        scene.edit(name, image="mine")
    scene.wait(0)
    assert scene.causes() == ["SpecChanged"] * 3


@pytest.mark.parametrize(
    "mounts",
    [
        [UPLOADS],
        [SHARE],
        [{**UPLOADS, "readOnly": True}, SHARE],
        [{**UPLOADS, "hostPath": f"{DATA}/new/{{user}}"}, SHARE],
    ],
)
def test_taking_access_away_ignores_holds_and_pauses_but_is_paced(mounts):
    scene = held_and_paused(*"ab")
    scene.edit_profile(mounts=mounts)
    scene.wait(5)
    assert scene.causes() == ["AccessRevoked"]
    scene.wait(10)
    assert scene.causes() == ["AccessRevoked"] * 2


@pytest.mark.parametrize(
    "mounts",
    [[UPLOADS, {**SHARE, "hostPath": f"{DATA}/share-v2"}], [{**UPLOADS, "name": "files"}, SHARE]],
)
def test_moving_a_read_only_mount_or_renaming_one_takes_nothing_away(mounts):
    scene = held_and_paused("a")
    scene.edit_profile(mounts=mounts)
    scene.wait(600)
    assert (scene.reason("a", "UpToDate"), scene.causes()) == ("ProfileChanged", [])


def test_moving_a_read_only_mount_off_what_becomes_private_takes_access_away():
    scene = held_and_paused("a")
    private = {"name": "private", "hostPath": f"{DATA}/share/users/{{user}}"}
    scene.edit_profile(mounts=[UPLOADS, {**SHARE, "hostPath": f"{DATA}/share/public"}, private])
    scene.wait(0)
    assert scene.causes() == ["AccessRevoked"]


WORKSPACES = {"root": f"{DATA}/chats", "allow": [{"path": "p-{user}"}]}


@pytest.mark.parametrize(
    "edit",
    [
        {"mounts": [SHARE], "template": template(image=BAD_IMAGE)},
        {"mounts": [SHARE], "template": template(image=REJECTED_IMAGE)},
        {"namespaces": ["elsewhere"]},
        {"workspaces": None},
        {"reservedNames": ["a", "b"]},
    ],
)
def test_after_five_minutes_revoked_access_is_gone_whatever_else_fails(edit):
    scene = held_and_paused(*"ab", workspaces=WORKSPACES)
    for name in "ab":
        scene.edit(name, workspaces=[f"p-{name}"])
    scene.wait(0)
    old = set(scene.processes)
    scene.missing_images.add(IMAGE)  # so that going back fails too
    scene.edit_profile(**edit)
    scene.wait(200)
    scene.restart_operator()
    scene.wait(99)
    assert old & set(scene.processes)
    scene.wait(1)
    assert not old & set(scene.processes)


def test_pointing_a_runtime_at_no_profile_does_not_escape_a_revocation():
    scene = Scene("a")
    scene.edit("a", profileName="nowhere")
    scene.wait(HOUR)
    assert scene.processes
    scene.edit_profile(mounts=[SHARE])
    scene.wait(300)
    assert not scene.processes


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (lambda scene: scene.remove("profiles", "default"), "ProfileNotFound"),
        (lambda scene: scene.edit_profile(mounts=[{**SHARE, "hostPath": DATA}]), "InvalidProfile"),
        (lambda scene: scene.edit("a", workspaces=["p-8"]), "InvalidMounts"),
    ],
)
def test_with_no_plan_a_running_pod_is_left_alone(harm, reason):
    scene = Scene("a", workspaces=WORKSPACES)
    uid = scene.uid("a")
    harm(scene)
    scene.wait(24 * HOUR)
    assert (scene.uid("a"), scene.reason("a", "UpToDate")) == (uid, reason)
    assert scene.status("a")["phase"] == "Running"


def test_a_pod_that_is_unready_for_five_minutes_loses_its_protection():
    scene = held_and_paused("a")
    scene.report("a", "Running", {"running": {}}, ready=False)
    scene.edit_profile(template=template(image="new"))
    scene.wait(299)
    assert (scene.reason("a"), scene.causes()) == ("NotReady", [])
    scene.wait(1)
    assert scene.causes() == ["ProfileChanged"]


def test_unready_on_a_silent_node_does_not_count():
    scene = Scene("a")
    scene.set_node("node-1", ready=False)
    scene.report("a", "Running", {"running": {}}, ready=False)
    scene.edit_profile(template=template(image="new"))
    scene.wait(24 * HOUR)
    assert (scene.reason("a"), scene.causes()) == ("NodeUnavailable", [])


def test_a_bug_in_one_profiles_reconcile_does_not_end_the_operator(monkeypatch, caplog):
    scene = Scene("a")
    with monkeypatch.context() as patch:
        patch.setattr("userruntime.controller.profile.profile_status", lambda *_, **__: 1 / 0)
        scene.add_runtime("b")
        scene.wait(5)
    assert scene.reason("b") == "Running"
    assert {record.exc_info[0] for record in caplog.records} == {ZeroDivisionError}
    caplog.clear()
    scene.wait(60)
    assert scene.objects["profiles"]["default"]["status"]["updated"] == 2
