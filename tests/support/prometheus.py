"""A real Prometheus, which reaches the operator and the agents through the API server's proxy."""

import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import requests
import yaml

from dev import tools
from dev.cluster.processes import DIE_WITH_PARENT
from tests.support.kube import SYSTEM_NAMESPACE


def program(name):
    """Debian's build, because conda-forge's has no promtool."""
    return tools.unpacked("prometheus") / "usr/bin" / name


def _scrape_job(kube):
    selector = "app.kubernetes.io/name=userruntime,app.kubernetes.io/component in (operator,agent)"
    pods = kube.list("Pod", SYSTEM_NAMESPACE, labelSelector=selector)
    certificate, key = kube.http.cert
    return {
        "job_name": "userruntime",
        "scheme": "https",
        "scrape_interval": "2s",
        "tls_config": {"ca_file": kube.http.verify, "cert_file": certificate, "key_file": key},
        "static_configs": [
            {
                "targets": [urlsplit(kube.server).netloc],
                "labels": {
                    "instance": name,
                    "__metrics_path__": kube.path("Pod", f"{name}:8080", SYSTEM_NAMESPACE)
                    + "/proxy/metrics",
                },
            }
            for name in (pod["metadata"]["name"] for pod in pods)
        ],
    }


@contextmanager
def prometheus(kube, directory):
    """Yields a function from a query to its values."""
    config = directory / "prometheus.yaml"
    config.write_text(yaml.safe_dump({"scrape_configs": [_scrape_job(kube)]}))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = (
        f"--config.file={config}",
        f"--storage.tsdb.path={directory / 'data'}",
        f"--web.listen-address={address}",
    )

    def query(text):
        with suppress(requests.ConnectionError):
            response = http.get(
                f"http://{address}/api/v1/query", params={"query": text}, timeout=30
            )
            assert response.ok, response.text
            return [float(series["value"][1]) for series in response.json()["data"]["result"]]
        return []

    command = [*DIE_WITH_PARENT, program("prometheus"), *flags]
    with requests.Session() as http, subprocess.Popen(command) as process:
        http.trust_env = False
        try:
            yield query
        finally:
            process.kill()
