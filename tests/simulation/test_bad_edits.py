"""A template that fails takes nobody down."""

import pytest

from tests.simulation.model import BAD_IMAGE, CRASHING_IMAGE, REJECTED_IMAGE
from tests.simulation.replica import Scene
from tests.support.objects import DATA, NOTES, SHARE, UPLOADS
from tests.support.world import IMAGE, template

HOUR = 3600.0


def rollout(scene):
    return scene.rollout().conditions[1]


def with_sleepers(running, sleeping, **profile):
    scene = Scene(*running, *sleeping, rollout={"maxUnavailable": 1}, **profile)
    for name in sleeping:
        scene.edit(name, suspend=True)
    scene.wait(1)
    return scene


def wake(scene, names):
    for name in names:
        scene.edit(name, suspend=False)
    scene.wait(0)


def pods_made(scene):
    pods = (body for _, body in scene.history["pods"] if "fingerprint" in str(body["metadata"]))
    return {pod["metadata"]["uid"]: pod["spec"]["containers"][0]["image"] for pod in pods}


def test_a_mistyped_tag_touches_no_running_pod_and_those_who_wake_never_get_it():
    scene = with_sleepers("abc", "xyz")
    scene.edit_profile(template=template(image=BAD_IMAGE))
    scene.wait(HOUR)
    scene.restart_operator()
    wake(scene, "xyz")
    assert {(scene.reason(name), scene.reason(name, "UpToDate")) for name in "abcxyz"} == {
        ("Running", "TemplateFailed")
    }
    assert (scene.causes(), set(pods_made(scene).values())) == ([], {IMAGE})
    assert (rollout(scene).reason, len(scene.pulls())) == ("Halted", 1)
    assert "ErrImagePull" in rollout(scene).message

    scene.wait(5)
    writes = scene.writes
    scene.wait(HOUR)
    assert scene.writes == writes

    scene.edit_profile(template=template())
    scene.wait(5)
    assert (rollout(scene).reason, scene.causes(), scene.pulls()) == ("Complete", [], [])


@pytest.mark.parametrize("image", [BAD_IMAGE, CRASHING_IMAGE, REJECTED_IMAGE])
def test_with_nobody_running_the_first_to_wake_goes_back_and_spares_the_rest(image):
    scene = with_sleepers("", "xyz")
    scene.edit_profile(template=template(image=image))
    wake(scene, "x")
    assert (scene.reason("x"), scene.image("x"), rollout(scene).reason) == (
        "Running",
        IMAGE,
        "Halted",
    )
    conditions = (
        c for _, r in scene.history["runtimes"] for c in r.get("status", {}).get("conditions", ())
    )
    assert "Stalled" not in {condition["type"] for condition in conditions}

    scene.restart_operator()
    tried = list(pods_made(scene).values()).count(image)
    wake(scene, "yz")
    assert (scene.reason("y"), scene.reason("z")) == ("Running", "Running")
    assert list(pods_made(scene).values()).count(image) == tried


@pytest.mark.parametrize("min_ready", [0, 10])
def test_an_image_that_crashes_reaches_one_runtime_which_goes_back_at_once(min_ready):
    scene = with_sleepers("abc", "")
    scene.edit_profile(
        template=template(image=CRASHING_IMAGE), rollout={"minReadySeconds": min_ready}
    )
    scene.wait(0)
    assert set(map(scene.reason, "abc")) == {"Running"}
    (first,) = filter(scene.causes, "abc")
    scene.edit(first, suspend=True)  # the halt outlasts the pod that showed it
    scene.wait(HOUR)
    assert scene.causes() == ["ProfileChanged", "PodEnded"]
    scene.edit(first, suspend=False)
    assert (rollout(scene).reason, "code 1" in rollout(scene).message) == ("Halted", True)
    assert "last words" not in rollout(scene).message

    scene.edit_profile(template=template(image="fixed"))
    scene.wait(60)
    assert (rollout(scene).reason, scene.image("b"), scene.pulls()) == ("Complete", "fixed", [])


def test_a_pod_that_was_ready_for_a_moment_proves_nothing():
    scene = with_sleepers("a", "")
    scene.edit_profile(template=template(image="new"), rollout={"minReadySeconds": 0})
    scene.wait(5)
    scene.crash("a")
    scene.wait(0)
    assert (scene.reason("a"), scene.image("a")) == ("Running", IMAGE)


def test_once_a_template_has_worked_a_crash_is_only_a_crash():
    scene = with_sleepers("a", "")
    scene.edit_profile(template=template(image="new"))
    scene.wait(11)
    scene.restart_operator()
    scene.crash("a")
    scene.wait(20)
    assert (scene.image("a"), rollout(scene).reason) == ("new", "Complete")


def test_a_pod_that_never_gets_ready_goes_back_at_the_deadline():
    scene = with_sleepers("", "x")
    scene.edit_profile(template=template(image="new"), rollout={"readyDeadline": "1m"})
    scene.stuck.add("x")
    wake(scene, "x")
    scene.advance_pod("x")
    scene.report("x", "Running", {"running": {}}, ready=False)
    scene.stuck.clear()
    scene.wait(59)
    assert (scene.reason("x"), scene.image("x")) == ("Starting", "new")
    scene.wait(1)
    assert (scene.reason("x"), scene.image("x"), scene.causes()) == (
        "Running",
        IMAGE,
        ["RolledBack"],
    )


@pytest.mark.parametrize("image", [BAD_IMAGE, CRASHING_IMAGE])
def test_a_runtime_that_is_broken_by_itself_halts_nothing(image):
    scene = with_sleepers("bc", "")
    scene.add_runtime("a", image=image)
    scene.wait(60)
    scene.edit_profile(template=template(env=[{"name": "A", "value": "1"}]))
    scene.wait(60)
    assert (rollout(scene).reason, scene.rollout().updated) == ("Complete", 2)


def test_a_runtime_with_an_image_of_its_own_does_not_vouch_for_the_templates():
    scene = with_sleepers("", "x")
    scene.add_runtime("own", image="own")
    scene.wait(1)
    scene.edit_profile(template=template(image=BAD_IMAGE))
    scene.wait(HOUR)
    wake(scene, "x")
    assert (scene.reason("x"), scene.reason("own", "UpToDate")) == ("Running", "Current")


def test_going_back_has_the_present_mounts_and_no_secret_that_the_edit_took_away():
    scene = with_sleepers("", "x", template=template(envFrom=[{"secretRef": {"name": "token"}}]))
    scene.edit_profile(template=template(image=BAD_IMAGE), mounts=[UPLOADS, NOTES])
    wake(scene, "x")
    spec = scene.objects["pods"]["x"]["spec"]
    paths = {volume["hostPath"]["path"] for volume in spec["volumes"]}
    assert (scene.reason("x"), "envFrom" in spec["containers"][0]) == ("Running", False)
    assert (f"{DATA}/notes/x" in paths, SHARE["hostPath"] in paths) == (True, False)


def test_the_old_pod_stays_during_a_pull_and_the_rollout_goes_on_when_the_registry_is_back():
    scene = with_sleepers("ab", "")
    scene.missing_images.add("new")
    scene.edit_profile(template=template(image="new"))
    scene.wait(HOUR)
    (pull,) = scene.pulls()
    assert (rollout(scene).reason, scene.causes()) == ("Halted", [])
    scene.missing_images.clear()
    scene.report(pull, "Succeeded", {"terminated": {"exitCode": 0}})
    scene.wait(30)
    assert (rollout(scene).reason, scene.causes()) == ("Complete", ["ProfileChanged"] * 2)
    assert scene.pulls() == []


def test_a_runtimes_own_mistyped_image_leaves_its_pod_and_everybody_else_alone():
    scene = with_sleepers("ab", "")
    uid = scene.uid("a")
    scene.edit("a", image=BAD_IMAGE)
    scene.wait(HOUR)
    assert (scene.reason("a"), scene.uid("a")) == ("ImagePullFailed", uid)
    assert (scene.reason("b", "UpToDate"), rollout(scene).reason) == ("Current", "Complete")
    scene.edit("a", image=None)
    scene.wait(1)
    assert (scene.reason("a"), scene.uid("a"), scene.pulls()) == ("Running", uid, [])


@pytest.mark.parametrize("image", [CRASHING_IMAGE, BAD_IMAGE])
def test_a_failed_template_gets_one_more_try_also_where_no_image_can_be_pulled_ahead(image):
    scene = with_sleepers("abc", "")
    scene.refuses_pulls = True
    scene.edit_profile(template=template(image=image))
    scene.wait(24 * HOUR)
    assert (len(scene.causes()), len([*filter(scene.causes, "abc")])) == (4, 1)
    assert (rollout(scene).reason, set(map(scene.reason, "abc"))) == ("Halted", {"Running"})


def test_a_good_edit_gets_over_one_crash():
    scene = with_sleepers("abc", "")
    scene.edit_profile(template=template(image="new"))
    scene.wait(5)
    scene.crash(*filter(scene.causes, "abc"))
    scene.wait(30)
    assert rollout(scene).reason == "Halted"
    scene.wait(120)
    assert (rollout(scene).reason, set(map(scene.image, "abc"))) == ("Complete", {"new"})


@pytest.mark.parametrize("after", [2, HOUR])
def test_a_crash_after_going_back_does_not_leave_the_user_on_the_bad_template(after):
    scene = with_sleepers("a", "")
    scene.edit_profile(template=template(image=CRASHING_IMAGE))
    scene.wait(after)
    scene.annotate("a", "restart-at", "1")
    scene.wait(1)
    scene.crash("a")
    scene.wait(120)
    assert (scene.reason("a"), scene.image("a"), rollout(scene).reason) == (
        "Running",
        IMAGE,
        "Halted",
    )


def test_a_runtime_that_overrides_a_variable_does_not_vouch_for_an_edit_to_it():
    scene = with_sleepers("", "x", template=template(env=[{"name": "MODE", "value": "good"}]))
    scene.add_runtime("own", env=[{"name": "MODE", "value": "mine"}])
    scene.wait(60)
    scene.edit_profile(template=template(env=[{"name": "MODE", "value": "typo"}]))
    scene.wait(HOUR)
    assert "typo" not in str(scene.objects["profiles"]["default"]["status"]["workingTemplate"])


def test_during_a_halt_a_hold_still_has_its_deadline():
    scene = with_sleepers("a", "", lifecycle={"maxLifetime": "1h"})
    scene.edit_profile(template=template(image=BAD_IMAGE))
    scene.annotate("a", "busy-until", scene.now + 24 * HOUR)
    scene.wait(2 * HOUR + 1)
    assert (scene.causes(), scene.image("a")) == (["LifetimeReached"], IMAGE)


def test_an_image_that_comes_late_and_crashes_still_reaches_only_one_runtime():
    scene = with_sleepers("abcde", "")
    scene.missing_images.add(CRASHING_IMAGE)
    scene.edit_profile(template=template(image=CRASHING_IMAGE))
    scene.wait(600)
    scene.missing_images.clear()
    scene.report(*scene.pulls(), "Succeeded", {"terminated": {"exitCode": 0}})
    scene.wait(HOUR)
    assert (len([*filter(scene.causes, "abcde")]), rollout(scene).reason) == (1, "Halted")


def test_a_pull_that_never_ends_halts_the_rollout_and_lets_a_restart_through():
    scene = with_sleepers("a", "")
    scene.edit_profile(template=template(image="new"))
    scene.operator.work()
    scene.stuck.update(scene.pulls())
    scene.annotate("a", "restart-at", "1")
    scene.wait(299)
    assert (rollout(scene).reason, scene.causes()) == ("Progressing", [])
    scene.wait(10)
    assert (rollout(scene).reason, scene.causes()) == ("Halted", ["RestartRequested"])
    assert scene.image("a") == IMAGE


def test_a_pod_that_wedges_just_after_it_was_ready_goes_back():
    scene = with_sleepers("a", "")
    scene.edit_profile(template=template(image="new"))
    scene.wait(3)
    scene.report("a", "Running", {"running": {}}, ready=False)
    scene.wait(320)
    assert (scene.reason("a"), scene.image("a")) == ("Running", IMAGE)


def test_a_crash_long_after_an_edit_that_nobody_can_prove_halts_nothing():
    scene = with_sleepers("a", "", template=template(env=[{"name": "A", "value": "1"}]))
    scene.edit("a", image="own")
    scene.edit_profile(template=template(image="new", env=[{"name": "A", "value": "2"}]))
    scene.wait(HOUR)
    scene.crash("a")
    scene.wait(30)
    assert (rollout(scene).reason, scene.reason("a", "UpToDate")) == ("Complete", "Current")
