"""Where the chart puts nginx, and how a pod learns its network."""

import pytest

from dev.shell import Failure, run
from tests.support.chart import CHART, render

SEARCH = "search system.svc.k8s.example svc.k8s.example k8s.example\n"
LOOPBACK = "00000000000000000000000000000001 01 80 10 80 lo\n"


@pytest.fixture
def network(tmp_path):
    def network(resolv_conf, if_inet6=None):
        (tmp_path / "resolv.conf").write_text(resolv_conf)
        if if_inet6 is not None:
            (tmp_path / "if_inet6").write_text(if_inet6)
        script = CHART / "files/nginx-network.sh"
        return run("sh", script, tmp_path / "resolv.conf", tmp_path / "if_inet6").splitlines()

    return network


@pytest.mark.parametrize(
    ("resolv_conf", "resolvers"),
    [
        (f"{SEARCH}nameserver 10.0.0.10\noptions ndots:5\n", "10.0.0.10"),
        (f"nameserver fd00::a\n\n# note\n{SEARCH}nameserver\t10.0.0.10", "[fd00::a] 10.0.0.10"),
        ("search system.svc.k8s.example. other.svc.example\nnameserver 10.0.0.10\n", "10.0.0.10"),
    ],
)
def test_the_resolver_and_the_cluster_domain_are_the_pods(network, resolv_conf, resolvers):
    assert network(resolv_conf)[-2:] == [
        f"resolver {resolvers} valid=2s;",
        "set $nodes userruntime-nginx-nodes.system.svc.k8s.example:8080;",
    ]


@pytest.mark.parametrize("resolv_conf", ["", SEARCH, "search example.org\nnameserver 10.0.0.10\n"])
def test_a_pod_without_cluster_dns_says_so(network, resolv_conf):
    with pytest.raises(Failure, match="nginx needs cluster DNS"):
        network(resolv_conf)


@pytest.mark.parametrize(("if_inet6", "listens"), [(LOOPBACK, True), ("", False), (None, False)])
def test_it_listens_on_ipv6_only_where_the_pod_has_it(network, if_inet6, listens):
    lines = network(f"{SEARCH}nameserver 10.0.0.10\n", if_inet6)
    assert "listen 8080;" in lines
    assert ("listen [::]:8080;" in lines) == listens


def test_the_values_place_the_front_and_every_data_node_is_served():
    tolerations = [{"key": "edge", "operator": "Exists"}]
    nginx = {"enabled": True, "nodeSelector": {"edge": "yes"}, "tolerations": tolerations}
    workloads = render("Deployment", "DaemonSet", dataNodeSelector={"data": "yes"}, nginx=nginx)
    pods = {
        workload["metadata"]["name"].removeprefix("userruntime-"): workload["spec"]["template"]
        for workload in workloads
    }
    front, node, agent = (pods[name]["spec"] for name in ("nginx", "nginx-node", "agent"))
    assert front["nodeSelector"] == {"data": "yes", "edge": "yes"}
    assert front["tolerations"] == tolerations
    assert not any("hostPath" in volume for volume in front["volumes"])
    assert node["nodeSelector"] == {"data": "yes", "kubernetes.io/os": "linux"}
    assert node["tolerations"] == agent["tolerations"]
