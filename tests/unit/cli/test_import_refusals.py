"""`import docker` refuses what it does not understand, and gives nobody what was another's."""

import subprocess

import pytest

from dev.record_docker import FIXTURES
from tests.support.plugin import PROGRAM
from tests.unit.cli.importing import (
    IMPORT,
    imported,
    main_container,
    of_user,
    parsed,
    plugin,
    pod_spec,
    refused,
    remarks,
    specs,
)
from userruntime.cli.flags import Problem

DATA = "/opt/mao-data"
OWN = ("-l", "user=7", "-v", f"{DATA}/uploads/7:/in")


def host_paths(result):
    return [mount["hostPath"].removeprefix(DATA) for mount in result.objects[0]["spec"]["mounts"]]


def same_path(path, mode="rw"):
    return f"--volume={DATA}/{path}:{DATA}/{path}:{mode}"


def of_agent(user, agent, *more):
    return of_user(user, f"-lagent={agent}", same_path(f"a/{user}/{agent}"), *more)


def test_a_home_with_the_name_inside_its_own_is_refused_and_nothing_is_written(tmp_path):
    home = f"{DATA}/hub-user-ann"
    words = ("docker", "run", "-e", "HUB_USER=ann", "-eTOKEN=x", "-v", f"{home}:/home/me", "img")
    options = ("--user-from=env:HUB_USER", "--secrets-file", tmp_path / "secrets.yaml")
    result = plugin(*IMPORT, *options, "--", *words, status=1)
    assert result.stderr.startswith(f"refused: {home}: nothing shows that it is everybody's")
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize("mode", ["rw", "ro"])
@pytest.mark.parametrize("name", ["hub-user-ann", "ann.d", "Ann", "5f3a9c", "h/user_ann/files"])
@pytest.mark.parametrize("others", [[], ["bob"], ["bob", "cy"]])
def test_a_directory_that_one_user_has_is_never_everybodys(name, mode, others):
    ann = of_user("ann", f"-v{DATA}/{name}:/home/me:{mode}")
    result = imported(ann, *map(of_user, others))
    assert (refused(result), host_paths(result)) == ([f"{DATA}/{name}"], ["/u/{user}"])


@pytest.mark.parametrize("volume", [same_path("notes"), same_path("notes", "ro")])
def test_two_agents_of_one_user_do_not_show_that_anything_is_everybodys(volume):
    extra = (volume, "-eTOKEN=mine", "-lowner=7")
    result = imported(*(of_agent("7", name, same_path(f"b/{name}"), *extra) for name in "xy"))
    assert refused(result) == [f"{DATA}/b/{{agent}}", f"{DATA}/notes"]
    names = [secret["metadata"]["name"] for secret in result.secrets]
    assert names == ["p-user.7.agent.x", "p-user.7.agent.y"]
    assert "metadata" not in result.objects[0]["spec"]["template"]


def test_a_read_only_directory_that_most_have_is_not_given_to_the_rest():
    def fleet():
        return [*(of_user(user, same_path("payroll", "ro")) for user in "ab"), of_user("c")]

    assert refused(imported(*fleet())) == [f"{DATA}/payroll"]
    ignored = imported(*fleet(), ignore=[f"{DATA}/pay*"])
    assert (refused(ignored), host_paths(ignored)) == ([], ["/u/{user}"])
    assert f"ignored: {DATA}/payroll" in remarks(ignored)
    assert host_paths(imported(*fleet(), shared=[f"{DATA}/payroll/"])) == ["/payroll", "/u/{user}"]


def test_the_admin_says_what_is_everybodys():
    container = of_user("7", same_path("skills"), "-eAPI_KEY=k", "-eTOKEN=t")
    result = imported(container, shared=[f"{DATA}/skills", "API_KEY"])
    assert (refused(result), host_paths(result)) == ([], ["/skills", "/u/{user}"])
    data = {secret["metadata"]["name"]: secret["stringData"] for secret in result.secrets}
    assert data == {"p-env": {"API_KEY": "k"}, "p-user.7": {"TOKEN": "t"}}


def test_a_workspace_gets_no_wildcard_unless_the_admin_gives_it():
    def fleet():
        team = same_path("w/oc_team")
        return [of_user("a", team, same_path("w/oc_solo")), of_user("b", team), of_user("c")]

    def allowed(result):
        return [rule["path"] for rule in result.objects[0]["spec"]["workspaces"]["allow"]]

    result = imported(*fleet(), shared=["oc_*"])  # not a path, so it names nothing
    assert (refused(result), allowed(result)) == ([f"{DATA}/w/oc_solo"], ["oc_team"])
    result = imported(*fleet(), shared=[f"{DATA}/w/oc_*"])
    assert (refused(result), allowed(result)) == ([], ["oc_*"])
    assert specs(result.objects, "UserRuntime")["user-a"]["workspaces"] == ["oc_solo", "oc_team"]


def test_what_only_a_stopped_container_has_is_named():
    running = [of_user(user, same_path(f"home/user_{user}")) for user in "78"]
    stopped = of_user("9", same_path("home/user_9"), "-eLEVEL=3", "--memory=1g")
    stopped.running = False
    result = imported(*running, stopped)
    assert specs(result.objects, "UserRuntime")["user-7"]["workspaces"] == ["user_7"]
    for name in ("workspace user_9", "env", "resources"):
        assert f"its own {name}: it is stopped, and gets no runtime (c-9)" in remarks(result)


def test_one_users_arguments_are_not_given_to_future_users():
    result = imported(of_user("a", command=["--id=17"]), of_user("b", command=["--id=52"]))
    assert "args" not in main_container(result.objects)
    assert [s["args"] for s in specs(result.objects, "UserRuntime").values()] == [
        ["--id=17"],
        ["--id=52"],
    ]


def test_a_user_with_many_agents_does_not_make_a_value_the_usual_one():
    many = [of_agent("7", name, "-eACCOUNT=first") for name in "xyz"]
    result = imported(*many, of_agent("8", "x", "-eACCOUNT=second"))
    assert "env" not in main_container(result.objects)


def test_a_name_that_stands_in_many_places_is_replaced_in_all():
    result = imported(of_user("ann", command=["ann"] * 20))
    assert main_container(result.objects)["args"] == ["{user}"] * 20


def test_a_container_is_not_made_root_because_the_others_are():
    result = imported(of_user("a"), of_user("b"), of_user("c", "--user=1000:1000"))
    assert refused(result) == ["securityContext"]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["podman", "run", "--replace", "--user=1000:1000", "img"], "--replace is not"),
        (["docker", "run", "--usr", "1000", "img"], "--usr is not"),
        (["docker", "run", "--token=hunter2", "img"], "--token is not"),
        (["docker", "run", "-dx", "img"], "-x is not"),
        (["docker", "run", "--e", "A=1", "img"], "--e is not"),
        (["docker", "--context", "prod", "run", "img"], "--context is not"),
        (["docker run -v /a:/b img"], "each word as an argument"),
        (["-v", "$HOME/a:/a", "img"], "HOME/a:/a is not"),
        (["-v", "~/a:/a", "img"], "~/a:/a is not"),
        (["--mount", "type=bind,src=/a,dst=b", "img"], "destination"),
        (["--entrypoint", '["sh", "-c"]', "img"], "--entrypoint takes"),
        (["--entrypoint", "", "img"], "--entrypoint takes"),
        (["--user"], "--user needs a value"),
    ],
)
def test_a_command_line_that_is_not_understood_is_refused(words, named):
    with pytest.raises(Problem, match=named):
        parsed(*words)


@pytest.mark.parametrize(
    ("option", "name"),
    [
        (f"-v{DATA}/x/7:/x:readonly", "mount-option=readonly"),
        (f"--mount=type=bind,src={DATA}/x/7,dst=/x,rw=false", "mount-option=rw=false"),
        ("--mount=type=image,src=tools,dst=/x", "mount-type=image"),
        (f"-v{DATA}/{{user}}:/x", f"{DATA}/{{user}}"),
    ],
)
def test_a_mount_that_is_not_understood_is_refused(option, name):
    assert refused(imported(of_user("7", option))) == [name]


def test_an_empty_entrypoint_puts_the_images_aside():
    main = main_container(imported(of_user("7", "--entrypoint", "", command=["a", "b"])).objects)
    assert (main["command"], "args" in main) == (["a", "b"], False)


@pytest.mark.parametrize(
    ("options", "command", "warned"),
    [
        ([], ["python", "-u", "app.py"], True),
        (["--userns=host", "--user="], ["--user=5"], True),
        (["-du1000:1000"], [], False),
        (["--user", "root"], [], False),
    ],
)
def test_the_warning_about_root(options, command, warned):
    result = imported(of_user("7", *options, command=command))
    assert ("the pod runs as root" in remarks(result)) is warned


def test_a_program_is_process_1_if_it_was():
    result = imported(of_user("7"))
    assert pod_spec(result.objects)["shareProcessNamespace"] is False
    assert "stays process 1" in remarks(result)
    result = imported(of_user("7", "--init"))
    assert "shareProcessNamespace" not in pod_spec(result.objects)
    assert "process 1" not in remarks(result)


@pytest.mark.parametrize(
    ("option", "remark"),
    [
        ("--user=4294967295:0", "--user 4294967295"),
        ("--user=1000", "the image's group for user 1000"),
        ("--add-host=my_db:10.0.0.1", "--add-host my_db:10.0.0.1"),
        ("--add-host=h:host-gateway", "--add-host h:host-gateway"),
        ("--tmpfs=/t:size=50%", "--tmpfs size=50%"),
    ],
)
def test_what_a_pod_cannot_say_is_named(option, remark):
    result = imported(of_user("7", option))
    assert f"not carried: {remark}: " in remarks(result)
    assert pod_spec(result.objects)["securityContext"].get("runAsUser", 0) < 2**31
    assert "hostAliases" not in pod_spec(result.objects)


def test_podman_grants_fewer_capabilities():
    main = main_container(imported(parsed("podman", "run", *OWN, "img")).objects)
    added = set(main["securityContext"]["capabilities"]["add"])
    assert (len(added), added & {"AUDIT_WRITE", "MKNOD", "NET_RAW"}) == (11, set())


def test_an_import_that_fails_late_leaves_no_secrets_file(tmp_path):
    options = (*IMPORT, "--secrets-file", tmp_path / "secrets.yaml")
    invalid = plugin(*options, "--profile=Not_A_Name", "--", *OWN, "-eTOKEN=x", "img", status=1)
    assert "cannot be applied" in invalid.stderr
    with open("/dev/full", "w") as full:
        command = [PROGRAM, *options, "-f", FIXTURES / "per-user.inspect.json"]
        unwritten = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert "No space left" in unwritten.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("per_agent", [False, True])
def test_both_layouts_of_the_platform_import_whole(per_agent):
    own = ["users", "workspace", "runtime", "deps", "userskills", "uploads"]
    layout = {f"{kind}/{{user}}": "rw" for kind in own}
    if per_agent:
        layout |= {"runtime/channels/{user}/{agent}": "rw", "skill-views/{user}/{agent}": "ro"}
        layout |= {"share/agent-experience/{agent}": "rw", "share/agents/{agent}": "rw"}
    else:
        layout |= {"channels/{user}": "rw", "skills": "rw", "share": "ro"}

    def container(user, agent):
        volumes = [same_path(p.format(user=user, agent=agent), mode) for p, mode in layout.items()]
        chat = same_path(f"workspace/dingtalk-chat/main/p2p-{user}")
        labels = [f"-lmao.user={user}", *[f"-lmao.agent={agent}"] * per_agent]
        return parsed(*labels, *volumes, chat, f"-v{DATA}/tmp/{user}:/tmp", "--pids-limit=512", "i")

    result = imported(container("7", "1"), container("8", "1"), container("9", "2"))
    assert refused(result) == []
    assert set(host_paths(result)) == {"/tmp/{user}", *(f"/{path}" for path in layout)}
    assert result.objects[0]["spec"]["workspaces"] == {
        "root": f"{DATA}/workspace",
        "allow": [{"path": "dingtalk-chat/main/p2p-{user}"}],
    }
