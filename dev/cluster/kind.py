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
from dev.cluster.components import AUDIT_POLICY
from dev.cluster.layout import Layout, State
from dev.images import product, stock
from dev.images.oci import Image
from dev.shell import PATIENCE, REPOSITORY, Argument, Unavailable, run, say, succeeds

NODE_IMAGE = f"kindest/node:v{tools.KUBERNETES_VERSION}"


def configuration(layout: Layout) -> dict[str, object]:
    """One control-plane node, which runs no workload, and a worker for each data node.

    The workers' names and the audit log are those of the local cluster.
    """
    plane = layout.control_plane
    audit_files = {"audit-log-path": plane.audit_log, "audit-policy-file": _audit_policy(layout)}
    api_server = {
        "extraArgs": {flag: f"/audit/{flag}" for flag in audit_files}
        | {"audit-log-maxsize": "100000"},
        "extraVolumes": [{"name": "audit", "hostPath": "/audit", "mountPath": "/audit"}],
    }
    control_plane = {
        "role": "control-plane",
        "extraMounts": [_mount(path, f"/audit/{flag}") for flag, path in audit_files.items()],
        "kubeadmConfigPatches": [_patch("ClusterConfiguration", apiServer=api_server)],
    }
    workers = [
        {
            "role": "worker",
            "extraMounts": [_mount(node.directory / "data", "/opt/mao-data")],
            "kubeadmConfigPatches": [
                _patch("JoinConfiguration", nodeRegistration={"name": node.name})
            ],
        }
        for node in layout.nodes()
    ]
    return {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "nodes": [control_plane, *workers],
        "kubeadmConfigPatches": [_patch("KubeletConfiguration", maxPods=250, podPidsLimit=512)],
    }


def _mount(path: Path, on_node: str) -> dict[str, str]:
    return {"hostPath": str(path), "containerPath": on_node}


def _patch(kind: str, **fields: object) -> str:
    return json.dumps({"kind": kind, **fields})


def _audit_policy(layout: Layout) -> Path:
    return layout.directory / "audit-policy.json"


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

    def container(self, node: int | str) -> str:
        """Docker's name for a node."""
        number = self._node(node).number
        return f"{self.name}-worker{number if number > 1 else ''}"

    def node_command(self, node: int | str, argv: Sequence[Argument]) -> list[Argument]:
        return ["docker", "exec", "--interactive", self.container(node), *argv]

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
        # Without both, nothing could clean up the state written next.
        _kind()
        if not succeeds("docker", "info"):
            raise Unavailable("no Docker engine answers: start it, or use CLUSTER=local")
        self.layout.create(State(provider="kind", nodes=nodes))
        config = self.directory / "kind.json"
        config.write_text(json.dumps(configuration(self.layout), indent=2))
        _audit_policy(self.layout).write_text(json.dumps(AUDIT_POLICY))
        self.audit_log.touch()  # one that the API server made would be closed to us
        self._kind(
            *("create", "cluster", f"--config={config}", f"--kubeconfig={self.kubeconfig}"),
            f"--image={NODE_IMAGE}",
        )
        timeout = f"--timeout={3 * PATIENCE}m"
        self.kubectl("wait", "--for=condition=Ready", "nodes", "--all", timeout)
        busybox, *aliases = stock.BUSYBOX_NAMES
        for node in range(1, nodes + 1):
            self.run_on_node(node, ["crictl", "pull", busybox])
            self.run_on_node(node, ["ctr", "-n=k8s.io", "images", "tag", busybox, *aliases])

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
                run("docker", "run", *container, NODE_IMAGE, "/data", "-mindepth", "1", "-delete")

    def _kind(self, *arguments: Argument) -> None:
        run(_kind(), *arguments, f"--name={self.name}", show=True)


def _kind() -> Path:
    try:
        return Path(shutil.which("kind") or tools.conda("kubernetes-kind=0.31") / "bin/kind")
    except Unavailable as error:
        raise Unavailable("kind is not on PATH: install it, or use CLUSTER=local") from error
