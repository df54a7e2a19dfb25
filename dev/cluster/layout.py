"""Where a cluster keeps its files, and the addresses inside the local cluster."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from dev import tools
from dev.cluster.cgroups import Cgroup
from dev.cluster.components import ControlPlane

CLUSTER_DOMAIN = "cluster.test"  # not the usual one, so that nothing comes to rely on that
HUB_ADDRESS = "10.245.0.1"
POD_NETWORK = "10.244.0.0/16"
MAX_NODES = 250


@dataclass(frozen=True, kw_only=True)
class State:
    """What a later command must know to use a cluster, or to clean up after it."""

    provider: str
    nodes: int
    cgroup_directories: list[str] = field(default_factory=list)

    @property
    def cgroup(self) -> Cgroup:
        return Cgroup(tuple(map(Path, self.cgroup_directories)))


@dataclass(frozen=True)
class Node:
    cluster_directory: Path
    number: int

    @property
    def name(self) -> str:
        return f"node-{self.number}"

    @property
    def directory(self) -> Path:
        return self.cluster_directory / self.name

    @property
    def address(self) -> str:
        return f"10.245.0.{self.number + 1}"

    @property
    def pod_network(self) -> str:
        return f"10.244.{self.number}.0/24"

    @property
    def powered_off(self) -> Path:
        """The node stays off for as long as this file exists."""
        return self.directory / "powered-off"

    @property
    def boot_id(self) -> Path:
        return self.directory / "boot-id"

    @property
    def logs(self) -> Path:
        return self.cluster_directory / "logs" / self.name


class Layout:
    def __init__(self, directory: Path | str) -> None:
        self.directory = Path(directory).resolve()
        self.kubeconfig = self.directory / "kubeconfig"
        self.bin = self.directory / "bin"
        self.logs = self.directory / "logs"
        self.state_file = self.directory / "state.json"
        self.supervisor_lock = self.directory / "supervisor.lock"
        self.control_plane = ControlPlane(directory=self.directory, address=HUB_ADDRESS)

    def read_state(self) -> State:
        return State(**json.loads(self.state_file.read_text()))

    def write_state(self, state: State) -> None:
        draft = self.state_file.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(state)))
        draft.replace(self.state_file)

    def node(self, number: int) -> Node:
        return Node(self.directory, number)

    def nodes(self) -> list[Node]:
        return [self.node(number) for number in range(1, self.read_state().nodes + 1)]

    def create(self, state: State) -> None:
        self.logs.mkdir(parents=True, exist_ok=True)
        for log in [*self.logs.rglob("*.log"), self.control_plane.audit_log]:
            log.unlink(missing_ok=True)
        self.write_state(state)
        self.bin.mkdir(exist_ok=True)
        for name in ("kubectl", "helm"):
            (self.bin / name).unlink(missing_ok=True)
            (self.bin / name).symlink_to(tools.binary(name))
        for node in self.nodes():
            for disk in ("data", "opt/mao-data"):
                (node.directory / disk).mkdir(parents=True, exist_ok=True)

    def remove(self) -> None:
        """Delete disks and credentials. The logs stay, for a look at what went wrong."""
        for directory in (self.control_plane.authority.directory, *self._node_directories()):
            shutil.rmtree(directory, ignore_errors=True)
        for file in (self.kubeconfig, self.supervisor_lock, self.state_file):
            file.unlink(missing_ok=True)

    def _node_directories(self) -> list[Path]:
        return [node.directory for node in self.nodes()]
