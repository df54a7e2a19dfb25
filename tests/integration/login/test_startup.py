"""The plugin's short cuts at start-up."""

from tests.support.plugin import Plugin


def test_a_command_loads_no_library_of_the_operators(kubeconfig, staging, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    staging.refuse = lambda _: (403, {})
    result = Plugin(kubeconfig())("exec", "user-7", "--", "true", status=1)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert staging.calls
    assert "orjson" in loaded
    assert not loaded & {"kubernetes", "kopf", "prometheus_client", "requests"}
    assert not loaded & {"userruntime.api.profile", "userruntime.mounts.profiles"}


def test_the_machines_authorities_still_count(kubeconfig, staging, authority, monkeypatch):
    path = kubeconfig(cluster={"certificate-authority-data": None})
    staging.refuse = lambda _: (403, {})
    assert "certificate verify failed" in Plugin(path).error("suspend", "user-7")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate("ca")))
    assert "Forbidden" in Plugin(path).error("suspend", "user-7")
