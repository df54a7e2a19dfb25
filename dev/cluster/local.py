"""The local cluster as its users see it: start, stop, load images, and cause faults."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from dev import tools
from dev.cluster import cgroups, dns, node_config
from dev.cluster.base import Cluster
from dev.cluster.layout import Node, State
from dev.cluster.standalone import require_linux
from dev.images import product, stock
from dev.images.oci import Image
from dev.shell import REPOSITORY, Argument, Failure, Unavailable, last_lines, run, say, wait_for

_CONTROL_PLANE_PROGRAMS = {
    "apiserver": "kube-apiserver",
    "controller-manager": "kube-controller-manager",
    "etcd": "etcd",
    "scheduler": "kube-scheduler",
}
_NODE_PROGRAMS = ("containerd", "kube-proxy", "kubelet")
_CTR = ("ctr", "--namespace=k8s.io")


class LocalCluster(Cluster):
    def is_up(self) -> bool:
        return self.supervisor_pid() is not None

    def supervisor_pid(self) -> int | None:
        with suppress(FileNotFoundError), self.layout.supervisor_lock.open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read())
        return None

    def kill(self, component: str, node: int | str | None = None) -> None:
        """SIGKILL a component, and return once its successor runs. It may not be ready yet."""
        if component in _NODE_PROGRAMS and node is not None:
            cgroup, program = self._system_cgroup(node), component
        elif component in _CONTROL_PLANE_PROGRAMS and node is None:
            cgroup, program = self._cgroup("control-plane"), _CONTROL_PLANE_PROGRAMS[component]
        else:
            raise ValueError(
                f"give one of {', '.join(_CONTROL_PLANE_PROGRAMS)} with no node,"
                f" or one of {', '.join(_NODE_PROGRAMS)} with a node"
            )
        victim = _find(cgroup, program)
        if victim is None:
            raise Failure(f"{component} is not running")
        os.kill(victim, signal.SIGKILL)
        wait_for(f"a new {component}", lambda: _find(cgroup, program) not in (None, victim))

    @contextmanager
    def frozen_api_server(self) -> Iterator[None]:
        """It takes connections and answers nothing, until the block ends."""
        pid = _find(self._cgroup("control-plane"), "kube-apiserver")
        if pid is None:
            raise Failure("the API server is not running")
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def set_cable(self, node: int | str, *, connected: bool) -> None:
        """A node that is cut off runs on, and all its packets are dropped."""
        for rule in (["INPUT", "-i"], ["OUTPUT", "-o"]):
            verb = "--delete" if connected else "--insert"
            self.run_on_node(node, ["iptables", "--wait", verb, *rule, "eth0", "-j", "DROP"])

    def stop_node(self, node: int | str) -> None:
        """Cut the power: every process of the node dies and /run is lost. Its disks stay."""
        target = self._node(node)
        target.powered_off.touch()
        wait_for(f"{target.name} to stop", lambda: not self._cgroup(target.name).exists())
        target.boot_id.unlink(missing_ok=True)

    def start_node(self, node: int | str) -> None:
        """Boot a stopped node, and return once it is Ready."""
        target = self._node(node)
        target.powered_off.unlink(missing_ok=True)
        self._wait_for(f"{target.name} to be Ready", lambda: self._is_ready(target))

    def wait_until_ready(self) -> None:
        """Wait for the API server, and for every node that is switched on."""
        self._wait_for("the API server", lambda: self.kubectl("get", "--raw=/readyz"))
        for node in self._running_nodes():
            self.start_node(node.number)

    def compact_etcd(self) -> None:
        """Discard etcd's history. The API server's watch cache keeps its own until it restarts."""
        inside = _find(self._cgroup("control-plane"), "etcd")
        etcdctl = ("nsenter", f"--target={inside}", "--net", str(tools.binary("etcdctl")))
        # A write makes a new revision, so that there is always something to compact.
        written = json.loads(run(*etcdctl, "put", "/compaction", "", "--write-out=json"))
        run(*etcdctl, "compact", "--physical", str(written["header"]["revision"]))

    def node_command(self, node: int | str, argv: Sequence[Argument]) -> list[Argument]:
        pids = [pid for pid in self._system_cgroup(node).pids() if _is_first_process(pid)]
        if not pids:
            raise Failure(f"{self._node(node).name} is not running")
        namespaces = ("--mount", "--net", "--pid", "--uts", "--ipc")
        path = f"PATH={node_config.PATH}"
        return ["nsenter", f"--target={pids[0]}", *namespaces, "env", path, *argv]

    def load(self, image: Image, names: Sequence[str]) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: self._load_on(node, image, names), self._running_nodes()))

    def load_product(self) -> str:
        image = product.build()
        self.load(image, [f"docker.io/library/{product.NAME}"])
        return image.id

    def _load_on(self, node: Node, image: Image, names: Sequence[str]) -> None:
        listing = self.run_on_node(node.number, [*_CTR, "images", "list"])
        digests = {row[0]: row[2] for row in map(str.split, listing.splitlines())}
        if all(digests.get(name) == image.manifest_digest for name in names):
            return
        present = self.run_on_node(node.number, [*_CTR, "content", "list", "--quiet"]).split()
        with tempfile.NamedTemporaryFile(dir=node.directory / "var-lib") as archive:
            image.write_archive(Path(archive.name), names, omit=present)
            on_node = Path("/var/lib", Path(archive.name).name)
            self.run_on_node(node.number, [*_CTR, "images", "import", on_node])

    def _start(self, nodes: int) -> None:
        _install_requirements()
        images = [(stock.pause(), [stock.PAUSE]), (stock.busybox(), stock.BUSYBOX_NAMES)]
        self.layout.create(State(provider="local", nodes=nodes))
        say(f"Starting a local cluster in {self.directory} (nodes: {nodes})")
        self.layout.control_plane.write_files()
        dns.write_files(self.layout.control_plane)
        for node in self.layout.nodes():
            node.logs.mkdir(exist_ok=True)
            node_config.write(node, self.layout.control_plane)
        self._start_supervisor()
        self.wait_until_ready()
        for image, names in images:
            self.load(image, names)
        self._wait_for("the controllers", lambda: self.kubectl("get", "serviceaccount", "default"))

    def _start_supervisor(self) -> None:
        argv = [sys.executable, "-m", "dev.cluster.supervisor", str(self.directory)]
        if cgroups.is_v2() and Path("/run/systemd/system").exists():
            # systemd owns the tree, and lets others manage only a part that it has delegated.
            argv = ["systemd-run", "--scope", "--quiet", "--collect", "-p", "Delegate=yes", *argv]
        with (self.layout.logs / "supervisor.log").open("ab") as log:
            subprocess.run(
                ["setsid", "--fork", *argv],
                cwd=REPOSITORY,
                env={**os.environ, "PATH": f"{tools.SYSTEM_PATH}:{os.environ['PATH']}"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                umask=0o022,
                check=True,
            )
        try:
            wait_for("the supervisor", self.kubeconfig.exists, timeout=30)
        except Failure as error:
            raise Failure(f"{error}\n{last_lines(Path(log.name))}") from error

    def _stop(self) -> None:
        if pid := self.supervisor_pid():
            say(f"Stopping the cluster in {self.directory}")
            os.kill(pid, signal.SIGTERM)
            wait_for("the supervisor to end", lambda: not self.is_up())
        directories = self.layout.read_state().cgroup.directories
        if directories:
            cgroups.Cgroup(directories).remove()
            cgroups.Cgroup((directories[0].parent,)).take_controllers_back()

    def _wait_for(self, what: str, condition: Callable[[], object]) -> None:
        def holds() -> object:
            if not self.is_up():
                log = last_lines(self.layout.logs / "supervisor.log")
                raise Failure(f"the cluster is not running\n{log}")
            with suppress(Failure):
                return condition()
            return False

        wait_for(f"{what} (logs are in {self.layout.logs})", holds)

    def _is_ready(self, node: Node) -> bool:
        if not node.boot_id.exists():
            return False
        found = json.loads(self.kubectl("get", f"--raw=/api/v1/nodes/{node.name}"))
        status = found["status"]
        taints = [taint["key"] for taint in found["spec"].get("taints", [])]
        return (
            status["nodeInfo"]["bootID"] == node.boot_id.read_text().strip()
            and any(c["type"] == "Ready" and c["status"] == "True" for c in status["conditions"])
            and not {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"} & {*taints}
        )

    def _running_nodes(self) -> list[Node]:
        return [node for node in self.layout.nodes() if not node.powered_off.exists()]

    def _cgroup(self, name: str) -> cgroups.Cgroup:
        return self.layout.read_state().cgroup.child(name)

    def _system_cgroup(self, node: int | str) -> cgroups.Cgroup:
        return self._cgroup(self._node(node).name).child("system")


def _install_requirements() -> None:
    require_linux()
    if os.geteuid() != 0:
        raise Unavailable("the local cluster needs root; with a Docker engine, use CLUSTER=kind")
    try:
        run("unshare", "--mount", "--net", "--pid", "--fork", "true")
    except Failure as error:
        raise Unavailable(f"the local cluster cannot make namespaces here: {error}") from error
    tools.binary("kube-apiserver")
    tools.binary("etcd")
    tools.binary("coredns")
    tools.apt("iproute2", "iptables", "libseccomp2", "openssl")
    node_config.programs()
    node_config.runc(node_config.RUNC)
    node_config.cni_plugins()


def _find(cgroup: cgroups.Cgroup, program: str) -> int | None:
    for pid in cgroup.pids():
        with suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/exe").readlink().name == program:
                return pid
    return None


def _is_first_process(pid: int) -> bool:
    """Whether this is process 1 of its PID namespace."""
    with suppress(FileNotFoundError, ProcessLookupError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return any(line.startswith("NSpid:") and line.endswith("\t1") for line in lines)
    return False
