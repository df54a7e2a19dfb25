"""One profile must not give a user what another profile, or an earlier one, gave somebody else."""

import pytest

from tests.support.objects import DATA, SETTINGS, profile_body, runtime
from tests.support.world import template
from userruntime.api.profile import RuntimeProfile
from userruntime.api.reasons import Refusal
from userruntime.mounts.profiles import validate_profiles
from userruntime.pod.desired import desired_pod
from userruntime.pod.limits import missing_limits


def check(*bodies, user_paths=()):
    return validate_profiles(map(RuntimeProfile.model_validate, bodies), SETTINGS, user_paths)


def with_secret(name, secret, **spec):
    return profile_body(name, template=template(envFrom=[{"secretRef": {"name": secret}}]), **spec)


@pytest.mark.parametrize(
    ("ours", "theirs", "conflicts"),
    [
        ("token-{user}", "token-admin-{user}", True),
        ("{user}-token", "{user}-old-token", True),
        ("token-{user}", "token-{agent}", True),
        ("token-{user}", "{user}-key", True),
        ("token-{user}", "token-{user}", False),
        ("token-{user}", "admin-token-{user}", False),
    ],
)
def test_secret_names_are_compared_across_profiles(ours, theirs, conflicts):
    result = check(with_secret("a", ours), with_secret("b", theirs))
    assert list(result.valid) == (["a"] if conflicts else ["a", "b"])


def test_another_profiles_fixed_secret_is_refused_only_for_the_user_who_would_get_it():
    profile = check(with_secret("a", "token-{user}"), with_secret("b", "token-admin")).valid["a"]
    assert desired_pod(profile, runtime("7"), SETTINGS)
    with pytest.raises(Refusal, match="token-admin"):
        desired_pod(profile, runtime("admin"), SETTINGS)


@pytest.mark.parametrize(
    ("path", "is_refused"),
    [
        ("d/{agent}", True),
        ("d", True),
        ("d/alice", True),
        ("d/{agent}/{user}", True),
        ("d/{user}", False),
        ("d/{user}/notes", False),
        ("e/{agent}", False),
    ],
)
def test_a_path_that_holds_users_keeps_its_meaning(path, is_refused):
    body = profile_body(mounts=[{"name": "d", "hostPath": f"{DATA}/{path}", "readOnly": True}])
    assert check(body).valid
    problems = check(body, user_paths=[f"{DATA}/d/{{user}}"]).invalid
    assert ("still holds users' directories" in problems.get("default", "")) == is_refused


@pytest.mark.parametrize(
    ("paths", "held", "is_refused"),
    [
        (["upload/{user}"], ["uploads/{user}"], True),
        (["v2/uploads/{user}/files"], ["uploads/{user}"], True),
        (["upload/{user}"], [], False),
        (["upload/{user}"], ["uploads/{user}", "upload/{user}"], False),
        (["uploads/{user}", "notes/{user}"], ["uploads/{user}"], False),
        (["uploads/{user}/files"], ["uploads/{user}"], False),
        ([], ["uploads/{user}"], False),
    ],
)
def test_no_edit_swaps_users_directories_for_empty_ones(paths, held, is_refused):
    def with_paths(*paths):
        mounts = [{"name": f"m{n}", "hostPath": f"{DATA}/{path}"} for n, path in enumerate(paths)]
        return profile_body(mounts=mounts)

    accepted = check(with_paths("uploads/{user}")).valid["default"].layout
    edited = with_paths(*paths) | {"status": {"accepted": accepted.as_json()}}
    problems = check(edited, user_paths=[f"{DATA}/{path}" for path in held]).invalid
    assert ["would start empty" in problem for problem in problems.values()] == [True] * is_refused


def test_a_sidecars_restart_rule_is_refused():
    sidecar = {"name": "log", "image": "x", "restartPolicy": "Always"}
    rule = {"restartPolicyRules": [{"action": "RestartAllContainers"}]}
    assert check(profile_body(template=template({"initContainers": [sidecar]}))).valid
    refused = check(profile_body(template=template({"initContainers": [sidecar | rule]})))
    assert "container log must not be restarted" in refused.invalid["default"]


def test_a_profile_without_limits_is_pointed_out():
    def warning(**limits):
        body = profile_body(template=template(resources={"limits": limits}))
        return missing_limits(RuntimeProfile.model_validate(body))

    assert "no limit on cpu, ephemeral-storage;" in warning(memory="1Gi")
    assert warning(memory="1Gi", cpu="1", **{"ephemeral-storage": "1Gi"}) is None
