"""Real nodes, on the cluster that E2E_KUBECONFIG names and never on the current context."""

import os

import pytest

from dev.cluster import LocalCluster, cluster_in
from tests.support.disks import Disks
from tests.support.kube import Kube
from tests.support.plugin import Plugin
from tests.support.world import World


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in the same hook
def pytest_collection_modifyitems(items):
    """With `--dist=loadgroup`, the tests on the shared cluster run one at a time."""
    for item in items:
        group = "own-cluster" if item.get_closest_marker("own_cluster") else "shared-cluster"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def kube():
    if not (kubeconfig := os.environ.get("E2E_KUBECONFIG")):
        pytest.exit("run `make test-e2e`, or set E2E_KUBECONFIG to a cluster that may be broken", 2)
    return Kube(kubeconfig)


@pytest.fixture(scope="session")
def disks(kube):
    return Disks(kube)


@pytest.fixture(scope="session")
def cluster():
    """A test cluster of either kind, for its images, its disks and root on its nodes."""
    if not (directory := os.environ.get("E2E_LOCAL_CLUSTER") or os.environ.get("E2E_KIND_CLUSTER")):
        pytest.skip("not on a cluster that `make` started")
    return cluster_in(directory)


@pytest.fixture(scope="session")
def local_cluster():
    """The power switches, which only the local cluster has."""
    if not (directory := os.environ.get("E2E_LOCAL_CLUSTER")):
        pytest.skip("not on the local cluster")
    return LocalCluster(directory)


@pytest.fixture
def plugin(kube):
    return Plugin(kube.kubeconfig)


@pytest.fixture
def world(kube):
    world = World(kube)
    yield world
    world.clean_up()
