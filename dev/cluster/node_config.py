"""What a node of the local cluster runs, and the configuration that it finds at boot."""

import json
import resource
import shutil
from functools import partial
from pathlib import Path

from dev import tools
from dev.cluster.components import ControlPlane
from dev.cluster.layout import CLUSTER_DOMAIN, HUB_ADDRESS, POD_NETWORK, Node
from dev.images.stock import PAUSE
from dev.shell import Failure, run, say

# As the node sees them. Its own /opt and /var/lib may hide the checkout and the tool cache.
BIN = Path("/run/node/bin")
CNI_PLUGINS = Path("/run/node/cni")
CONFIG = Path("/run/node/config")
RUNC = Path("/run/node/runc")
PATH = f"{BIN}:{RUNC}/bin:{tools.SYSTEM_PATH}"

CONTAINERD = ["containerd", f"--config={CONFIG}/containerd.toml"]
KUBE_PROXY = [
    "kube-proxy",
    f"--kubeconfig={CONFIG}/kube-proxy.kubeconfig",
    f"--cluster-cidr={POD_NETWORK}",
    # Replies then pass through the node's NAT whether or not the kernel has br_netfilter.
    "--masquerade-all",
    "--iptables-min-sync-period=0s",
    # Zero leaves each of these as the machine has it.
    "--oom-score-adj=0",
    "--conntrack-max-per-core=0",
    "--conntrack-tcp-timeout-established=0",
    "--conntrack-tcp-timeout-close-wait=0",
]

# Root may lack CAP_SYS_RESOURCE in a sandbox, so nothing may lower an OOM score.
_CONTAINERD_CONFIG = f"""\
version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/run/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{PAUSE}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  cni = {{bin_dir = "{CNI_PLUGINS}", conf_dir = "{CONFIG}/cni"}}
"""


def kubelet(node: Node) -> list[str]:
    return [
        "kubelet",
        f"--config={CONFIG}/kubelet.json",
        f"--kubeconfig={CONFIG}/kubelet.kubeconfig",
        f"--node-ip={node.address}",
    ]


def programs() -> list[Path]:
    containerd = tools.cached("node", ("containerd",), _newest_containerd)
    return [
        tools.binary("kubelet"),
        tools.binary("kube-proxy"),
        *(containerd / name for name in ("containerd", "containerd-shim-runc-v2", "ctr")),
    ]


def _newest_containerd(directory: Path) -> None:
    """Version 2 has user namespaces and recursive read-only mounts. Debian has it from 14 on."""
    try:
        package = tools.from_suite("forky", "containerd")
        run(package / "usr/bin/containerd", "--version")  # it may need a newer C library
    except Failure as error:
        say(f"Using this machine's release of containerd, so some tests may be skipped: {error}")
        package = tools.unpacked("containerd")
    shutil.copytree(package / "usr/bin", directory, dirs_exist_ok=True)


def runc(runs_at: Path) -> Path:
    """A prefix to mount or copy to `runs_at`, where runc will look for its libraries."""
    fill = partial(tools.install_conda, ("runc=1.4",), runs_at=str(runs_at))
    return tools.cached("node", ("runc-1.4", str(runs_at)), fill)


def cni_plugins() -> Path:
    return tools.unpacked("containernetworking-plugins") / "usr/lib/cni"


def write(node: Node, plane: ControlPlane) -> None:
    config = node.directory / "config"
    config.mkdir(mode=0o700, exist_ok=True)
    (config / "cni").mkdir(exist_ok=True)
    (config / "cni/pods.conflist").write_text(json.dumps(_pod_network(node)))
    (config / "containerd.toml").write_text(_CONTAINERD_CONFIG)
    (config / "kubelet.json").write_text(json.dumps(_kubelet_config(), indent=2))

    authority = plane.authority
    authority.issue_client("kubelet", user=f"system:node:{node.name}", group="system:nodes")
    authority.issue_client("kube-proxy", user="system:kube-proxy")
    for client in ("kubelet", "kube-proxy"):
        authority.write_kubeconfig(config / f"{client}.kubeconfig", client=client, server=plane.url)
    authority.issue_server(node.name, hosts=[node.name, node.address])
    shutil.copy(authority.certificate("ca"), config / "ca.crt")
    shutil.copy(authority.certificate(node.name), config / "serving.crt")
    shutil.copy(authority.key(node.name), config / "serving.key")


def _pod_network(node: Node) -> dict[str, object]:
    addresses = {
        "type": "host-local",
        "dataDir": "/run/ipam",
        "ranges": [[{"subnet": node.pod_network}]],
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": addresses}
    return {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}


def _kubelet_config() -> dict[str, object]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "x509": {"clientCAFile": f"{CONFIG}/ca.crt"},
        },
        "authorization": {"mode": "Webhook"},
        "tlsCertFile": f"{CONFIG}/serving.crt",
        "tlsPrivateKeyFile": f"{CONFIG}/serving.key",
        "cgroupDriver": "cgroupfs",
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "maxPods": 250,
        "podPidsLimit": 512,
        "kubeAPIQPS": 1000,
        "kubeAPIBurst": 2000,
        # Renewed every quarter of this, well within the controller manager's grace period.
        "nodeLeaseDurationSeconds": 12,
        # An image that is collected could never be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
        "clusterDNS": [HUB_ADDRESS],
        "clusterDomain": CLUSTER_DOMAIN,
        "resolvConf": "",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    }
