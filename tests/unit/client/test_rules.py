"""The client's pure parts."""

import re
import sys

import pytest

from dev.shell import REPOSITORY, run
from userruntime import BlockingClient, BlockingRuntime, Client, Runtime, errors, runtime_name
from userruntime.api.reasons import FINAL_REASONS
from userruntime.client.commands import command_line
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
