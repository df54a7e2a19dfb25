"""A test cluster on kind, for machines with a Docker engine."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import tools
from dev.cluster.base import Cluster
from dev.cluster.layout import Node, State
from dev.images import product, stock
from dev.images.oci import Image
from dev.shell import REPOSITORY, Argument, Unavailable, run, say

_NODE_IMAGE = f"kindest/node:v{tools.KUBERNETES_VERSION}"


def configuration(nodes: Sequence[Node]) -> dict[str, object]:
    """One control-plane node, which runs no workload, and a worker for each data node."""
    workers = [
        {
            "role": "worker",
            "extraMounts": [
                {"hostPath": str(node.directory / "data"), "containerPath": "/opt/mao-data"}
            ],
        }
        for node in nodes
    ]
    kubelet = "kind: KubeletConfiguration\nmaxPods: 250\npodPidsLimit: 512\n"
    return {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "nodes": [{"role": "control-plane"}, *workers],
        "kubeadmConfigPatches": [kubelet],
    }


class KindCluster(Cluster):
    @property
    def name(self) -> str:
        """Unique to the directory, so that clusters can run side by side."""
        return f"userruntime-{hashlib.sha256(bytes(self.directory)).hexdigest()[:8]}"

    def is_up(self) -> bool:
        """Docker is asked, because kind also lists a cluster whose nodes are stopped."""
        ours = f"--filter=label=io.x-k8s.kind.cluster={self.name}"
        return self.kubeconfig.exists() and (
            len(run("docker", "ps", "--quiet", ours).split()) == 1 + len(self.layout.nodes())
        )

    def run_on_node(self, node: str, argv: Sequence[Argument]) -> str:
        return run("docker", "exec", node, *argv)

    def load(self, image: Image, names: Sequence[str]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            archive = Path(scratch, "image.tar")
            image.write_archive(archive, names)
            self._kind("load", "image-archive", archive)

    def load_product(self) -> str:
        say(f"Building {product.NAME}")
        # With an attestation, an unchanged image gets a new ID, which would roll the pods.
        environment = os.environ | {"BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
        run("docker", "build", "--quiet", "--tag", product.NAME, REPOSITORY, env=environment)
        self._kind("load", "docker-image", product.NAME)
        return run("docker", "image", "inspect", "--format={{.Id}}", product.NAME).strip()

    def _start(self, nodes: int) -> None:
        _kind()  # without it, nothing could clean up the state written next
        self.layout.create(State(provider="kind", nodes=nodes))
        config = self.directory / "kind.json"
        config.write_text(json.dumps(configuration(self.layout.nodes()), indent=2))
        self._kind(
            *("create", "cluster", f"--config={config}", f"--kubeconfig={self.kubeconfig}"),
            f"--image={_NODE_IMAGE}",
        )
        self.kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=3m")
        busybox, *aliases = stock.BUSYBOX_NAMES
        for worker in run(_kind(), "get", "nodes", f"--name={self.name}").split():
            if "-worker" in worker:
                self.run_on_node(worker, ["crictl", "pull", busybox])
                self.run_on_node(worker, ["ctr", "-n=k8s.io", "images", "tag", busybox, *aliases])

    def _stop(self) -> None:
        self._kind("delete", "cluster", f"--kubeconfig={self.kubeconfig}")
        # The nodes' files belong to root and to the pods' users, so a container deletes them.
        for node in self.layout.nodes():
            if any((data := node.directory / "data").glob("*")):
                container = (
                    "--rm",
                    "--network=none",
                    f"--volume={data}:/data",
                    "--entrypoint=find",
                )
                run("docker", "run", *container, _NODE_IMAGE, "/data", "-mindepth", "1", "-delete")

    def _kind(self, *arguments: Argument) -> None:
        run(_kind(), *arguments, f"--name={self.name}", show=True)


def _kind() -> Path:
    try:
        return Path(shutil.which("kind") or tools.conda("kubernetes-kind=0.31") / "bin/kind")
    except Unavailable as error:
        raise Unavailable("kind is not on PATH: install it, or use CLUSTER=local") from error
