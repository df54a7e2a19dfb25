"""Runs make as a newcomer would: no root, a fresh clone, an empty cache, Docker and no kind."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from dev import tools
from dev.cluster.processes import DIE_WITH_PARENT
from dev.docker_daemon import Docker, docker_daemon
from dev.images import kind_node
from dev.shell import REPOSITORY, Argument, Failure, run, say

UID = 54321  # no account has to exist
# What a machine may need to reach its package mirrors.
_KEPT_VARIABLES = re.compile(r"PIP_.*|SSL_CERT_.*|NODE_EXTRA_CA_CERTS|PYTEST_ADDOPTS|(?i:.*_proxy)")


def make(*goals: str) -> None:
    """In a clone of HEAD, so commit first."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        docker_daemon(Path(scratch, "docker"), recent=True) as docker,
    ):
        os.chmod(scratch, 0o755)
        _prepare_for_kind(docker)
        kind_node.provide_images(docker)
        home = Path(scratch, "home")
        command = _set_up_user(home, docker)
        say(f"Running `make {' '.join(goals)}` as uid {UID}")
        for arguments in (goals, ["cluster-down"]):
            _run_with_ports_forwarded(docker, [*command, "make", *arguments])
        if left := run("find", home, "!", "-uid", str(UID)):
            raise Failure(f"the user cannot delete what is left:\n{left}")


def _prepare_for_kind(docker: Docker) -> None:
    # The nodes' DNS must fail at once, and not wait for the machine's server.
    (resolver := docker.directory / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    run(*docker.enter("mount"), "mount", "--bind", resolver, "/etc/resolv.conf")
    # kind mounts /lib/modules, and Docker would create that directory on the machine.
    (docker.directory / "lib/modules").mkdir(parents=True)
    layers = f"lowerdir={docker.directory}/lib:/usr/lib"
    run(*docker.enter("mount"), "mount", "-t", "overlay", "-o", layers, "overlay", "/usr/lib")


def _set_up_user(home: Path, docker: Docker) -> list[Argument]:
    """Returns what to put before a command, to run it as that user in their clone."""
    run("git", "clone", "--quiet", "--no-hardlinks", REPOSITORY, home / "clone")
    for name in ("bin", "tmp", ".docker/cli-plugins"):
        (home / name).mkdir(parents=True)
    shutil.copy(docker.client, home / "bin")
    tools.install_conda((tools.python_spec(tools.NEWEST_PYTHON),), home / "python")
    (home / "bin/python3").symlink_to(home / "python/bin/python3")
    buildx = tools.from_suite("forky", "docker-buildx") / "usr/libexec/docker/cli-plugins"
    shutil.copy(buildx / "docker-buildx", home / ".docker/cli-plugins")
    run("chown", "--recursive", f"{UID}:{UID}", home, docker.socket)
    variables = {
        **{name: value for name, value in os.environ.items() if _KEPT_VARIABLES.fullmatch(name)},
        "DOCKER_HOST": f"unix://{docker.socket}",
        "HOME": home,
        "PATH": f"{home}/bin:/usr/bin:/bin",
        "TMPDIR": home / "tmp",
        "USER": "newcomer",
    }
    return [
        *("setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups", "--pdeathsig=TERM"),
        *("env", "--ignore-environment", f"--chdir={home}/clone"),
        *(f"{name}={value}" for name, value in variables.items()),
    ]


def _run_with_ports_forwarded(docker: Docker, command: list[Argument]) -> None:
    """The daemon publishes kind's API server in its own network, and the user is in ours."""
    forwarded: set[str] = set()
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL))
        stack.callback(process.terminate)
        while process.poll() is None:
            ports = set(re.findall(r"127\.0\.0\.1:(\d+)", docker.run("ps", "--format={{.Ports}}")))
            for port in ports - forwarded:
                stack.callback(stack.enter_context(_forwarder(docker, int(port))).kill)
            forwarded |= ports
            time.sleep(2)
    if process.returncode:
        raise Failure(f"make ended with status {process.returncode}")


def _forwarder(docker: Docker, port: int) -> subprocess.Popen[bytes]:
    with socket.create_server(("127.0.0.1", port), backlog=1024) as listener:
        program = (sys.executable, "-m", "dev.cluster.forwarder", str(listener.fileno()))
        return subprocess.Popen(
            [*DIE_WITH_PARENT, *docker.enter("net"), *program], pass_fds=[listener.fileno()]
        )
