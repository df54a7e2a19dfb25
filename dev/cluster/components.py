"""The control plane's files and command lines, shared by both kinds of embedded cluster."""

import http.client
import json
from dataclasses import dataclass
from pathlib import Path

from dev import tools
from dev.cluster.pki import Authority
from dev.shell import Argument

SERVICE_NETWORK = "10.96.0.0/16"
_KUBERNETES_SERVICE = ["10.96.0.1", "kubernetes", "kubernetes.default", "kubernetes.default.svc"]

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted", "Panic"],
    "rules": [
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]}
    ],
}


@dataclass(frozen=True, kw_only=True)
class ControlPlane:
    directory: Path
    address: str = "127.0.0.1"
    port: int = 6443
    etcd_port: int = 2379
    etcd_peer_port: int = 2380

    @property
    def authority(self) -> Authority:
        return Authority(self.directory / "pki")

    @property
    def audit_log(self) -> Path:
        return self.directory / "audit.log"

    @property
    def url(self) -> str:
        return f"https://{self.address}:{self.port}"

    @property
    def etcd_url(self) -> str:
        return f"http://127.0.0.1:{self.etcd_port}"

    def write_files(self) -> None:
        authority = self.authority
        authority.create()
        authority.issue_server("apiserver", hosts=["127.0.0.1", self.address, *_KUBERNETES_SERVICE])
        authority.issue_client("admin", user="admin", group="system:masters")
        authority.issue_client("kubelet-client", user="kube-apiserver", group="system:masters")
        for name in ("kube-controller-manager", "kube-scheduler"):
            authority.issue_client(name, user=f"system:{name}")
            authority.write_kubeconfig(self._kubeconfig(name), client=name, server=self.url)
        self._audit_policy.write_text(json.dumps(AUDIT_POLICY))

    def etcd(self, data: Path) -> list[Argument]:
        peer_url = f"http://127.0.0.1:{self.etcd_peer_port}"
        return [
            tools.binary("etcd"),
            f"--data-dir={data}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            # A lone member need not wait long to elect itself.
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--unsafe-no-fsync",
        ]

    def api_server(self) -> list[Argument]:
        authority = self.authority
        return [
            tools.binary("kube-apiserver"),
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            f"--service-cluster-ip-range={SERVICE_NETWORK}",
            f"--tls-cert-file={authority.certificate('apiserver')}",
            f"--tls-private-key-file={authority.key('apiserver')}",
            f"--client-ca-file={authority.certificate('ca')}",
            f"--kubelet-certificate-authority={authority.certificate('ca')}",
            f"--kubelet-client-certificate={authority.certificate('kubelet-client')}",
            f"--kubelet-client-key={authority.key('kubelet-client')}",
            "--kubelet-preferred-address-types=InternalIP",
            f"--service-account-key-file={authority.key('service-accounts')}",
            f"--service-account-signing-key-file={authority.key('service-accounts')}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            "--allow-privileged",
            # No kube-proxy runs beside the API server, so it calls a webhook's pods directly.
            "--enable-aggregator-routing",
            f"--audit-policy-file={self._audit_policy}",
            f"--audit-log-path={self.audit_log}",
            "--audit-log-maxsize=100000",  # in MB: tests read the log by offset, so never rotate
        ]

    def controller_manager(self) -> list[Argument]:
        return [
            *self._client_of_api_server("kube-controller-manager"),
            "--use-service-account-credentials",
            f"--service-account-private-key-file={self.authority.key('service-accounts')}",
            f"--root-ca-file={self.authority.certificate('ca')}",
            f"--flex-volume-plugin-dir={self.authority.directory / 'no-plugins'}",
            "--concurrent-statefulset-syncs=32",
        ]

    def scheduler(self) -> list[Argument]:
        return self._client_of_api_server("kube-scheduler")

    def answers(self, path: str, *, at: tuple[str, int] | None = None) -> bool:
        """Whether an administrator's GET of `path` succeeds."""
        host, port = at or (self.address, self.port)
        context = self.authority.tls_context("admin")
        connection = http.client.HTTPSConnection(host, port, context=context, timeout=5)
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except OSError, http.client.HTTPException:
            return False
        finally:
            connection.close()

    def _client_of_api_server(self, name: str) -> list[Argument]:
        return [
            tools.binary(name),
            f"--kubeconfig={self._kubeconfig(name)}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=2000",
            "--kube-api-burst=2000",
        ]

    def _kubeconfig(self, name: str) -> Path:
        return self.authority.directory / f"{name}.kubeconfig"

    @property
    def _audit_policy(self) -> Path:
        return self.authority.directory / "audit-policy.json"
