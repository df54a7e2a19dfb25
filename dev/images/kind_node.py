"""Stand-ins for the two images that the demo pulls on kind: the node's, and Python's."""

import json
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from dev import tools
from dev.cluster import node_config
from dev.cluster.kind import NODE_IMAGE
from dev.cluster.node import KUBELET_SYSCTLS
from dev.docker_daemon import Docker
from dev.images import oci, product, stock
from dev.shell import REPOSITORY, run, say

_FILES = Path(__file__).with_name("kind_node_files")
_PYTHON_IMAGE = f"python:{tools.PYTHON_VERSION}-slim"
_VERSION = f"v{tools.KUBERNETES_VERSION}"
_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_PACKAGES = (
    *("systemd", "conntrack", "iptables", "iproute2", "mount", "libseccomp2", "jq", "procps"),
    "containernetworking-plugins",
)


def provide_images(docker: Docker) -> None:
    say(f"Assembling {NODE_IMAGE} and {_PYTHON_IMAGE} from packages")
    images = {NODE_IMAGE: _node, _PYTHON_IMAGE: _python}
    for name, fill in images.items():
        with tempfile.TemporaryDirectory(dir=docker.directory) as root:
            Path(root).chmod(0o755)
            changes = [f"--change={line}" for line in (f"ENV {stock.PATH}", *fill(Path(root)))]
            pipe = 'tar --create --directory="$0" . | "$@"'
            run("sh", "-c", pipe, root, *docker.command, "import", *changes, "-", name)


def _python(root: Path) -> list[str]:
    """With the wheels that the Dockerfile installs, since the daemon has no route out."""
    product.python_base().extract(root)
    version = f"--python-version={tools.PYTHON_VERSION}"
    pip = (sys.executable, "-m", "pip", "download", version, "--only-binary=:all:")
    constraints = f"--constraint={REPOSITORY / 'constraints.txt'}"
    run(*pip, f"--dest={root}/wheels", constraints, "hatchling", *product.PROJECT["dependencies"])
    return ["ENV LANG=C.UTF-8 PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"]


def _node(root: Path) -> list[str]:
    """Debian with systemd, kind's own start-up files, and the local cluster's programs."""
    kinds_files = tools.from_suite("trixie", "kind", source=True) / "images/base/files"
    for layer in (tools.cached("bookworm", _PACKAGES, _bootstrap), kinds_files, _FILES):
        run("cp", "--archive", f"{layer}/.", root)
    run("cp", "--archive", f"{node_config.runc(Path('/usr/local'))}/.", root / "usr/local")
    for program in node_config.programs():
        shutil.copy(program, root / "usr/local/bin")
    for program in (tools.binary("kubeadm"), tools.binary("kubectl")):
        shutil.copy(program, root / "usr/bin")
    (root / "usr/bin/kubelet").symlink_to("../local/bin/kubelet")
    for directory in ("etc/kubernetes/manifests", "kind/images", "kind/manifests", "opt/cni"):
        (root / directory).mkdir(parents=True, exist_ok=True)
    (root / "opt/cni/bin").symlink_to("/usr/lib/cni")
    (root / "kind/version").write_text(_VERSION)
    (root / "kind/sysctls").write_text("".join(f"{k} {v}\n" for k, v in KUBELET_SYSCTLS.items()))
    for part in ("cni", "storage"):  # kind applies these, and we need neither
        nothing = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"no-{part}"}}
        (root / f"kind/manifests/default-{part}.yaml").write_text(json.dumps(nothing))
    _write_system_images(root / "kind/images")
    run("chroot", root, "/bin/sh", "/kind/finish-image")
    return ["ENV container=docker", 'ENTRYPOINT ["/kind/boot"]']


def _bootstrap(root: Path) -> None:
    tools.apt("mmdebstrap")
    options = ("--variant=apt", f"--include={','.join(_PACKAGES)}", "--dpkgopt=force-unsafe-io")
    source = f"deb {tools.mirror()} bookworm main"
    run("unshare", "--mount", "mmdebstrap", *options, "bookworm", root, source)


def _write_system_images(directory: Path) -> None:
    """Under the names that kubeadm and kind's containerd ask for."""
    wanted = run(
        tools.binary("kubeadm"), "config", "images", "list", "--kubernetes-version", _VERSION
    )
    names = {name.rpartition("/")[2].partition(":")[0]: name for name in wanted.split()}
    control_plane = {name: tools.binary(name) for name in _CONTROL_PLANE} | {
        "etcd": _FILES / "kind/etcd",
        "etcd-3.5": tools.from_suite("trixie", "etcd-server") / "usr/bin/etcd",
    }
    network = {name: tools.binary(name) for name in ("coredns", "kube-proxy")}
    network["dns"] = _FILES / "kind/dns"
    for archive, programs in {"control-plane": control_plane, "network": network}.items():
        tags = [names[program] for program in programs if program in names]
        _system_image(programs).write_archive(directory / f"{archive}.tar", tags)
    stock.pause().write_archive(directory / "pause.tar", [stock.PAUSE])
    stock.busybox().write_archive(directory / "busybox.tar", stock.BUSYBOX_NAMES[:1])


def _system_image(programs: Mapping[str, Path]) -> oci.Image:
    def make() -> oci.Image:
        with stock.root_filesystem("iptables", "conntrack") as root:
            (root / "usr/local/bin").mkdir(parents=True)
            for name, program in programs.items():
                shutil.copy(program, root / "usr/local/bin" / name)
            for name in ("iptables", "ip6tables"):
                for suffix in ("", "-save", "-restore"):
                    (root / f"usr/sbin/{name}{suffix}").symlink_to("xtables-nft-multi")
            # Of kubeadm's pods, only CoreDNS names no command.
            return oci.from_directory(root, {"Env": [stock.PATH], "Entrypoint": ["dns"]})

    recipe = (stock.RECIPE, Path(__file__).read_text(), product.fingerprint(_FILES))
    return oci.cached(repr((recipe, _VERSION, list(programs))), make)
