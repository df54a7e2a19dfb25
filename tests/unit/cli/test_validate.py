"""`validate`, and how manifests are read."""

import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dev.shell import REPOSITORY
from tests.support.manifests import OWN, profile, runtime
from tests.support.plugin import PROGRAM, Plugin
from userruntime.cli import yaml_dialect
from userruntime.cli.manifests.sources import parse
from userruntime.cli.manifests.validate import read_objects

plugin = Plugin()
CLEAN = runtime("user: '7', profileName: edge") + "---\n" + profile(f"mounts: [{OWN}]")


def read(data):
    reading = read_objects(parse(data, "file"), "userruntime")
    return [found.spec for found, _ in reading.objects.values()], list(map(str, reading.findings))


def as_list():
    stored = {"uid": "u", "resourceVersion": "5", "creationTimestamp": "2030-01-31T12:00:00Z"}
    items = [
        {**one, "metadata": one["metadata"] | stored, "status": {"observedGeneration": 1}}
        for one in yaml.safe_load_all(CLEAN)
    ]
    return {"apiVersion": "v1", "kind": "List", "items": items, "metadata": {"resourceVersion": ""}}


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "comments": f"# Größe\n---\n---\n# none\n{CLEAN}---\n".replace("}\n", "} # x\n").encode(),
    "anchors": CLEAN.replace("{name: runtime,", "{<<: &c {name: &n runtime}, name: *n,").encode(),
    "list": yaml.safe_dump(as_list()).encode(),
    "json": json.dumps(as_list(), indent="\t").encode(),
    "other kinds": f"apiVersion: v1\nkind: Secret\n---\n{CLEAN}".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_yaml_as_people_save_it_gives_the_clean_result(form):
    specs, findings = read(SAVED[form])
    assert (specs, findings) == read(CLEAN.encode())
    assert (len(specs), findings) == (2, [])


@pytest.mark.parametrize(
    ("data", "finding"),
    [
        (runtime("user: 010").encode(), "file:4: spec.user: YAML reads this as 8, which is not"),
        (b"# \n" + runtime("user: a,\n\n  sleep: true").encode(), "file:7: spec.sleep: unknown"),
        (runtime("user: a, args: [a,\n 5]").encode(), "file:5: spec.args[1]: YAML reads this as 5"),
        (b"a: 1\n b: 2", "file:2: not valid YAML"),
        (
            "a: 1\n# Größe".encode("latin-1"),
            "file:2: incomplete UTF-8 octet sequence; save the file",
        ),
        (b"a: &a [*a]", "file:1: not valid YAML: the document nests too deeply"),
        (b"- 1", "file:1: a Kubernetes object is a mapping"),
    ],
)
def test_a_fault_is_named_with_its_line(data, finding):
    assert read(data)[1][0].startswith(finding)


def test_aliases_cannot_blow_a_small_file_up():
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(12)]
    assert "aliases repeat too much" in read("\n".join(["l0: &l0 x", *levels]).encode())[1][0]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789.eE_+-xobyYnN:~") | st.text())
def test_text_that_we_write_is_read_back_as_that_text(text):
    ((value, _),) = yaml_dialect.load(yaml_dialect.dump([{text: text}]).encode())
    assert value == {text: text}


def test_folders_and_stdin_are_read_and_the_operators_refusals_reported(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "notes.txt").write_text("not: [yaml")
    (tmp_path / "deep/profile.yml").write_text(profile(f"mounts: [{OWN}]"))
    wish = runtime("user: '7', profileName: edge, workspaces: [chat]")

    result = plugin("validate", "-R", "-f", tmp_path, "-f", "-", stdin=wish, status=1)

    assert result.stdout.splitlines() == [
        "stdin:4: UserRuntime user-7: workspace chat: RuntimeProfile edge allows no workspaces",
        "1 error",
    ]
    assert "-R looks in its folders" in plugin.error("validate", "-f", tmp_path)


def test_the_installed_roots_come_from_flags():
    text = profile("mounts: [{name: a, hostPath: '/srv/a/{user}'}]")
    (finding,) = plugin.json("validate", "-f", "-", stdin=text, status=1)["findings"]
    assert finding["refusedBy"] == "operator"
    assert plugin("validate", "-f-", "--data-root=/srv", stdin=text).stdout == "1 object valid\n"


@pytest.mark.parametrize(
    "example", sorted(REPOSITORY.glob("examples/*.yaml")), ids=lambda p: p.name
)
def test_every_example_is_valid(example):
    assert plugin.json("validate", "-f", example, "--read-only-root=/opt/mao/dist")["valid"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["validate", "-f", "absent.yaml"], 1, "absent.yaml: No such file or directory"),
        (["validate", "-f", "-"], 1, "the input holds no object"),
        (["validate"], 2, "Missing option '-f'"),
        (["rollout", "status", "a", "--timeout=soon"], 2, "is not a duration"),
        (["suspend", "user-7"], 1, "cannot load the cluster's credentials"),
    ],
)
def test_an_error_is_one_line(arguments, status, words):
    assert words in plugin.error(*arguments, status=status)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", PROGRAM, "share", "put", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"pydantic", "aiohttp", "asyncio", "yaml", "kubernetes"}


@pytest.mark.parametrize(
    ("words", "offers"),
    [
        (["ro"], ["rollout", ":4"]),
        (["rollout", "res"], ["restart", "resume", ":4"]),
        (["plan", "-o", ""], ["json", "yaml", ":4"]),
        (["validate", "-f", ""], [":0"]),
        (["suspend", ""], [":4"]),
    ],
)
def test_completion(words, offers):
    lines = plugin(*words, program=PROGRAM.with_name("kubectl_complete-userruntime")).stdout
    assert [line.partition("\t")[0] for line in lines.splitlines()] == offers
