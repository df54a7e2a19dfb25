"""What the local cluster and kind have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from dev import tools
from dev.cluster.layout import MAX_NODES, Layout, Node
from dev.images.oci import Image
from dev.shell import Argument, Failure, locked, run, say


class Cluster(ABC):
    """Nodes are given by number or by name: 1 and "node-1" are the same."""

    def __init__(self, directory: Path | str) -> None:
        self.layout = Layout(directory)
        self.directory = self.layout.directory
        self.kubeconfig = self.layout.kubeconfig
        self.audit_log = self.layout.control_plane.audit_log

    def up(self, nodes: int = 2) -> None:
        """Start a new cluster, unless this one is running."""
        if not 1 <= nodes <= MAX_NODES:
            raise Failure(f"NODES must be between 1 and {MAX_NODES}")
        with locked(self.directory / "command.lock"):
            if self.is_up():
                running = self.layout.read_state().nodes
                say(f"The cluster in {self.directory} is already up (nodes: {running})")
                return
            self._clean_up()
            try:
                self._start(nodes)
            except BaseException:
                self._clean_up()
                raise
            say(f"The cluster is up: export KUBECONFIG={self.kubeconfig}")

    def down(self) -> None:
        """Stop it and delete its disks. Also cleans up after a cluster that was killed."""
        if self.layout.state_file.exists():
            with locked(self.directory / "command.lock"):
                self._clean_up()

    def kubectl(self, *arguments: Argument) -> str:
        return run(*self.kubectl_command, *arguments)

    @property
    def kubectl_command(self) -> list[Argument]:
        cache = self.directory / "kubectl-cache"
        return [tools.binary("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}"]

    def data_directory(self, node: str) -> Path:
        """What a node sees as /opt/mao-data."""
        return self.directory / node / "data"

    def run_on_node(self, node: int | str, argv: Sequence[Argument]) -> str:
        """Run a command as a node's root. Returns its output, or raises Failure."""
        return run(*self.node_command(node, argv))

    @abstractmethod
    def is_up(self) -> bool: ...

    @abstractmethod
    def node_command(self, node: int | str, argv: Sequence[Argument]) -> list[Argument]:
        """The command line behind `run_on_node`, for callers that need pipes or a status."""

    @abstractmethod
    def load(self, image: Image, names: Sequence[str]) -> None:
        """Put an image on every node. Names are in full, with registry and tag."""

    @abstractmethod
    def load_product(self) -> str:
        """Build the Dockerfile, put the image on every node, and return its id."""

    @abstractmethod
    def _start(self, nodes: int) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    def _node(self, node: int | str) -> Node:
        for candidate in self.layout.nodes():
            if node in (candidate.number, candidate.name):
                return candidate
        raise ValueError(f"this cluster has no node {node!r}")

    def _clean_up(self) -> None:
        if self.layout.state_file.exists():
            self._stop()
            self.layout.remove()
