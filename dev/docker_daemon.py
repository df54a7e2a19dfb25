"""A real docker daemon in private namespaces. It never touches the machine's own docker."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dev import tools
from dev.cluster.cgroups import Cgroup
from dev.cluster.node import mount_own_system
from dev.cluster.processes import DIE_WITH_PARENT, NEW_MACHINE, Daemon, reap_orphans
from dev.images import stock
from dev.shell import REPOSITORY, Argument, Unavailable, run, succeeds, wait_for

IMAGE = "busybox:stable"


@dataclass(frozen=True)
class Docker:
    directory: Path
    recent: bool = False
    """Use Debian 14's Docker: Debian 12's cannot start a kind node if root lacks a capability."""

    @property
    def socket(self) -> Path:
        return self.directory / "sock"

    @property
    def client(self) -> Path:
        if self.recent:
            return tools.from_suite("forky", "docker-cli") / "usr/bin/docker"
        return tools.unpacked("docker.io") / "usr/bin/docker"

    def program_directories(self) -> list[Path]:
        if self.recent:
            return [
                tools.from_suite("forky", "docker.io") / "usr/sbin",
                tools.from_suite("forky", "containerd") / "usr/bin",
                tools.conda("runc=1.4") / "bin",
            ]
        old = tools.unpacked("containerd", "runc")
        return [tools.unpacked("docker.io") / "usr/sbin", old / "usr/bin", old / "usr/sbin"]

    def enter(self, namespace: str) -> list[Argument]:
        """Put before a command, this runs it in the daemon's "net" or "mount" namespace."""
        return ["nsenter", f"--target={(self.directory / 'pid').read_text()}", f"--{namespace}"]

    @property
    def opt(self) -> Path:
        """What the daemon sees as /opt."""
        return self.directory / "opt"

    @property
    def command(self) -> list[Argument]:
        """The docker client, bound to this daemon."""
        return [self.client, f"--config={self.directory}/client", f"--host=unix://{self.socket}"]

    def run(self, *arguments: Argument) -> str:
        return run(*self.command, *arguments)


@contextmanager
def docker_daemon(directory: Path, *, recent: bool = False) -> Iterator[Docker]:
    """A daemon that has `IMAGE`. Keep `directory` short, for it holds a socket."""
    if os.geteuid() != 0:
        raise Unavailable("a docker daemon needs root")
    tools.apt("iproute2", "iptables", "libseccomp2", "libdevmapper1.02.1")
    docker = Docker(directory.resolve(), recent)
    docker.opt.mkdir(parents=True, exist_ok=True)
    path = ":".join([*map(str, docker.program_directories()), tools.SYSTEM_PATH])
    _write_settings(docker)

    own = Cgroup.own()
    cgroup = own.child(f"userruntime-docker-{os.urandom(4).hex()}")
    launcher = [*DIE_WITH_PARENT, *NEW_MACHINE, *cgroup.launcher(), "unshare", "--cgroup"]
    program = ["env", f"--chdir={REPOSITORY}", f"PATH={path}", sys.executable, "-m", __name__]
    daemon = Daemon([*launcher, *program, docker.directory], docker.directory / "dockerd.log")
    try:
        cgroup.create()
        (docker.directory / "pid").write_text(str(daemon.start()))
        wait_for("dockerd", lambda: daemon.require_running() and succeeds(*docker.command, "info"))
        _import_busybox(docker)
        yield docker
    finally:
        daemon.kill()
        cgroup.remove()
        own.take_controllers_back()


def _write_settings(docker: Docker) -> None:
    settings: dict[str, object] = {
        "hosts": [f"unix://{docker.socket}"],
        "data-root": f"{docker.directory}/state",
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
    }
    if not docker.recent:
        settings |= {"deprecated-key-path": f"{docker.directory}/key.json", "oom-score-adjust": 0}
    (docker.directory / "daemon.json").write_text(json.dumps(settings))


def _import_busybox(docker: Docker) -> None:
    archive = docker.directory / "busybox.tar"
    with stock.root_filesystem() as root:
        run("tar", "--create", f"--file={archive}", f"--directory={root}", ".")
    docker.run("import", f"--change=ENV {stock.PATH}", '--change=CMD ["sh"]', archive, IMAGE)


def _serve(docker: Docker) -> None:
    """The first process of the daemon's namespaces."""
    mount_own_system()
    run("ip", "link", "set", "lo", "up")
    # dockerd would raise the machine's limit on keys. The network's settings are its own.
    run("mount", "--bind", "-o", "ro", "/proc/sys/kernel", "/proc/sys/kernel")
    run("mount", "--bind", docker.opt, "/opt")
    argv = ["dockerd", f"--config-file={docker.directory}/daemon.json"]
    dockerd = Daemon(argv, docker.directory / "dockerd.log")
    dockerd.start()
    while dockerd.running:
        reap_orphans()
        time.sleep(0.2)


if __name__ == "__main__":
    _serve(Docker(Path(sys.argv[1])))
