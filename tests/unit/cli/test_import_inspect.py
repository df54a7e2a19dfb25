"""`docker inspect`, as other engines print it and as people save it."""

import json

import pytest

from dev.record_docker import FIXTURES
from tests.unit.cli.importing import imported, main_container, refused
from userruntime.cli.docker.inspect import read_inspect
from userruntime.cli.flags import Problem

TEXT = (FIXTURES / "per-user.inspect.json").read_text().replace("hello", "héllo 🙂")
ENTRIES = json.loads(TEXT)


def read(*files):
    return read_inspect([(data, "c.json") for data in files])


def edited(path, value):
    """The recorded entries, with one field of the first container replaced."""
    entries = json.loads(TEXT)
    *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
    holder = entries[0]
    for step in parents:
        holder = holder[step]
    holder[last] = value
    return json.dumps(entries).encode()


def first_with(config, image):
    entry = ENTRIES[0] | {"Config": ENTRIES[0]["Config"] | config}
    images = [] if image is None else [ENTRIES[-1] | {"Config": image}]
    (container,) = read(json.dumps([entry, *images]).encode())
    return container


@pytest.mark.parametrize(
    "files",
    [
        [TEXT.encode("utf-8-sig")],
        [TEXT.replace("\n", "\r\n").encode("utf-16")],
        [json.dumps(ENTRIES, sort_keys=True, separators=(",", ":")).encode()],
        ["\n".join(map(json.dumps, ENTRIES)).encode()],
        ["".join(json.dumps([entry]) for entry in ENTRIES).encode()],
        [json.dumps(ENTRIES[:-1]).encode(), json.dumps(ENTRIES[-1]).encode()],
        [TEXT.encode(), TEXT.encode()],
    ],
    ids=["bom", "powershell", "escaped", "lines", "appended", "image-apart", "twice"],
)
def test_the_way_it_was_saved_makes_no_difference(files):
    containers = read(*files)
    assert containers == read(TEXT.encode())
    assert containers[0].env["GREETING"].startswith('"héllo 🙂"')
    assert "PATH" not in containers[0].env


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("cp1252", "ignore"),
        TEXT.encode()[:-100],
        TEXT.encode() + b"Error: No such object: x\n",
        b"[" * 100_000,
        b"[7]",
        b'{"ID": "from docker ps"}',
    ],
    ids=["ansi", "cut", "stderr", "deep", "number", "ps"],
)
def test_a_damaged_file_is_refused(data):
    with pytest.raises(Problem, match=r"c\.json is not the JSON of `docker inspect`"):
        read(data)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        *((f"Config.{key}", "a b") for key in ("Entrypoint", "Cmd", "Env", "Labels", "Tty")),
        *((f"Config.{key}", 7) for key in ("User", "Image", "WorkingDir", "OpenStdin")),
        *((f"HostConfig.{key}", "ALL") for key in ("CapAdd", "CapDrop", "SecurityOpt", "Tmpfs")),
        *((f"HostConfig.{key}", [7]) for key in ("GroupAdd", "ExtraHosts", "Mounts")),
        *((f"HostConfig.{key}", "1") for key in ("Memory", "MemoryReservation", "ShmSize")),
        *((f"HostConfig.{key}", True) for key in ("NanoCpus", "CpuQuota", "CpuPeriod")),
        *((f"HostConfig.{key}", "false") for key in ("ReadonlyRootfs", "Init")),
        *((f"Mounts.0.{key}", 0) for key in ("Type", "Source", "Destination", "RW", "Mode")),
        *((key, 7) for key in ("Id", "Name", "Image", "State", "Mounts", "Config", "HostConfig")),
        ("HostConfig.Mounts.0.TmpfsOptions", {"SizeBytes": "1m"}),
        ("HostConfig.Memory", -1),
        ("Config.StopTimeout", "10"),
        ("Config.Labels", {"user": 7}),
        ("Config.Env", {"A": "hunter2"}),
        ("Config.Env", ["A=hunter2\ud83d"]),
        ("State.Running", "false"),
    ],
)
def test_a_field_of_another_type_is_refused_by_name(path, value):
    with pytest.raises(Problem, match=rf"^c\.json: .*{path.split('.')[-1]}") as caught:
        read(edited(path, value))
    assert "hunter2" not in str(caught.value)


def test_an_engine_that_does_not_print_a_field_is_refused():
    config = {key: value for key, value in ENTRIES[0]["Config"].items() if key != "User"}
    with pytest.raises(Problem, match="mao-user-71: User is missing"):
        read(edited("Config", config))


def test_an_unknown_field_is_refused_if_it_is_set():
    assert refused(imported(*read(edited("HostConfig.Novel", [])))) == []
    data = edited("HostConfig.Novel", ["x"])
    assert refused(imported(*read(data))) == ["Novel"]
    assert refused(imported(*read(data), ignore=["Novel"])) == []


@pytest.mark.parametrize(
    ("entrypoint", "cmd", "image", "expected"),
    [
        (None, ["a"], {"Entrypoint": ["e"]}, (["a"], [])),
        ([""], ["a"], {"Entrypoint": ["e"]}, (["a"], [])),
        ([], ["a"], None, (["a"], [])),
        (None, ["a"], {"Cmd": ["c"]}, ([], ["a"])),
        (["e"], ["c"], {"Entrypoint": ["e"], "Cmd": ["c"]}, ([], [])),
        (["e"], None, {"Entrypoint": ["e"], "Cmd": ["c"]}, (["e"], [])),
        (["x"], ["c"], {"Entrypoint": ["e"], "Cmd": ["c"]}, (["x"], ["c"])),
        ("sleep", ["infinity"], None, (["sleep"], ["infinity"])),
        ("", ["a"], None, (["a"], [])),
    ],
)
def test_the_pod_runs_the_words_that_the_container_ran(entrypoint, cmd, image, expected):
    main = main_container(
        imported(first_with({"Entrypoint": entrypoint, "Cmd": cmd}, image)).objects
    )
    assert (main.get("command", []), main.get("args", [])) == expected


def test_what_podman_prints():
    joined, cleared = read((FIXTURES / "podman.inspect.json").read_bytes())
    assert (joined.entrypoint, joined.cmd, joined.init) == ([], ["sleep", "7"], False)
    assert (cleared.entrypoint, cleared.cmd, cleared.init) == (["sleep", "8"], [], True)
    result = imported(joined)
    assert refused(result) == []
    capabilities = main_container(result.objects)["securityContext"]["capabilities"]
    assert (len(capabilities["add"]), "NET_RAW" in capabilities["add"]) == (11, False)
    entry = json.loads((FIXTURES / "podman.inspect.json").read_text())[0]
    assert read(json.dumps(entry).encode())[0].entrypoint == ["env", "A=a b"]
