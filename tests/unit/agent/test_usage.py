"""Disk use is measured on a real directory, and compared with what `du` says."""

import os
import subprocess
import time

import pytest

from userruntime.agent.roots import Roots
from userruntime.agent.usage import measure
from userruntime.api.profile import AcceptedPath, MountLayout
from userruntime.api.settings import Settings
from userruntime.files.walk import DEEPEST


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "data-0").mkdir()
    return tmp_path / "data-0"


def usage_of(disk, *patterns, reserved=(), **options):
    roots = Roots(Settings(data_roots=["/data"], read_only_roots=["/opt/dist"]), disk.parent, disk)
    accepted = [AcceptedPath(path=path, writable=True) for path in patterns]
    return measure(roots, [MountLayout(paths=accepted, reserved_names=list(reserved))], **options)


def write(path, size=100_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.urandom(size))
    return path


def du(*directories):
    return 1024 * int(subprocess.check_output(["du", "-skc", *directories]).split()[-2])


def test_a_users_directories_are_summed_once_each(disk):
    for name in ("up/7/a/b", "up/8/a", "views/7/coder/a", "chat/team/private-7/a", "up/avatar"):
        write(disk / name)
    patterns = ("up/{user}", "views/{user}", "views/{user}/{agent}", "chat/*/private-{user}")
    usage = usage_of(disk, *(f"/data/{pattern}" for pattern in patterns))
    assert usage.users == {
        "7": du(disk / "up/7", disk / "views/7", disk / "chat/team/private-7"),
        "8": du(disk / "up/8"),
    }
    assert not usage.shared


def test_shared_mounts_are_summed_by_pattern(disk):
    dist = write(disk.parent / "read-only-0/dist/main.js").parent
    for name in ("share/a", "notes/coder/a", "notes/writer/a"):
        write(disk / name)
    usage = usage_of(disk, "/data/share", "/data/notes/{agent}", "/opt/dist", "/data/no", "/old/a")
    assert usage.shared == {
        "/data/share": du(disk / "share"),
        "/data/notes/{agent}": du(disk / "notes/coder", disk / "notes/writer"),
        "/opt/dist": du(dist),
    }
    assert usage.skipped == 0


def test_no_symlink_is_followed(disk):
    elsewhere = write(disk / "elsewhere/7/big", 1_000_000)
    write(disk / "up/7/small", 10)
    (disk / "up/7/file").symlink_to(elsewhere)
    (disk / "up/7/directory").symlink_to(elsewhere.parent)
    (disk / "up/8").symlink_to(elsewhere.parent)
    (disk / "linked").symlink_to(disk / "elsewhere")
    usage = usage_of(disk, "/data/up/{user}", "/data/linked/{user}")
    assert usage.users == {"7": du(disk / "up/7")}


def test_holes_and_further_hard_links_take_no_space(disk):
    os.link(write(disk / "up/7/file"), disk / "up/7/again")
    os.truncate(write(disk / "up/7/sparse", 0), 2**30)
    assert usage_of(disk, "/data/up/{user}").users == {"7": du(disk / "up/7")}


def test_a_reserved_name_is_no_user(disk):
    write(disk / "work/7/a")
    write(disk / "work/chat/a")
    assert set(usage_of(disk, "/data/work/{user}", reserved=["chat"]).users) == {"7"}


def test_a_tree_that_is_too_deep_is_reported(disk):
    write(disk / "up/7" / "/".join("d" * (DEEPEST + 5)))
    write(disk / "up/8/a")
    usage = usage_of(disk, "/data/up/{user}")
    assert (usage.skipped, usage.users["8"]) == (1, du(disk / "up/8"))


def test_space_is_that_of_the_data_roots_filesystem(disk):
    size = int(subprocess.check_output(["df", "-kP", disk]).splitlines()[1].split()[1])
    space = usage_of(disk).disks["/data"]
    assert space.size == size * 1024
    assert 0 < space.free < space.size


def test_a_walk_removes_what_killed_writes_left_and_nothing_else(disk):
    file, folder, busy, link, young = (f".userruntime-{digit * 32}" for digit in "abcde")
    kept = ["notes", ".userruntime-aside/old", f"{file}.txt", f"{busy}/files/first"]
    for name in (*kept, f"deep/{file}", f"{folder}/files/a/b"):
        write(disk / "up/7" / name, 1)
    (disk / "up/7" / link).symlink_to(write(disk / "up/8/theirs").parent)
    time.sleep(0.05)
    cutoff = time.time()
    time.sleep(0.05)
    kept += [young, f"{busy}/files/last"]
    for name in kept[-2:]:
        write(disk / "up/7" / name, 1)

    def files():
        return {
            str(path.relative_to(disk / "up/7"))
            for path in disk.glob("up/7/**/*")
            if not path.is_dir()
        }

    before = files()
    usage_of(disk, "/data/up/{user}")
    assert files() == before
    usage_of(disk, "/data/up/{user}", sweep_before=cutoff)
    assert files() == set(kept)
    assert sorted(os.listdir(disk / "up/7")) == sorted(
        {"deep", *(name.split("/")[0] for name in kept)}
    )
    assert (disk / "up/8/theirs").exists()
