"""The node's side of `share` and `doctor`, on a real directory."""

import io
import json
import os
import subprocess
import sys

import pytest

from tests.support.waiting import eventually
from userruntime.agent.roots import Roots
from userruntime.agent.rpc import uploads
from userruntime.agent.rpc.server import handle_request
from userruntime.api.settings import Settings

SHARE = "/opt/mao-data/share"


@pytest.fixture
def data(tmp_path):
    for name in ("data-0/share", "data-0/uploads/7", "memory"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "data-0/uploads/7/private").write_text("mine")
    return tmp_path / "data-0"


def ask(data, task, payload=b"", settings=None, **fields):
    request = json.dumps({"task": task, "share": SHARE, **fields}).encode() + b"\n"
    answers = io.BytesIO()
    roots = Roots(settings or Settings(), data.parent, data.parent / "memory")
    handle_request(roots, io.BytesIO(request + payload), answers)
    return json.loads(answers.getvalue().splitlines()[-1])


def put(data, path, payload=b"newcommit\n"):
    return ask(data, "put", payload, entries=[[path, 3, False]], create=True)


@pytest.mark.parametrize("payload", [b"ne", b"new", b"newer\n"])
def test_an_upload_that_is_not_committed_leaves_the_share_as_it_was(data, payload):
    (data / "share/a").write_text("old")
    assert "error" in put(data, ["a"], payload)
    assert [(one.name, one.read_text()) for one in (data / "share").iterdir()] == [("a", "old")]


@pytest.mark.parametrize("path", [["link", "private"], ["..", "uploads"], ["../uploads/7/private"]])
def test_nothing_leads_out_of_the_share(data, path):
    (data / "share/link").symlink_to(data / "uploads/7")
    assert "error" in put(data, path)
    assert "error" in ask(data, "rm", path=path, recursive=True)
    assert "error" in ask(data, "ls", path=path, recursive=True)
    assert (data / "uploads/7/private").read_text() == "mine"


def test_a_link_is_replaced_or_removed_but_its_target_stays(data):
    (data / "share/file").symlink_to(data / "uploads/7/private")
    (data / "share/folder").mkdir()
    (data / "share/folder/link").symlink_to(data / "uploads/7")
    listed = ask(data, "ls", path=[], recursive=True)["result"]
    assert [one["kind"] for one in listed] == ["link", "folder", "link"]
    assert (
        put(data, ["file"]) == ask(data, "rm", path=["folder"], recursive=True) == {"result": True}
    )
    assert [(one.name, one.read_text()) for one in (data / "share").iterdir()] == [("file", "new")]
    assert (data / "uploads/7/private").read_text() == "mine"


def test_nothing_is_written_where_the_data_disk_is_not_mounted(data):
    assert "problem" not in ask(data, "roots")["result"]["/opt/mao-data"]
    (data / ".userruntime-data-root").unlink()
    assert "not mounted" in put(data, ["a"])["error"]
    assert "not mounted" in ask(data, "roots")["result"]["/opt/mao-data"]["problem"]
    assert not os.listdir(data / "share")


SERVER = """
import sys
from pathlib import Path
from userruntime.agent.roots import Roots
from userruntime.agent.rpc import server, uploads
from userruntime.api.settings import Settings
top, uploads.SILENCE_SECONDS = Path(sys.argv[1]), float(sys.argv[2])
server.handle_request(Roots(Settings(), top, top / "memory"), sys.stdin.buffer, sys.stdout.buffer)
"""


def half_an_upload(data, silence):
    command = [sys.executable, "-c", SERVER, data.parent, str(silence)]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    request = {"task": "put", "share": SHARE, "entries": [[["big"], 3, False]], "create": True}
    server.stdin.write(json.dumps(request).encode() + b"\nn")
    return server


def test_what_a_killed_upload_left_goes_with_the_next_change_and_nothing_else_does(data):
    aside = data / "share/.userruntime-aside/only-copy"
    aside.parent.mkdir()
    aside.write_text("kept")
    os.utime(aside.parent, (0, 0))
    with half_an_upload(data, silence=300) as server:
        (staged,) = eventually(lambda: list(data.glob("share/.userruntime-upload-*/.*")))
        assert put(data, ["a"]) == {"result": True}
        assert staged.exists()
        assert [one["path"] for one in ask(data, "ls", path=[], recursive=True)["result"]] == ["a"]
        server.kill()
    assert put(data, ["b"]) == {"result": True}
    assert sorted(os.listdir(data / "share")) == [".userruntime-aside", "a", "b"]
    assert aside.read_text() == "kept"


def test_an_upload_whose_sender_falls_silent_ends_and_leaves_nothing(data):
    with half_an_upload(data, silence=0.3) as server:
        assert "stood still" in json.loads(server.stdout.readline())["error"]
    assert not os.listdir(data / "share")


def test_our_hidden_names_cannot_be_uploaded(data):
    assert "reserved" in put(data, [f"{uploads.OUR_FILE_PREFIX}upload-1", "a"])["error"]


def test_a_read_only_root_that_is_missing_or_a_link_is_a_problem(data):
    parent = data.parent / "read-only-0"
    parent.mkdir()

    def problem():
        roots = ask(data, "roots", settings=Settings(read_only_roots=["/opt/mao/dist"]))
        return roots["result"]["/opt/mao/dist"].get("problem")

    assert problem() == "the read-only root /opt/mao/dist does not exist"
    (parent / "dist").symlink_to(data)
    assert problem().endswith("is a symbolic link")
    (parent / "dist").unlink()
    (parent / "dist").mkdir()
    assert problem() is None


def test_measuring_stops_when_the_callers_time_is_up(data):
    layouts = [{"paths": [{"path": "/opt/mao-data/uploads/{user}", "writable": True}]}]
    assert ask(data, "usage", layouts=layouts, seconds=60)["result"]["users"]["7"] > 0
    assert "takes more than" in ask(data, "usage", layouts=layouts, seconds=0)["error"]
