"""An archive is not trusted, whether it comes from a pod or from stdin."""

import io
import tarfile

import pytest

from userruntime.cli.flags import Problem
from userruntime.cli.runtime.folders import salvage, unpack


def member(name, content=b"", **fields):
    header = tarfile.TarInfo(name)
    header.size = len(content)
    for field, value in fields.items():
        setattr(header, field, value)
    return header.tobuf() + content + bytes(-len(content) % tarfile.BLOCKSIZE)


@pytest.mark.parametrize(
    "archive",
    [
        member("../out", b"x"),
        member("/out", b"x"),
        member("./copy", type=tarfile.LNKTYPE, linkname="/etc/passwd"),
        member("./cut", b"x" * 2000)[:1000],
    ],
    ids=["parent", "absolute", "hard link", "truncated"],
)
def test_a_hostile_or_damaged_archive_leaves_nothing(tmp_path, archive):
    (tmp_path / "in").mkdir()
    with pytest.raises(Problem):
        unpack(io.BytesIO(archive), tmp_path / "in")
    assert list(tmp_path.rglob("*")) == [tmp_path / "in"]


def test_of_an_archive_that_breaks_off_the_whole_and_wanted_files_are_taken(tmp_path):
    link = member("./link", type=tarfile.SYMTYPE, linkname="/etc/passwd")
    archive = member("./a", b"a") + member("./b", b"b") + link + member("./cut", bytes(2000))[:1000]
    assert salvage(io.BytesIO(archive), tmp_path, {"a", "link", "cut"}) == {"a"}
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
    with pytest.raises(Problem, match="leads outside"):
        salvage(io.BytesIO(member("../out", b"x")), tmp_path, {"../out"})


def test_a_replaced_file_keeps_its_mode_and_a_script_stays_executable(tmp_path):
    for name in ("key", "script"):
        (tmp_path / name).touch(0o600)
    unpack(io.BytesIO(member("./key", b"k") + member("./script", b"s", mode=0o4755)), tmp_path)
    assert [(tmp_path / name).stat().st_mode & 0o7777 for name in ("key", "script")] == [
        0o600,
        0o700,
    ]
