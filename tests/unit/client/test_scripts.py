"""The file calls' script, also under bash, which is `sh` in some images."""

import os
import secrets
import shlex
import subprocess
import sys

import pytest

from tests.support.waiting import eventually
from userruntime.client.directories import read_records
from userruntime.client.framing import read_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")
TOKEN = "0" * 32


@pytest.fixture(params=["sh", "bash --posix"])
def call(request, tmp_path):
    def call(verb, name, *arguments, stdin=b""):
        script = f'{read_script("transfer.sh")}\nur_files "$@"'
        roots = shlex.join([str(tmp_path / "own"), str(tmp_path / "one file")])
        argv = [*request.param.split(), "-c", script, "sh", roots, verb, tmp_path / name]
        result = subprocess.run([*argv, *arguments], input=stdin, capture_output=True)
        return result.returncode, result.stdout

    (tmp_path / "own").mkdir()
    return call


def test_reading_and_writing(call, tmp_path):
    sealed = f"text{TOKEN}{4:020}".encode()
    assert call("write", "own/d/a", TOKEN, "", stdin=sealed) == (0, b"")
    assert call("write", "own/d/a", TOKEN, "", stdin=sealed[1:])[0] == 1
    assert call("read", "own/d/a", "") == (0, b"4\ntext")
    assert call("read", "own/d/a", "3") == (0, b"4\n")
    assert call("write", "own/d/a", TOKEN, "", r"\000") == (0, b"")
    assert [(p.name, p.read_bytes()) for p in (tmp_path / "own/d").iterdir()] == [("a", b"\0")]
    (tmp_path / "own/link").symlink_to("../missing/a")
    assert [call("read", name, "")[0] for name in ("own/link", "own/b", "own/d")] == [81, 82, 83]


def test_a_mount_of_one_file_opens_nothing_beside_it(call, tmp_path):
    for name in ("one file", "beside"):
        (tmp_path / name).write_text("x")
    assert [call("read", name, "") for name in ("one file", "beside")] == [(0, b"1\nx"), (81, b"")]
    assert call("list", "")[0] == 81


def test_walking(call, tmp_path):
    (tmp_path / "own/a/.b").mkdir(parents=True)
    (tmp_path / "own/a/.b/c\n").write_text("abc")
    (tmp_path / "own/a/up").symlink_to("..")
    found = {version.info[:2] for version in read_records(call("tree", "own")[1])}
    assert found == {
        ("a", "directory"),
        ("a/.b", "directory"),
        ("a/.b/c\n", "file"),
        ("a/up", "link"),
    }
    assert call("glob", "own", "**", "u?") == (0, b"/a/up\0")


def test_a_process_that_cannot_be_recorded_is_not_left_running_and_frees_its_name(tmp_path):
    def start(limit):
        library = "\n".join(map(read_script, ["shell.sh", "transfer.sh", "processes.sh"]))
        job = f"ur_env sh -c 'sleep 0.3; mkdir {tmp_path}/ran-{limit}'"
        request = f"trap '' XFSZ; ulimit -f {limit}; (ur_process {tmp_path} start job {job})"
        environment = {"PATH": os.environ["PATH"]}
        script = f"{library}\nUSERRUNTIME_EXEC={secrets.token_hex(16)}; {request}"
        return subprocess.run(["sh", "-c", script], env=environment, capture_output=True).returncode

    assert (start("0"), start("unlimited")) == (1, 0)
    eventually((tmp_path / "ran-unlimited").exists)
    assert not (tmp_path / "ran-0").exists()
