"""`import docker`, on what a real daemon printed. `python -m dev.record_docker` records it."""

import json
import stat

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dev.record_docker import FIXTURES, ROOT
from tests.unit.cli.importing import (
    IMPORT,
    imported,
    main_container,
    of_user,
    parsed,
    plugin,
    refused,
    specs,
)
from userruntime.cli.docker.container import Bind
from userruntime.cli.docker.inspect import read_inspect
from userruntime.cli.docker.secrets import looks_secret
from userruntime.cli.flags import Problem

fuzzed = settings(derandomize=True, deadline=None, max_examples=300)


@pytest.mark.parametrize("name", ["per-user", "per-agent"])
def test_a_command_line_reads_as_the_daemon_read_it(name):
    commands = json.loads((FIXTURES / f"{name}.commands.json").read_text())
    inspected = read_inspect([((FIXTURES / f"{name}.inspect.json").read_bytes(), name)])
    typed = [parsed(*words) for words in commands]
    for container, recorded in zip(typed, inspected, strict=True):
        container.running, container.user = recorded.running, container.user or "0"
        assert (container.binds, container.notes) == (recorded.binds, recorded.notes)
    assert imported(*typed) == imported(*inspected)


def test_one_container_per_user(tmp_path):
    secrets = tmp_path / "secrets.yaml"
    source = FIXTURES / "per-user.inspect.json"
    chats = f"{ROOT}/workspace/feishu-chat/main/oc_*"
    result = plugin(*IMPORT, "-f", source, "--secrets-file", secrets, "--shared", chats)
    objects = list(yaml.safe_load_all(result.stdout))

    profile = specs(objects, "RuntimeProfile")["imported"]
    assert profile["mounts"] == [
        {"name": "share", "hostPath": f"{ROOT}/share", "readOnly": True},
        {"name": "skills", "hostPath": f"{ROOT}/skills", "sharedWritable": True},
        {"name": "tmp", "hostPath": f"{ROOT}/tmp/{{user}}", "mountPath": "/tmp", "mode": "1777"},
        {"name": "uploads", "hostPath": f"{ROOT}/uploads/{{user}}"},
        {"name": "workspace", "hostPath": f"{ROOT}/workspace/{{user}}"},
    ]
    assert (profile["node"], profile["reservedNames"]) == ("node-1", ["feishu-chat"])
    assert profile["workspaces"]["allow"] == [
        {"path": "feishu-chat/main/oc_*", "sharedWritable": True},
        {"path": "feishu-chat/main/private-{user}"},
    ]
    assert profile["template"]["metadata"] == {"labels": {"tier": "agents"}}
    main = main_container(objects)
    env = {one["name"]: one.get("value") for one in main["env"]}
    assert (env["MAO_CONTAINER_USER_ID"], env["MAO_WORKERS"]) == ("{user}", "71")
    assert "PATH" not in env
    assert main["resources"] == {
        "limits": {"cpu": "2", "memory": "256Mi"},
        "requests": {"cpu": "0", "memory": "0"},
    }
    assert [home["user"] for home in specs(objects, "UserHome").values()] == [
        "71",
        "72",
        "73",
        "kim",
    ]
    runtimes = specs(objects, "UserRuntime")
    assert list(runtimes) == ["user-71", "user-72", "user-kim"]
    assert runtimes["user-72"]["resources"]["limits"]["memory"] == "512Mi"
    assert runtimes["user-kim"] == {"user": "kim", "profileName": "imported"}

    assert "not-real" not in result.stdout + result.stderr
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o600
    data = {s["metadata"]["name"]: s["stringData"] for s in yaml.safe_load_all(secrets.read_text())}
    assert data["imported-env"] == {"MAO_MODEL_API_KEY": "not-real-shared"}
    assert data["imported-user.73"] == {"MAO_CHANNEL_TOKEN": "not-real-737373"}
    assert "not carried: --pids-limit: set podPidsLimit" in result.stderr
    assert f"{chats} is a workspace: any runtime that lists it" in result.stderr
    assert "skipped: label:mao.user gives no valid name (web)" in result.stderr
    assert "File exists" in plugin.error(*IMPORT, "-f", source, "--secrets-file", secrets)


def test_one_container_per_agent_where_user_7_has_agent_7():
    result = plugin(*IMPORT, "-f", FIXTURES / "per-agent.inspect.json")
    objects = list(yaml.safe_load_all(result.stdout))

    profile = objects[0]["spec"]
    assert [mount["hostPath"].removeprefix(ROOT) for mount in profile["mounts"]] == [
        "/agents/{agent}",
        "/runtime/channels/{user}/{agent}",
        "/runtime/{user}",
        "/skill-views/{user}/{agent}",
    ]
    assert profile["reservedNames"] == ["channels"]
    assert main_container(objects)["args"][3:] == ["--agent={agent}", "--token", "$(ARGUMENT_6)"]
    assert profile["template"]["spec"]["securityContext"]["supplementalGroups"] == [33]
    assert "not-real" not in result.stdout + result.stderr
    notes = [line.split(": ") for line in result.stderr.splitlines()]
    assert {note[1] for note in notes if note[0] == "not carried"} == {
        *("--dns", "--health-cmd", "--hostname", "--publish", "--restart", "--ulimit"),
        *("--volume /opt/mao/dist", "--volume NAME:/cache"),
    }


def test_a_layout_that_cannot_be_is_reported():
    own = ("--", "docker", "run", "-l", "user=7", "-v", "/opt/mao-data/uploads/7/in:/in")
    assert "does not fit beside the chart's default" in plugin(*IMPORT, *own, "image").stderr
    assert "does not fit" not in plugin(*IMPORT, "--profile=default", *own, "image").stderr
    everybody = ("--shared=/opt/mao-data/uploads", *own, "-v/opt/mao-data/uploads:/all:ro", "i")
    assert "would show everybody's" in plugin(*IMPORT, *everybody, status=1).stderr


def test_nobody_gains_a_writable_directory_or_a_value_of_somebody_else():
    extra = ("-v", "/opt/mao-data/team:/team", "-e", "ROLE=admin", "-e", "TOKEN=same")
    result = imported(of_user("a", *extra), of_user("b", *extra), of_user("c"))
    assert [one["hostPath"] for one in result.objects[0]["spec"]["mounts"]] == [
        "/opt/mao-data/u/{user}"
    ]
    assert [one["name"] for one in main_container(result.objects)["env"]] == ["TOKEN"]
    assert [one["metadata"]["name"] for one in result.secrets] == ["p-user.a", "p-user.b"]
    assert "env" not in specs(result.objects, "UserRuntime")["user-c"]
    assert refused(result) == ["/opt/mao-data/team"]


def test_text_that_says_user_in_braces_stays_text():
    result = imported(*(of_user(u, "-e", "HELLO=hi {user}", command=["{user}"]) for u in "ab"))
    assert not main_container(result.objects).keys() & {"env", "args"}
    spec = specs(result.objects, "UserRuntime")["user-a"]
    assert (spec["env"], spec["args"]) == ([{"name": "HELLO", "value": "hi {user}"}], ["{user}"])


def test_a_variable_that_is_the_same_for_all_does_not_name_the_user():
    result = imported(*(of_user(user, "-e", "DB_USER=u") for user in "ab"))
    assert list(specs(result.objects, "UserRuntime")) == ["user-a", "user-b"]


def test_an_unclear_owner_is_not_guessed():
    with pytest.raises(Problem, match="pass --user-from"):
        imported(parsed("-v", "/opt/mao-data/u/7:/data", "image"))
    with pytest.raises(Problem, match="both run for user 7"):
        imported(of_user("7"), of_user("7"))
    clear = imported(parsed("-v/opt/mao-data/u/7:/d", "i"), user_from="path:/opt/mao-data/u/{user}")
    assert list(specs(clear.objects, "UserRuntime")) == ["user-7"]


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        *((name, "x", True) for name in ("A_TOKEN", "DB_PASS", "PGPASSWORD", "apiKey", "A_KEY_ID")),
        *((name, "x", True) for name in ("API_TOKENS", "DB_PW", "dbPw", "TOKEN2", "OPENAI_APIKEY")),
        *((name, "1234", True) for name in ("AWS_CREDS", "SIM_PIN", "WIFI_PSK", "MYSQL_PWD")),
        ("SESSION", "0123456789abcdef" * 2, True),
        ("CONFIG", '{"password":"x"}', True),
        ("-H", "Authorization: Basic eDp5", True),
        ("URL", "https://example.org/?access_token=x", True),
        ("URL", "redis://:a/b@db", True),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("USE_AUTH", "True", False),
        ("GIT_COMMIT", "0123456789abcdef" * 2, False),
        *((name, "x", False) for name in ("TOKENIZER", "SECRETARY", "PWD", "AUTH_MODE", "BYPASS")),
        ("MAX_OUTPUT_TOKENS", "4096", False),
        ("URL", "http://auth:8080/", False),
        ("DATABASE_URL", "postgres://app:pw@db/app", True),
        ("JAVA_OPTS", "-Xmx1g -Ddb.password=pw", True),
        ("", "serve --api-key abc", True),
        ("MODEL", "sk-" + "a" * 20, True),
        *(
            (name, "x", False)
            for name in ("PATH", "TOKEN_FILE", "MAX_TOKENS", "KEYBOARD", "AUTHOR")
        ),
        ("URL", "https://example.org:8443/a@b", False),
    ],
)
def test_what_looks_like_a_secret(name, value, secret):
    assert looks_secret(name, value) is secret


def test_dockers_own_rules_for_variables_and_switches():
    words = ("-e", "LANG=de", "--env-file=common.env", "-eSET", "-e", "UNSET", "-it=false")
    container = parsed("sudo", "docker", "run", *words, "i", "-e", "x", environment={"SET": "1"})
    assert container.env == {"LANG": "de", "GREETING": '"hello" $(HOME) $$', "SET": "1"}
    assert (container.interactive, container.tty, container.cmd) == (True, False, ["-e", "x"])
    assert [text.split(": ")[:2] for _, text in container.notes] == [["not carried", "--env UNSET"]]


OPTIONS = (
    "-e -l -v -m -u -w -it -p -- - --mount --tmpfs --cpus --cpu-period --cpu-quota --shm-size"
    " --add-host --group-add --stop-timeout --security-opt --read-only --entrypoint --new"
)
PIECES = (
    '= : , / . " ro type=bind type=tmpfs src=/a dst=/b size= % 0 -1 7 1.5 9999999999 g {user} *'
)
values = st.lists(
    st.sampled_from([*PIECES.split(), "/opt/mao-data/"]) | st.text(max_size=2), max_size=6
).map("".join)


@fuzzed
@given(
    st.lists(st.tuples(st.sampled_from(OPTIONS.split()), values), max_size=3),
    st.lists(values, max_size=2),
)
def test_any_command_line_is_imported_or_refused_in_words(options, command):
    try:
        result = imported(
            of_user("7", *sum(options, ()), command=command),
            user_from="path:/opt/mao-data/u/{user}",
        )
    except Problem as problem:
        assert str(problem)  # noqa: PT017
    else:
        assert result.objects[0]["kind"] == "RuntimeProfile"


@fuzzed
@given(st.data(), st.text(), st.from_regex(r"/[a-z ]{1,8}", fullmatch=True), st.lists(st.text()))
def test_every_spelling_of_an_option_means_the_same(data, text, path, command):
    def spelt(short, long, value):
        forms = [[short, value], [short + value], [f"{short}={value}"], [f"-d{short[1]}", value]]
        return data.draw(st.sampled_from([*forms, [long, value], [f"{long}={value}"]]))

    options = [spelt("-e", "--env", f"A={text}"), spelt("-v", "--volume", f"{path}:/in:ro")]
    words = [word for option in data.draw(st.permutations(options)) for word in option]
    container = parsed(*words, "image", *command)
    assert (container.env, container.binds) == ({"A": text}, [Bind(path, "/in", True)])
    assert (container.image, container.cmd) == ("image", command)


def test_a_variable_that_only_one_container_lacks_is_remarked_on():
    found = imported(*(of_user(user, "-e", "API_URL=x") for user in "123"), of_user("4"))
    assert "lacks API_URL" in str(found)
