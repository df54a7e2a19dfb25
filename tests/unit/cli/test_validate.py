"""`validate`, and how manifests are read."""

import json
import subprocess
import sys
import tracemalloc

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dev import tools
from dev.shell import REPOSITORY
from tests.support.manifests import (
    BAD_PODS,
    GOOD_PODS,
    HEAD,
    OWN,
    as_json,
    container,
    home,
    profile,
    runtime,
)
from tests.support.plugin import PROGRAM, Plugin
from userruntime.api.names import DOCKER_CAPABILITIES
from userruntime.api.settings import Settings
from userruntime.cli import yaml_dialect
from userruntime.cli.manifests.findings import operator_findings
from userruntime.cli.manifests.reading import read_objects
from userruntime.cli.manifests.sources import parse

plugin = Plugin()
WITH_SECRET = 'containers: [{name: a, image: b, envFrom: [{secretRef: {name: "NAME"}}]}]'
CLEAN = runtime("user: '7', profileName: edge") + "---\n" + profile(f"mounts: [{OWN}]")


def read(data):
    reading = read_objects(parse(data, "file"), "userruntime")
    return [one.model().spec for one in reading.objects.values()], list(map(str, reading.findings))


def findings_in(*texts):
    reading = read_objects(parse("---\n".join(texts).encode(), "file"), "userruntime")
    return list(map(str, [*reading.findings, *operator_findings(reading, Settings())]))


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
    "json in a row": "".join(map(json.dumps, as_list()["items"])).encode("utf-16"),
    "nested lists": json.dumps({"kind": "list", "items": [as_list()]}).encode(),
    "backup": f"{HEAD}kind: DataNode\nmetadata: {{name: a}}\n---\n{CLEAN}".encode(),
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
            "file:2: invalid start byte; save the file",
        ),
        (b"a: &a [*a]", "file:1: not valid YAML: &a contains itself"),
        (b"a: &a 1\n---\nb: *a", "file:3: not valid YAML: no anchor &a"),
        pytest.param(b"[" * 200, "file:1: the document nests more than 100", id="deep"),
        pytest.param(b'{"a":' * 100_000, "file:1: the document nests more", id="deep JSON"),
        (runtime(metadata="name: a, labels: {int: 5}").encode(), "file:3: metadata.labels.int: Y"),
        (
            runtime("user: a, resources: {limits: {memory: 2GB}}").encode(),
            "file:4: spec.resources.limits.memory: use a quantity",
        ),
        (f"{as_json('a', '')}\n\n{as_json('B', '')}".encode(), "file:3: metadata.name: use lower"),
        (b"- 1", "file:1: a Kubernetes object is a mapping"),
    ],
)
def test_a_fault_is_named_with_its_line(data, finding):
    assert read(data)[1][-1].startswith(finding)


@pytest.mark.parametrize(("first", "form"), [("x", "[{}]"), ("{}", "{{<<: [{}]}}")])
def test_aliases_cannot_blow_a_small_file_up(first, form):
    levels = [f"l{n + 1}: &l{n + 1} {form.format(', '.join([f'*l{n}'] * 9))}" for n in range(12)]
    text = "\n".join([f"l0: &l0 {first}", *levels])
    assert "aliases repeat too much: over 99%" in read(text.encode())[1][0]


def test_aliases_cannot_nest_deeper_than_text_may():
    text = f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}"
    assert read(text.encode())[1] == ["file:2: the document nests more than 100 levels deep"]


def test_an_alias_means_the_latest_anchor_and_json_keeps_its_escapes():
    ((value, _),) = yaml_dialect.load(b"[&a 1, *a, &a 2, *a]")
    assert value == [1, 1, 2, 2]
    (spec,), findings = read(as_json("a", '\N{ROCKET} "\\/ ]').encode())
    assert (spec.env[0].value, findings) == ('\N{ROCKET} "\\/ ]', [])


def test_an_object_that_has_been_read_takes_little_memory():
    data = "---\n".join(runtime(f"user: u{n}", f"name: user-{n}") for n in range(1000)).encode()
    read(CLEAN.encode())  # builds the models
    tracemalloc.start()
    reading = read_objects(parse(data, "file"), "userruntime")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak / len(reading.objects) < 1500


@pytest.mark.parametrize("text", [*GOOD_PODS, *BAD_PODS], ids=lambda text: BAD_PODS.get(text, ""))
def test_the_pod_template_is_checked(text):
    found = findings_in(text)
    assert len(found) == (text in BAD_PODS)
    assert all(BAD_PODS[text] in finding and "warning" not in finding for finding in found)


def test_a_capability_that_the_chart_does_not_allow_by_default_gets_a_warning():
    values = yaml.safe_load((REPOSITORY / "manifests/chart/values.yaml").read_text())
    assert set(values["allowedCapabilities"]) == DOCKER_CAPABILITIES
    (finding,) = findings_in(container("securityContext: {capabilities: {add: [SYS_PTRACE]}}"))
    assert "warning: " in finding
    assert "SYS_PTRACE is refused unless" in finding


@pytest.mark.parametrize(
    ("texts", "finding"),
    [
        (
            [runtime(), runtime(metadata="name: seven")],
            "file:6: UserRuntime seven and user-7 at file:1 are both for user 7;",
        ),
        (
            [runtime(), runtime("user: '7', profileName: other", "name: seven")],
            "file:6: warning: UserRuntime seven and user-7",
        ),
        (
            [home("user: a, node: b"), home("user: a, node: c").replace("name: home", "name: h")],
            "file:6: UserHome h and home at file:1 are both for user a;",
        ),
        (
            [profile(), runtime("user: a, profileName: egde")],
            "file:9: warning: UserRuntime user-7: RuntimeProfile egde is not among",
        ),
        (
            [profile(pod="containers: [{name: a}]"), runtime("user: a, profileName: edge")],
            "file:9: UserRuntime user-7: neither it nor RuntimeProfile edge names an image",
        ),
        (
            [
                profile(pod=WITH_SECRET.replace("NAME", "token-{user}"), name="a"),
                profile(pod=WITH_SECRET.replace("NAME", "token-admin-{user}"), name="b"),
            ],
            "file:9: RuntimeProfile b is invalid: it conflicts with RuntimeProfile a: the Secret",
        ),
        (
            [runtime("user: a, resources: {requests: {cpu: 2}, limits: {cpu: 1}}")],
            "file:4: UserRuntime user-7: spec.resources.requests.cpu: this is above its limit",
        ),
        (
            [runtime(metadata="name: a, namespace: other")],
            "file:4: UserRuntime a: the operator serves userruntime, not other",
        ),
    ],
)
def test_what_goes_wrong_after_the_api_server_is_reported(texts, finding):
    (found,) = findings_in(*texts)
    assert found.startswith(finding)


def test_a_user_may_have_a_runtime_for_each_agent():
    assert findings_in(profile(), runtime(), runtime("user: '7', agent: a", "name: a")) == []


def test_the_namespace_is_the_one_that_kubectl_would_use():
    unnamed = plugin("validate", "-f-", stdin=runtime(), status=1).stdout
    assert "not default, where kubectl would put it" in unnamed
    other = plugin(
        "validate", "-f-", "-n=a", stdin=runtime(metadata="name: a, namespace: b"), status=1
    )
    assert "kubectl refuses b when -n is a" in other.stdout


def test_a_kustomization_is_built_first(tmp_path):
    with_kubectl = Plugin()
    with_kubectl.environment["PATH"] = str(tools.binary("kubectl").parent)
    head = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
    (tmp_path / "kustomization.yaml").write_text(
        f"{head}namespace: userruntime\nresources: [a.yaml]"
    )
    (tmp_path / "a.yaml").write_text(f"{runtime()}---\n{runtime('user: 8', 'name: user-8')}")

    (finding,) = with_kubectl.json("validate", "-k", tmp_path, status=1)["findings"]

    assert finding["file"] == f"{tmp_path}[UserRuntime/user-8]"
    assert "pass its folder to -k" in plugin("validate", "-f", tmp_path, status=1).stdout
    assert "cannot build" in with_kubectl("validate", "-k", tmp_path / "no", status=1).stderr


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

    result = plugin("validate", "-nuserruntime", "-R", "-f", tmp_path, "-f-", stdin=wish, status=1)

    assert result.stdout.splitlines() == [
        "stdin:4: UserRuntime user-7: workspace chat: RuntimeProfile edge allows no workspaces",
        "1 error",
    ]
    assert "-R looks in its folders" in plugin.error("validate", "-f", tmp_path)


def test_the_installed_roots_come_from_flags():
    text = profile("mounts: [{name: a, hostPath: '/srv/a/{user}'}]")
    (finding,) = plugin.json("validate", "-f", "-", stdin=text, status=1)["findings"]
    assert finding["refusedBy"] == "operator"
    warning, summary = plugin("validate", "-f-", "--data-root=/srv", stdin=text).stdout.splitlines()
    assert "warning: RuntimeProfile edge sets no limit on memory" in warning
    assert summary == "1 object valid"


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
        (["validate"], 2, "Missing option '-f' or '-k'"),
        (["validate", "-f", "a", "-k", "b"], 2, "-k cannot be used with -f"),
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
