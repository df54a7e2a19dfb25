"""The mount planner's rules, one by one."""

import pytest
from pydantic import ValidationError

from tests.support.objects import (
    DATA,
    SHARE,
    UPLOADS,
    desired,
    profile_body,
    validated,
    validated_profile,
)
from userruntime.api.names import home_name
from userruntime.api.reasons import Refusal
from userruntime.mounts.profiles import ValidProfile

CHATS = {
    "node": "node-1",
    "reservedNames": ["feishu-chat"],
    "mounts": [{"name": "workspace", "hostPath": f"{DATA}/workspace/{{user}}"}],
    "workspaces": {
        "root": f"{DATA}/workspace",
        "allow": [
            {"path": "feishu-chat/*/private-{user}"},
            {"path": "feishu-chat/*/oc_*", "sharedWritable": True},
        ],
    },
}


def mount(path, name="extra", **fields):
    return {"name": name, "hostPath": f"{DATA}/{path}", **fields}


def host_paths(profile=None, **spec):
    return {host_mount.host_path for host_mount in desired(profile, **spec).host_mounts}


def test_the_default_plan():
    assert desired().host_mounts == (
        ("share", f"{DATA}/share", f"{DATA}/share", True),
        ("uploads", f"{DATA}/uploads/7", f"{DATA}/uploads/7", False),
    )


@pytest.mark.parametrize("path", ["/", "//", "", "share", f"{DATA}/../etc", f"{DATA}/./share"])
def test_a_malformed_share_cannot_be_written_down(path):
    with pytest.raises(ValidationError, match="hostPath"):
        validated_profile(mounts=[UPLOADS, {**SHARE, "hostPath": path}])


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (DATA, "is or contains a data root"),
        ("/opt", "is or contains a data root"),
        (f"{DATA}-old/share", "not beneath an installed root"),
        ("/etc", "not beneath an installed root"),
        (f"{DATA}/uploads", "would show everybody's"),
        (f"{DATA}/uploads/", "would show everybody's"),
        (f"{DATA}/uploads/7", "add '7' to reservedNames"),
        (f"{DATA}/uploads/7/public", "add '7' to reservedNames"),
        (f"{DATA}/uploads/{{user}}/public", "a link could replace it"),
    ],
)
def test_a_share_that_would_expose_somebody_is_refused(path, words):
    refusal = validated_profile(mounts=[UPLOADS, {**SHARE, "hostPath": path}])
    assert refusal.reason == "InvalidProfile"
    assert words in refusal.message


def test_a_read_only_root_may_be_mounted_whole_but_not_writable():
    dist = {"name": "dist", "hostPath": "/opt/mao/dist", "readOnly": True}
    assert host_paths({"mounts": [dist]}) == {"/opt/mao/dist"}
    writable = {"name": "dist", "hostPath": "/opt/mao/dist/{user}"}
    assert "set readOnly" in validated_profile(mounts=[writable]).message


def test_two_mounts_cannot_have_one_container_path():
    twice = [mount("a/{user}", "a", mountPath="/tmp"), mount("b/{user}", "b", mountPath="/tmp/")]
    assert "same container path /tmp" in validated_profile(mounts=twice).message
    for_one_user = [mount("a/{user}", "a", mountPath="/m/{user}"), {**SHARE, "mountPath": "/m/7"}]
    with pytest.raises(Refusal, match="container path /m/7"):
        desired({"mounts": for_one_user})


def test_a_users_directory_beside_an_agents_is_refused():
    mounts = [mount("d/{user}", "a"), mount("d/{agent}", "b", readOnly=True)]
    assert "{user} can match the same name" in validated_profile(mounts=mounts).message


def test_a_user_cannot_be_named_after_a_directory_beside_theirs():
    mounts = [mount("runtime/{user}", "a"), mount("runtime/channels/{user}", "b")]
    assert "add 'channels' to reservedNames" in validated_profile(mounts=mounts).message
    reserved = {"mounts": mounts, "reservedNames": ["channels"]}
    assert host_paths(reserved) == {f"{DATA}/runtime/7", f"{DATA}/runtime/channels/7"}
    with pytest.raises(Refusal, match="'channels' is a reserved name"):
        desired(reserved, user="channels")


def test_an_agents_mount_needs_an_agent():
    profile = {"mounts": [mount("views/{user}/{agent}")]}
    assert host_paths(profile, agent="coder") == {f"{DATA}/views/7/coder"}
    with pytest.raises(Refusal, match=r"set spec\.agent"):
        desired(profile)


def test_every_user_gets_exactly_their_directory_and_their_own_home():
    users = ["Ann", "ann", "ann@example.org", "ann.example.org", "svc-a", "svc_a", "a" * 128]
    for user in users:
        assert f"{DATA}/uploads/{user}" in host_paths(user=user)
    assert len({home_name(user) for user in users}) == len(users)
    assert max(len(home_name(user)) for user in users) <= 63


@pytest.mark.parametrize("path", ["feishu-chat/b/private-7", "feishu-chat//b/oc_team/"])
def test_an_allowed_workspace_is_mounted(path):
    assert f"{DATA}/workspace/{path.replace('//', '/').rstrip('/')}" in host_paths(
        CHATS, workspaces=[path]
    )


@pytest.mark.parametrize(
    "path",
    [
        "feishu-chat/b/private-8",
        "feishu-chat/b/private-77",
        "feishu-chat/b/private-{user}",
        "feishu-chat/b/private-7/inner",
        "feishu-chat/b",
        "8",
    ],
)
def test_any_other_workspace_refuses_the_whole_plan(path):
    with pytest.raises(Refusal, match="is not allowed for user 7"):
        desired(CHATS, workspaces=["feishu-chat/b/private-7", path])


@pytest.mark.parametrize("path", ["../8", "feishu-chat/../private-7", "/etc", "", "a/b\n/oc_"])
def test_a_workspace_that_leaves_the_root_cannot_be_written_down(path):
    with pytest.raises(ValidationError, match="workspaces"):
        desired(CHATS, workspaces=[path])


def test_a_name_too_long_for_the_filesystem_is_refused():
    with pytest.raises(Refusal, match="longer than 255 bytes"):
        desired(CHATS, workspaces=["feishu-chat/b/oc_" + "é" * 127])


def accepted(**spec):
    return {"accepted": validated_profile(**spec).layout.as_json()}


OWN = {"mounts": [mount("d/{user}")]}
RIVAL = {"mounts": [mount("d", readOnly=True)]}
LATER = "2031-01-01T00:00:00Z"


def test_of_two_profiles_in_conflict_the_older_is_valid():
    judged = validated(profile_body("young", LATER, **OWN), profile_body("old", **RIVAL))
    assert isinstance(judged["old"], ValidProfile)
    assert "young is invalid: it conflicts with RuntimeProfile old" in judged["young"].message


def test_an_accepted_profile_stays_valid_when_an_older_one_is_edited_into_conflict():
    young = profile_body("young", LATER, accepted(**OWN), **OWN)
    judged = validated(young, profile_body("old", **RIVAL))
    assert isinstance(judged["young"], ValidProfile)
    assert isinstance(judged["old"], Refusal)


def test_a_broken_profile_still_protects_the_pods_that_run_on_it():
    broken = profile_body("broken", LATER, accepted(**OWN), mounts=[{**SHARE, "hostPath": "/etc"}])
    assert isinstance(validated(broken, profile_body("rival", **RIVAL))["rival"], Refusal)


def test_a_profile_that_moves_away_makes_room():
    moved = profile_body("moved", LATER, accepted(**OWN), mounts=[mount("e/{user}")])
    judged = validated(moved, profile_body("rival", **RIVAL))
    assert all(isinstance(one, ValidProfile) for one in judged.values())


def test_profiles_that_share_a_path_can_change_it_together():
    def edited(name):
        return profile_body(name, status=accepted(**OWN), mounts=[mount("d/{user}/files")])

    behind = profile_body("q", status=accepted(**OWN), **OWN)
    assert isinstance(validated(edited("p"), behind)["p"], Refusal)
    assert all(
        isinstance(one, ValidProfile) for one in validated(edited("p"), edited("q")).values()
    )


def test_every_profile_with_the_placeholder_must_reserve_the_name():
    plain = profile_body("plain", LATER, mounts=CHATS["mounts"])
    assert "'feishu-chat'" in validated(profile_body(**CHATS), plain)["plain"].message
