"""The chart's nginx, in a namespace of one world's own, serving that world's uploads."""

import time

import requests
import yaml

from dev import tools
from dev.images.stock import from_debian
from dev.shell import locked, run
from tests.support.chart import CHART

IMAGE = "localhost/nginx:test"
FRONT = "deployment/userruntime-nginx"
NODES = "daemonset/userruntime-nginx-node"
# The front keeps an answer for 2 s, and counts in whole seconds.
DNS_VALIDITY = 3


def fetch(url, method="GET", **options):
    with requests.Session() as http:
        http.trust_env = False
        return http.request(method, url, allow_redirects=False, timeout=60, **options)


class Nginx:
    def __init__(self, world, cluster):
        self._kube, self._namespace = world.kube, world.id
        with locked(cluster.directory / "nginx.lock"):
            cluster.load(from_debian("nginx", command=["nginx"]), [IMAGE])
        values = {"enabled": "true", "image": IMAGE, "uploadsRoot": f"{world.root}/uploads"}
        manifests = run(
            *(tools.binary("helm"), "template", CHART, f"--namespace={world.id}"),
            "--show-only=templates/nginx*.yaml",
            *(f"--set=nginx.{key}={value}" for key, value in values.items()),
        )
        world.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": world.id}})
        self._kube.apply(*yaml.safe_load_all(manifests))
        self.wait_until_ready()

    def close(self):
        """At once: `kubectl drain` fails on a pod that lingers after its DaemonSet has gone."""
        self.kubectl("delete", FRONT, NODES)
        self.kubectl("delete", "pods", "--all", "--force", "--grace-period=0")

    def kubectl(self, *arguments):
        return self._kube.kubectl("--namespace", self._namespace, *arguments).stdout

    def wait_until_ready(self):
        for workload in (NODES, FRONT):
            self.kubectl("rollout", "status", "--timeout=60s", workload)
        time.sleep(DNS_VALIDITY)

    def front_node(self):
        selector = "app.kubernetes.io/component=nginx"
        (pod,) = self._kube.list("Pod", self._namespace, labelSelector=selector)
        return pod["spec"]["nodeName"]

    def origin(self):
        """A forwarded port, which lasts only as long as the front's present pod."""
        return self._kube.forwarded(self._namespace, "service/userruntime-nginx", 80)
