"""Reports from real directories, and what the operator concludes from them."""

import asyncio
import itertools
import os
import shutil

import pytest

from tests.support.objects import DATA, NOTES, SETTINGS, UPLOADS, validated_profile
from userruntime.agent.data_node import DataNodeReconciler
from userruntime.agent.report import DiskScan, next_report
from userruntime.agent.roots import Roots
from userruntime.agent.scans import RecordKeeper, UserScan
from userruntime.agent.shares import both_ends, holds_a_file, summarize, whole_file
from userruntime.api.data_node import DataNodeSpec, DataNodeStatus, NodeReport
from userruntime.api.names import DISK_RECORD
from userruntime.api.node import Node
from userruntime.api.reasons import Refusal
from userruntime.files.disk import read_disk_record
from userruntime.mounts.inventory import Inventory

PATH = UPLOADS["hostPath"]
PROFILE = validated_profile()


class Machine:
    """A node's disk, and its agent's scans and record."""

    def __init__(self, path, name, *users):
        self.name, self.path, self.data = name, path, path / "data-0"
        for directory in ("state", "data-0/uploads", *(f"data-0/uploads/{u}" for u in users)):
            (path / directory).mkdir(parents=True)
        self.boot(name)

    def boot(self, name):
        self.name, self.roots = name, Roots(SETTINGS, self.path, self.path / "state")
        self.keeper = RecordKeeper(self.roots, self.roots.data[0], name)

    def report(self, reports, searched=(PATH,)):
        reports.setdefault(
            self.name, NodeReport("uid", 1, 1, DataNodeSpec(), DataNodeStatus(), set())
        )
        try:
            record, problem = self.keeper(), None
            users = {path: UserScan(self.roots, path, ())().users for path in searched}
        except Refusal as refusal:
            record, problem, users = None, refusal.message, {}
        scan = DiskScan(DATA, record, users, problem, stamp=self.keeper.stamp)
        status = next_report(self.name, [scan], [], reports)
        (disk,) = status.disks
        reports[self.name] = reports[self.name]._replace(status=status, users=set(disk.users))
        if record:
            wanted = disk.model_dump(
                include={"occupied", "user_paths", "users_with_copies"}, by_alias=False
            )
            wanted["known_disks"] = status.known_disks
            self.keeper.wanted = record.model_copy(update=wanted)
            self.keeper()


def settle(reports, *machines, **options):
    for machine in machines * 2:
        machine.report(reports, **options)
    return reports


def awaited(reports, *nodes, down=(), profile=PROFILE):
    known = {
        name: Node(
            "uid", 1, 0, name not in down, cordoned=False, repels_pods=False, is_data_node=True
        )
        for name in (*nodes, *down)
    }
    return sorted(Inventory(reports, known, SETTINGS).awaited(profile))


@pytest.fixture
def machines(tmp_path):
    """Two with users and one without, which have run together."""
    users = {"a": ["ann"], "b": ["bob"], "empty": []}
    made = [Machine(tmp_path / name, name, *own) for name, own in users.items()]
    settle({}, *made)
    return made


def test_after_a_rebuild_any_one_disk_tells_which_are_still_to_come(machines):
    a, b, empty = machines
    reports = settle({}, empty)
    assert awaited(reports, "empty") == ["a", "b"]
    assert awaited(settle(reports, a), "empty", "a") == ["b"]
    assert awaited(settle(reports, b), "empty", "a", "b") == []
    assert awaited(settle({}, a, b), "a", "b") == []  # the one that never held a user


def test_a_disk_counts_under_a_new_node_name_and_a_name_does_not_count_without_its_disk(
    machines, tmp_path
):
    a, b, _ = machines
    reports = settle({}, a, Machine(tmp_path / "blank", "b"))
    assert awaited(reports, "a", "b") == ["b"]
    b.boot("c")
    assert awaited(settle(reports, b), "a", "b", "c") == []
    assert read_disk_record(b.data).node == "c"


def test_a_retired_or_emptied_disk_is_not_awaited_after_the_next_rebuild_either(machines):
    a, b, empty = machines
    reports = settle({}, a, empty)
    spec = DataNodeSpec.model_validate({"retiredAt": 1, "retiredDisks": [b.keeper().id]})
    reports["b"] = NodeReport("uid", 1, 2, spec, DataNodeStatus(), set())
    assert awaited(reports, "a", "empty", down=["b"]) == []
    (a.data / "uploads/ann").rmdir()
    settle(reports, a, empty)
    assert awaited(settle({}, empty), "empty") == []


def test_an_unmounted_disk_keeps_its_users(machines):
    a, b, _ = machines
    reports = settle({}, a, b)
    b.data.rename(b.path / "unmounted")
    b.data.mkdir()
    settle(reports, b)
    assert (reports["b"].users, awaited(reports, "a", "b")) == ({"bob"}, [])
    assert "not mounted" in reports["b"].status.disks[0].problem
    assert list(b.data.iterdir()) == []


def test_a_path_that_was_not_searched_is_awaited_of_a_dead_node_only_if_it_had_users(machines):
    a, b, empty = machines
    reports = settle(settle({}, b, empty, searched=()), a, searched=(PATH, NOTES["hostPath"]))
    assert awaited(reports, "a", "b", "empty") == ["b", "empty"]
    assert awaited(reports, "a", down=["b", "empty"]) == ["b"]
    assert (
        awaited(reports, "a", down=["b", "empty"], profile=validated_profile(mounts=[NOTES])) == []
    )


def test_a_scan_finds_users_and_nothing_else_and_sees_each_change(tmp_path):
    machine = Machine(tmp_path, "a")
    for name in ("team/dm-7/dm-9", "team/group-1", "team/dm-admin", ".userruntime-aside/dm-8"):
        (machine.data / "chat" / name).mkdir(parents=True)
    (machine.data / "chat/team/dm-file").touch()
    (machine.data / "chat/team/dm-link").symlink_to("/nowhere")
    scan = UserScan(machine.roots, f"{DATA}/chat/*/dm-{{user}}", ["admin"])
    assert scan().users == {"7", "link"}
    for number in range(50):
        (machine.data / f"chat/team/dm-{number}x").mkdir()
        assert f"{number}x" in scan().users


def test_users_directly_in_the_data_root_are_found(tmp_path):
    machine = Machine(tmp_path, "a")
    assert UserScan(machine.roots, f"{DATA}/{{user}}", ())().users == {"uploads"}


def test_a_link_above_the_users_is_a_problem_and_not_an_empty_node(tmp_path):
    machine = Machine(tmp_path, "a", "ann")
    (machine.data / "notes").symlink_to("uploads")
    with pytest.raises(OSError, match="symbolic link"):
        UserScan(machine.roots, NOTES["hostPath"], ())()


def test_a_damaged_record_is_never_replaced(machines):
    record = machines[0].data / DISK_RECORD
    record.write_text("{")
    with pytest.raises(OSError, match="is damaged"):
        machines[0].keeper()
    assert record.read_text() == "{"


@pytest.mark.parametrize(("read", "changed_byte"), [(whole_file, 500_000), (both_ends, -1)])
def test_a_shares_digest_follows_its_files_and_not_their_times_or_empty_directories(
    machines, read, changed_byte
):
    def digest(machine):
        share = f"{DATA}/share"
        return summarize(machine.roots, {share: ()}, read)[share][share].digest

    content = bytearray(1_000_000)
    a, b, _ = machines
    for machine in (a, b):
        (machine.data / f"share/only-{machine.name}").mkdir(parents=True)
        assert not holds_a_file(machine.roots, f"{DATA}/share", ())
        (machine.data / "share/version").write_bytes(content)
    os.utime(a.data / "share/version", (0, 0))
    assert digest(a) == digest(b) != 0
    content[changed_byte] = 1
    (b.data / "share/version").write_bytes(content)
    assert digest(a) != digest(b)


async def test_the_reconciler_follows_a_disk_that_is_mounted_late(machines, tmp_path):
    class Api:
        async def json_patch(self, _, patch):
            written.append(DataNodeStatus.model_validate(patch[0]["value"]))
            return body(status=patch[0]["value"])

        async def request(self, *_, **__):
            return body(status=written[-1].as_json() if written else {})

    def body(**fields):
        metadata = {
            "name": "b",
            "uid": "u",
            "generation": 1,
            "resourceVersion": str(next(versions)),
        }
        return {"metadata": metadata, "spec": {}, **fields}

    async def until(check):
        async with asyncio.timeout(30):
            while not check():
                await asyncio.sleep(0.02)

    written, versions, real = [], itertools.count(1), machines[1]
    blank, real_id = Machine(tmp_path / "blank", "b"), real.keeper().id
    reconciler = DataNodeReconciler(Api(), SETTINGS, "b", blank.roots)
    accepted = {"accepted": PROFILE.layout.as_json()}
    reconciler.profiles.put(body(spec={"storage": "NodeLocal"}, status=accepted))
    running = asyncio.create_task(reconciler.run())
    await until(lambda: written)
    blank.data.rename(tmp_path / "covered")
    real.data.rename(blank.data)
    await until(lambda: written[-1].user_count)
    running.cancel()
    await asyncio.wait([running])
    assert {disk.id for status in written for disk in status.disks if disk.users} == {real_id}
    assert [known.node for known in written[-1].known_disks if known.id != real_id] == ["a"]


def test_after_a_rebuild_a_stray_copy_waits_for_the_other_disk(machines):
    def waits_for(user):
        return list(Inventory(settle({}, a), {}, SETTINGS).awaited_for_copy(PROFILE, user, "a"))

    a, b, _ = machines
    (a.data / "uploads/bob").mkdir()
    settle({}, a, b)
    assert (waits_for("bob"), waits_for("bob"), waits_for("ann")) == (["b"], ["b"], [])
    (b.data / "uploads/bob").rename(b.data / "uploads/cy")
    settle({}, a, b)
    assert waits_for("bob") == []


def test_a_copy_of_a_whole_disk_is_a_copy_and_a_disk_that_two_nodes_mount_is_not(machines):
    a, b, empty = machines
    for other in (b, empty):
        shutil.rmtree(other.data)
    shutil.copytree(a.data, b.data)
    empty.data.symlink_to(a.data)
    assert Inventory(settle({}, a, b, empty), {}, SETTINGS).strays("ann", "a") == ["b"]


def test_a_disk_that_is_mounted_later_gets_this_nodes_name(machines):
    a, b, _ = machines
    shutil.rmtree(a.data)
    b.data.rename(a.data)
    assert a.keeper().node == "a"


def test_two_nodes_on_one_disk_do_not_keep_rewriting_its_record(machines):
    a, b, _ = machines
    shutil.rmtree(b.data)
    b.data.symlink_to(a.data)
    for machine in (a, b):
        machine.keeper.wanted = machine.keeper().model_copy(update={"occupied": [machine.name]})
    records = [machine.keeper() for machine in (a, b, a, b)]
    assert records[1:] == [records[1]] * 3
