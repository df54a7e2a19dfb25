from userruntime.api.node import read_node
from userruntime.api.settings import Settings


def is_data_node(labels=None, taints=(), **settings):
    metadata = {"uid": "u", "resourceVersion": "1", "creationTimestamp": "2030-01-01T00:00:00Z"}
    node = {"metadata": {**metadata, "labels": labels or {}}, "spec": {"taints": list(taints)}}
    return read_node(node, Settings(**settings)).is_data_node


def test_only_nodes_that_can_run_the_agent_are_waited_for():
    gpu = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
    starting = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
    assert is_data_node(taints=[gpu])
    assert is_data_node(taints=[starting], agent_tolerations=[])
    assert is_data_node(taints=[gpu], agent_tolerations=[{"key": "gpu", "value": "yes"}])
    assert not is_data_node(taints=[gpu], agent_tolerations=[{"key": "gpu", "value": "no"}])
    assert not is_data_node({"kubernetes.io/os": "windows"})
    assert not is_data_node({"disk": "no"}, data_node_selector={"disk": "yes"})
