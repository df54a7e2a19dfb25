"""The local cluster's DNS: CoreDNS beside the control plane, so that no pod need start first."""

from pathlib import Path

from dev import tools
from dev.cluster.components import ControlPlane
from dev.cluster.layout import CLUSTER_DOMAIN, HUB_ADDRESS
from dev.shell import Argument

# It forwards nothing: a name outside the cluster does not exist.
_COREFILE = """\
{domain} {{
    bind {address}
    errors
    kubernetes {{
        kubeconfig "{kubeconfig}"
    }}
}}
. {{
    bind {address}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"""


def write_files(plane: ControlPlane) -> None:
    kubeconfig = plane.authority.directory / "coredns.kubeconfig"
    plane.authority.write_kubeconfig(kubeconfig, client="admin", server=plane.url)
    _corefile(plane).write_text(
        _COREFILE.format(domain=CLUSTER_DOMAIN, address=HUB_ADDRESS, kubeconfig=kubeconfig)
    )


def command(plane: ControlPlane) -> list[Argument]:
    return [tools.binary("coredns"), f"-conf={_corefile(plane)}"]


def _corefile(plane: ControlPlane) -> Path:
    return plane.authority.directory / "Corefile"
