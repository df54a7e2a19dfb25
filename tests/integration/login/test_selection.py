"""Which file, context and cluster are meant."""

import json
import shutil
import subprocess

import pytest
import yaml

from tests.support.logins import as_both, as_kubectl, as_us, document, write
from tests.support.plugin import Plugin
from userruntime.errors import ClusterError
from userruntime.kube.credentials import Credentials

STAGING = {"cluster": "staging", "authorization": "Bearer staging"}
PRODUCTION = {"cluster": "production", "authorization": "Bearer production"}


@pytest.fixture
def files(entry, staging, production, tmp_path, monkeypatch):
    """Kubeconfigs in the working directory."""
    monkeypatch.chdir(tmp_path)
    first = document(entry(staging), {"token": "staging"}, "staging", namespace="trial")
    second = document(entry(production), {"token": "production"}, "production")
    contents = {
        "staging": first,
        "production": second,
        "same-names": document(entry(production), {"token": "production", "as": "x"}, "staging"),
        "no-current": first | {"current-context": ""},
        "only-current": {"current-context": "production"},
        "only-users": {"users": [{"name": "staging", "user": {"token": "other"}}]},
        "nulls": "clusters: null\nusers:\ncontexts: []\npreferences: {}\n",
        "empty": "",
        "json": json.dumps(first, indent="\t"),
        "two-documents": yaml.safe_dump_all([first, second]),
        "date": yaml.safe_dump(first).replace(": staging", ": 2030-01-31"),
        "unknown-fields": first | {"colour": "blue"},
        "with:colon": first,
        "twice": first | {"clusters": first["clusters"] * 2},
        "no-cluster": first | {"clusters": []},
        "no-user": first | {"users": []},
        "broken": "users: [{name: a, user: {token: hunter2",
        "a-list": "- a",
        "a-pod": first | {"kind": "Pod"},
    }
    for name, content in contents.items():
        write(tmp_path / name, content)


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("staging:production", STAGING),
        ("production:staging", PRODUCTION),
        ("staging:same-names", STAGING),
        ("no-current:production", PRODUCTION),
        ("only-current:staging:production", PRODUCTION),
        ("only-users:staging", STAGING | {"authorization": "Bearer other"}),
        ("missing:empty::nulls:staging:staging:", STAGING),
        ("json", STAGING),
        ("two-documents", STAGING),
        ("date", STAGING | {"authorization": "Bearer 2030-01-31"}),
        ("unknown-fields", STAGING),
    ],
)
async def test_files_are_merged_as_by_kubectl(files, monkeypatch, listed, expected):
    monkeypatch.setenv("KUBECONFIG", listed)
    assert await as_both() == expected


async def test_flags_come_first_and_the_home_directory_last(files, monkeypatch, tmp_path):
    write(tmp_path / "home/.kube/config", (tmp_path / "production").read_text())
    assert await as_both() == PRODUCTION
    monkeypatch.setenv("KUBECONFIG", "")
    assert await as_both() == PRODUCTION
    monkeypatch.setenv("KUBECONFIG", "staging:production")
    assert await as_both(context="production") == PRODUCTION
    assert await as_both("production") == PRODUCTION
    monkeypatch.setenv("KUBECONFIG", "production")
    assert await as_both("with:colon") == STAGING


@pytest.mark.parametrize(
    ("name", "context", "words"),
    [
        ("missing", None, "missing: .*No such file"),
        ("staging:production", None, "No such file"),
        ("staging", "other", "no context 'other' in staging"),
        ("twice", None, "twice: cluster 'staging' is listed twice"),
        ("no-user", None, "no user 'staging' in no-user"),
        ("broken", None, "broken: while parsing"),
        ("a-list", None, "a-list: Input should be a valid dictionary"),
        ("a-pod", None, "a-pod: kind: "),
    ],
)
async def test_what_kubectl_refuses_is_refused_by_name(files, name, context, words):
    assert as_kubectl(name, context) is None
    with pytest.raises(ClusterError, match=words) as refused:
        await as_us(name, context)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("listed", "words"),
    [
        ("missing", "there is no kubeconfig at missing"),
        ("empty:no-current", "no current-context is set in empty or no-current"),
        ("no-cluster", "no cluster 'staging' in no-cluster"),
    ],
)
async def test_no_cluster_is_guessed(files, pod, monkeypatch, listed, words):
    """Here kubectl would try localhost:8080 or the pod's own cluster, so it is not run."""
    monkeypatch.setenv("KUBECONFIG", listed)
    with pytest.raises(ClusterError, match=words):
        await as_us()


def test_the_plugin_acts_on_the_first_file_in_its_namespace(files, staging, production):
    staging.refuse = production.refuse = lambda _: (403, {})
    Plugin("staging:production").error("suspend", "user-7")
    assert staging.calls[0]["path"].endswith("/namespaces/trial/userruntimes/user-7")
    assert not production.calls


@pytest.fixture
def pod(authority, production, tmp_path, monkeypatch):
    """A pod in `production`. Gives what stands for its /var/run."""
    account = tmp_path / "run/secrets/kubernetes.io/serviceaccount"
    write(account / "token", "pod")
    write(account / "namespace", "backends")
    shutil.copy(authority.certificate("ca"), account / "ca.crt")
    monkeypatch.setattr("userruntime.kube.kubeconfig.SERVICE_ACCOUNT", account)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(production.server_port))
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("at_home", "expected", "namespace"),
    [
        (None, PRODUCTION | {"authorization": "Bearer pod"}, "backends"),
        ("no-current", PRODUCTION | {"authorization": "Bearer pod"}, "backends"),
        ("staging", STAGING, "trial"),
    ],
)
async def test_a_pods_own_account_comes_last(files, pod, tmp_path, at_home, expected, namespace):
    if at_home:
        write(tmp_path / "home/.kube/config", (tmp_path / at_home).read_text())
    assert await as_us() == expected
    assert (await Credentials.load()).namespace == namespace
    assert _as_kubectl_in(pod) == expected


def _as_kubectl_in(pod):
    script = 'mount --bind "$0" /var/run && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, pod]
    if subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("kubectl needs a mount namespace to see the service account")
    return as_kubectl(wrapper=wrapper)
