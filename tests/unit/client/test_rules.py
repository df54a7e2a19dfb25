"""The client's pure parts."""

import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dev.shell import REPOSITORY, run
from userruntime import BlockingClient, BlockingRuntime, Client, Runtime, errors, runtime_name
from userruntime.api.reasons import FINAL_REASONS
from userruntime.client.commands import command_line, cut_out
from userruntime.client.state import wanted_spec
from userruntime.files.artifacts import new_name, origin_of


def test_names_never_change():
    assert runtime_name("7") == "user-7"
    assert runtime_name("svc-a") == "user-svc-a"
    assert runtime_name("Ann@example.org") == "user-ann-example-org--1e34e21eb2f86714"
    assert runtime_name("7", "coder") == "user-7-coder--84bba6ee802b4b70"


def test_lookalikes_get_valid_names_of_their_own():
    users = ["a", "A", "a-b", "a.b", "a--b", "a-", "a" * 58, "a" * 59, "a" * 128, "a" * 39 + ".b"]
    users.append(runtime_name("A").removeprefix("user-"))
    names = [runtime_name(user, agent) for user in users for agent in (None, "b", "B", "b" * 128)]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"user-[a-z0-9-]{0,57}[a-z0-9]", name) for name in names)


@pytest.mark.parametrize(
    ("base", "origin"),
    [
        ("https://example.org/api", "https://example.org"),
        ("https://example.org/api/", "https://example.org"),
        ("https://example.org/", "https://example.org"),
        ("https://example.org:8443/mao/api", "https://example.org:8443/mao"),
        ("https://example.org/openapi", "https://example.org/openapi"),
        ("http://api", "http://api"),
        ("", None),
    ],
)
def test_the_origin_is_the_base_less_api(base, origin):
    assert origin_of(base) == origin


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: wanted_spec(7, None, (), None), "user 7"),
        (lambda: wanted_spec("../8", None, (), None), "use letters"),
        (lambda: wanted_spec("7", "", (), None), "agent ''"),
        (lambda: wanted_spec("7", None, "a/b", None), "list of paths"),
        (lambda: wanted_spec("7", None, ["../8"], None), "without '.' and '..'"),
        (lambda: command_line("ls -l", {}, None), "list of arguments"),
        (lambda: command_line(["a\0"], {}, None), "NUL"),
        (lambda: command_line(["ls"], {}, "a\0"), "NUL"),
        (lambda: command_line(["A=1", "ls"], {}, None), "not a program"),
        (lambda: command_line(["ls"], {"-i": ""}, None), "variable's name"),
        (lambda: new_name("../a", ".png"), "not like"),
        (lambda: new_name("gen", "/a"), "not like"),
        (lambda: origin_of("example.org/api"), "not a base URL"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(errors.InvalidArgument, match=re.escape(cause)):
        call()


NEAR_MISSES = st.lists(st.sampled_from([b"\0", b"\0e", b"\0en", b"x"])).map(b"".join)


@given(NEAR_MISSES, NEAR_MISSES, st.integers(1, 9))
def test_the_end_of_input_is_cut_out_however_it_is_split(before, after, size):
    stream, kept, undecided, ended = before + b"\0end" + after, b"", b"", False
    for start in range(0, len(stream), size):
        data = stream[start : start + size]
        if not ended:
            data, undecided, ended = cut_out(b"\0end", undecided + data)
        kept += data
    assert (kept, ended) == (before + after, True)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")
def test_the_transfer_script_also_runs_on_this_machines_shell_and_tools(tmp_path):
    def script(verb, name, *options, stdin=b""):
        argv = ["sh", REPOSITORY / "operator/userruntime/client/transfer.sh", verb, tmp_path / name]
        result = subprocess.run(
            [*argv, *options, tmp_path / "own"], input=stdin, capture_output=True
        )
        return result.returncode, result.stdout

    token = "0" * 32
    sealed = f"text{token}{4:020}".encode()
    assert script("write", "own/d/a", token, "", stdin=sealed) == (0, b"")
    assert script("write", "own/d/a", token, "", stdin=sealed[1:])[0] == 1
    assert script("read", "own/d/a", "") == (0, b"4\ntext")
    assert script("read", "own/d/a", "3") == (0, b"4\n")
    (tmp_path / "own/link").symlink_to("../missing/a")
    assert [script("read", name, "")[0] for name in ("own/link", "own/b", "own/d")] == [81, 82, 83]


@pytest.mark.parametrize(
    ("blocking", "original"), [(BlockingClient, Client), (BlockingRuntime, Runtime)]
)
def test_the_blocking_form_has_every_call(blocking, original):
    assert {name for name in dir(original) if name[0] != "_"} <= set(dir(blocking))


def test_importing_the_package_loads_no_library():
    script = "import sys, userruntime; print(*sys.modules)"
    assert not {"aiohttp", "asyncio", "pydantic"} & set(run(sys.executable, "-c", script).split())


def test_the_protocol_page_lists_the_final_reasons():
    page = (REPOSITORY / "docs/protocol.md").read_text()
    section = page.split("## Final reasons")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?`) \|", section, re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(rows))) == FINAL_REASONS
