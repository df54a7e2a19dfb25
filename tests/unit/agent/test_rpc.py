"""The node's side of `share` and `doctor`, on a real directory."""

import io
import json
import os

import pytest

from userruntime.agent.roots import Roots
from userruntime.agent.rpc.server import handle_request
from userruntime.api.settings import Settings

SHARE = "/opt/mao-data/share"


@pytest.fixture
def data(tmp_path):
    for name in ("data-0/share", "data-0/uploads/7", "memory"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "data-0/uploads/7/private").write_text("mine")
    return tmp_path / "data-0"


def ask(data, task, payload=b"", **fields):
    request = json.dumps({"task": task, "share": SHARE, **fields}).encode() + b"\n"
    answers = io.BytesIO()
    roots = Roots(Settings(), data.parent, data.parent / "memory")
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
