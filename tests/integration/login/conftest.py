"""These tests run kubectl beside our own code, and need no API server."""

import os

import pytest

from dev import tools
from dev.cluster.pki import Authority
from tests.support.logins import Witness, document, encoded, write


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("pki"))
    authority.create()
    authority.issue_server("server", hosts=["127.0.0.1", "api.test"])
    for name in ("ann", "bob"):
        authority.issue_client(name, user=name)
    return authority


@pytest.fixture(scope="session")
def nowhere():
    with Witness("nowhere") as server:
        yield server


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path, nowhere):
    tools.binary("kubectl")  # a first download needs the real environment
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("KUBE", "POD_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("KUBERNETES_MASTER", nowhere.url)  # in place of kubectl's localhost:8080


@pytest.fixture
def staging(authority):
    with Witness("staging", authority) as server:
        yield server


@pytest.fixture
def production(authority):
    with Witness("production", authority) as server:
        yield server


@pytest.fixture
def entry(authority):
    """A kubeconfig's entry for a server."""
    trust = {"certificate-authority-data": encoded(authority.certificate("ca"))}
    return lambda server: {"server": server.url, **trust}


@pytest.fixture
def kubeconfig(entry, staging, tmp_path):
    """Writes one that leads to `staging`."""

    def make(user=None, cluster=None, **context):
        cluster = entry(staging) | (cluster or {})
        user = {"token": "secret"} if user is None else user
        return write(tmp_path / "kube/config", document(cluster, user, **context))

    return make
