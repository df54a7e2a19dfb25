"""Records the fixtures of `import docker` from real engines: `python -m dev.record_docker`."""

import json
import shlex
import tempfile
from pathlib import Path

from dev import tools
from dev.docker_daemon import IMAGE, Docker, docker_daemon
from dev.images import stock
from dev.shell import REPOSITORY, run

FIXTURES = REPOSITORY / "tests/fixtures/docker"
ROOT = "/opt/mao-data/docker-host"
_ENV_FILE = '# for every container\nLANG=C.UTF-8\nGREETING="hello" $(HOME) $$\n'
# What one container sees. The test runs the same script in its pod.
_SURVEY = (
    "id -u; id -g; pwd; grep CapEff /proc/self/status; grep backend /etc/hosts | xargs;"
    " env | grep -E '^(MAO_|LANG|GREETING|HOME)' | sort;"
    f" find {ROOT} /tmp -type f | sort | while read -r file; do"
    ' echo "$file $(cat "$file") $(touch "$file" 2>/dev/null && echo rw || echo ro)"; done;'
    " touch /x 2>/dev/null && echo root rw || echo root ro; stat -f -c %T /scratch"
)
# User names are cluster-wide, so these are in no other test or example.
_WORKSPACES = {
    "71": ["feishu-chat/main/private-71", "feishu-chat/main/oc_team"],
    "72": ["feishu-chat/main/oc_team"],
    "kim": [],
    "73": [],
}


def _volumes(*paths: str, mode: str = "") -> list[str]:
    return [f"--volume={ROOT}/{path}:{ROOT}/{path}{mode}" for path in paths]


def _per_user(user: str) -> list[str]:
    memory = "512m" if user == "72" else "256m"
    return [
        *("-d", "--name", f"mao-user-{user}", "--label", f"mao.user={user}", "-l", "tier=agents"),
        *("--memory", memory, "--cpus", "2", "--pids-limit", "512", "--network", "bridge"),
        *("--add-host", "backend:10.0.0.5", "--restart", "no", "--cap-drop", "NET_RAW"),
        *(
            "--env-file",
            "common.env",
            "-e",
            f"MAO_CONTAINER_USER_ID={user}",
            "-e",
            "MAO_WORKERS=71",
        ),
        *("-e", f"HOME={ROOT}/workspace/{user}", "-e", f"MAO_CHANNEL_TOKEN=not-real-{user * 3}"),
        *("-e", "MAO_MODEL_API_KEY=not-real-shared", "-w", f"{ROOT}/workspace/{user}"),
        *_volumes(f"uploads/{user}", f"workspace/{user}", "skills"),
        *_volumes(*(f"workspace/{path}" for path in _WORKSPACES[user])),
        *("-v", f"{ROOT}/tmp/{user}:/tmp", "--read-only", "--shm-size", "128m"),
        *("--mount", f"type=bind,source={ROOT}/share,target={ROOT}/share,readonly"),
        *("--tmpfs", "/scratch:size=16m", "--entrypoint", "sleep", IMAGE, "infinity"),
    ]


def _per_agent(user: str, agent: str) -> list[str]:
    return [
        *("-dit", f"--name=mao-{user}-{agent}", f"-lmao.user={user}", f"-lmao.agent={agent}"),
        *("-u", "1000:1000", "--group-add", "33", "--security-opt", "no-new-privileges"),
        *("--cap-drop=ALL", "--stop-timeout=3", "--dns=10.0.0.53", "--ulimit", "nofile=512:512"),
        *("--hostname=sandbox", "--health-cmd=true", "--restart=always", "-p", "8080"),
        *_volumes(f"runtime/{user}", f"runtime/channels/{user}/{agent}", f"agents/{agent}"),
        *_volumes(f"skill-views/{user}/{agent}", mode=":ro"),
        *("-v", "/opt/mao/dist:/opt/mao/dist:ro", "-v", "cache:/cache", "-v", "/anonymous"),
        *(IMAGE, "sh", "-c", "sleep infinity", f"--agent={agent}", "--token", "not-real-argument"),
    ]


def _files() -> dict[str, str]:
    own = [f"{kind}/{user}" for kind in ("uploads", "workspace", "tmp") for user in _WORKSPACES]
    chats = [f"workspace/{path}" for paths in _WORKSPACES.values() for path in paths]
    return {f"{ROOT}/{one}/note.txt": f"in {one}" for one in [*own, *chats, "share", "skills"]}


def _record(docker: Docker, name: str, commands: list[list[str]], stop: str) -> None:
    env_file = str(FIXTURES / "common.env")
    started = [
        docker.run("run", *(env_file if word == "common.env" else word for word in words)).strip()
        for words in commands
    ]
    docker.run("stop", "--time=0", stop)
    (FIXTURES / f"{name}.inspect.json").write_text(docker.run("inspect", *started, IMAGE))
    _save(f"{name}.commands.json", commands)


def record_podman() -> None:
    """Creates containers and starts none, in namespaces that hold all that podman writes."""
    tools.apt("libdevmapper1.02.1", "libgpgme11", "libseccomp2", "libsubid4")
    unpacked = tools.unpacked("podman", "conmon", "runc", "golang-github-containers-common")
    create = "podman create --network=none --name=mao-{0} -l mao.user={0} -v /opt/mao-data/u/{0}:/u"
    with stock.root_filesystem() as root:
        script = [
            f"export PATH={unpacked}/usr/bin:{unpacked}/usr/sbin:$PATH STORAGE_DRIVER=vfs",
            "for path in /run /var/lib /var/tmp /dev/shm /opt; do mount -t tmpfs none $path; done",
            "mkdir -p /opt/mao-data/u/7 /opt/mao-data/u/8",
            f"tar -cf /run/image.tar -C {shlex.quote(str(root))} .",
            f"podman import --signature-policy={unpacked}/etc/containers/policy.json"
            """ --change='ENTRYPOINT ["env", "A=a b"]' /run/image.tar runtime >&2""",
            f"{create.format(7)} --tmpfs /t:size=1m runtime sleep 7 >&2",
            f"{create.format(8)} --init --init-path=/bin/true --entrypoint= runtime sleep 8 >&2",
            "podman inspect mao-7 mao-8 runtime",
        ]
        text = run("unshare", "--mount", "--net", "sh", "-ec", "\n".join(script))
    _save("podman.inspect.json", json.loads(text))


def _save(name: str, value: object) -> None:
    (FIXTURES / name).write_text(json.dumps(value, indent=1) + "\n")


def main() -> None:
    FIXTURES.mkdir(parents=True, exist_ok=True)
    (FIXTURES / "common.env").write_text(_ENV_FILE)
    with tempfile.TemporaryDirectory() as directory, docker_daemon(Path(directory)) as docker:
        for path, text in _files().items():
            file = docker.opt / Path(path).relative_to("/opt")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        bystander = [
            "-d",
            "--name=web",
            "-v",
            f"{ROOT}/uploads:/srv:ro",
            IMAGE,
            "sleep",
            "infinity",
        ]
        _record(docker, "per-user", [*map(_per_user, _WORKSPACES), bystander], stop="mao-user-73")
        seen = {
            user: docker.run("exec", f"mao-user-{user}", "sh", "-c", _SURVEY)
            for user in ("71", "72", "kim")
        }
        _save("per-user.seen.json", {"files": _files(), "script": _SURVEY, "seen": seen})
        pairs = [("7", "7"), ("7", "3"), ("8", "3")]
        _record(docker, "per-agent", [_per_agent(*pair) for pair in pairs], stop="mao-8-3")
    record_podman()


if __name__ == "__main__":
    main()
