"""What `move`, `offboard` and `share sync` decide before they touch a disk."""

import pytest

from tests.support.objects import DATA, SETTINGS, profile_body
from userruntime.api.data_node import read_report
from userruntime.api.home import read_home
from userruntime.api.profile import RuntimeProfile
from userruntime.cli.flags import Problem
from userruntime.cli.homes.move import lives_on_node
from userruntime.cli.homes.shares import plan_copies
from userruntime.cli.homes.survey import Survey

METADATA = {"uid": "uid", "resourceVersion": "1", "creationTimestamp": "2030-01-01T00:00:00Z"}


def survey(holders=(), home=None, mounted=(), **disk):
    def report(node):
        status = {
            "observedGeneration": 1,
            "disks": [{"root": DATA, "id": node, "users": ["7"], **disk}],
        }
        return read_report(
            {"metadata": {"name": node, "generation": 1, **METADATA}, "spec": {}, "status": status}
        )

    metadata = {"name": "home", "generation": 2, **METADATA}  # it has been edited
    homes = [read_home({"metadata": metadata, "spec": {"user": "7", "node": home}})] if home else []
    accepted = {"paths": [{"path": path, "writable": True} for path in mounted]}
    profile = RuntimeProfile.model_validate(profile_body(status={"accepted": accepted}))
    reports = {node: report(node) for node in holders}
    return Survey(settings=SETTINGS, profiles=[profile], homes=homes, reports=reports, nodes={})


def test_from_is_not_ignored_for_a_user_who_has_been_moved_before():
    both = survey(["n1", "n2"], home="n2")
    assert lives_on_node(both, "7", "n1", "n2") == "n2"  # that move's second run
    with pytest.raises(Problem, match="lives on n2"):
        lives_on_node(both, "7", "n1", "n3")


def test_a_move_from_a_home_that_has_none_of_the_files_is_refused():
    with pytest.raises(Problem, match="only directories of user 7 are on n2"):
        lives_on_node(survey(["n2"], home="n1"), "7", None, "n3")


@pytest.mark.parametrize("are_both_former", [False, True])
def test_a_former_mount_is_still_the_users_beside_a_name_that_it_reserved(are_both_former):
    former, chats = f"{DATA}/workspace/{{user}}", f"{DATA}/workspace/chat/*/private-{{user}}"
    held = [former, chats]
    found = survey(["n1"], mounted=[] if are_both_former else [chats], occupied=held)
    assert found.own_patterns(node_local_only=True) == {former: {"chat"}, chats: set()}


def test_offboard_finds_former_paths_on_shared_storage():
    former = f"{DATA}/shared/{{user}}"
    assert former in survey(["n1"], userPaths=[former]).own_patterns(node_local_only=False)


def test_sync_from_a_node_never_empties_a_share_that_it_lacks():
    summaries = {
        "n1": {"/share": {"digest": 1}, "/sampled": {"digest": 5}},
        "n2": {"/share": {"digest": 2}, "/sampled": {"digest": 5}, "/skills": {"digest": 3}},
    }
    copies = plan_copies(summaries, "n1", ["n1", "n2"])
    assert copies == [("/sampled", "n1", "n2"), ("/share", "n1", "n2")]
