import os
import stat
import subprocess
import tracemalloc

import pytest

from userruntime.files.walk import closing_fd, find_other_spelling, space_taken


@pytest.fixture
def root(tmp_path):
    with closing_fd(os.open(tmp_path, os.O_RDONLY)) as descriptor:
        yield descriptor


def test_hard_links_count_once_and_take_no_memory(tmp_path, root):
    for number in range(10_000):
        (tmp_path / f"{number}").write_text("x")
        (tmp_path / f"{number}-link").hardlink_to(tmp_path / f"{number}")
    tracemalloc.start()
    taken = space_taken(root, pytest.fail)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    du = subprocess.run(["du", "-sB1", tmp_path], capture_output=True, check=True)
    assert taken == (int(du.stdout.split()[0]), 10_001)
    assert peak < 50_000


def test_no_kind_of_file_holds_a_walk_up(tmp_path, root):
    os.mkfifo(tmp_path / "fifo")
    os.mknod(tmp_path / "socket", stat.S_IFSOCK)
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "up").symlink_to(".")
    (tmp_path / os.fsdecode(b"not-utf8-\xff\n")).touch()
    assert space_taken(root, pytest.fail).files == 6


def test_a_name_in_another_case_is_found_only_where_case_is_ignored(tmp_path, root, monkeypatch):
    for name in ("ann", "bob", "Bob"):
        (tmp_path / "uploads" / name).mkdir(parents=True)
    assert [find_other_spelling(root, ["uploads", n]) for n in ("Ann", "Bob", "bob")] == [None] * 3

    # Mounting such a filesystem needs a kernel option, so fold the case of each look-up instead.
    def folding(call):
        return lambda name, *arguments, **options: call(name.lower(), *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", folding(os.open))
        patch.setattr(os, "access", folding(os.access))
        found = [find_other_spelling(root, ["uploads", name]) for name in ("Ann", "ann", "Cy")]
    assert found == ["ann", None, None]
