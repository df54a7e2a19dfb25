"""The way to the server: its address, its certificate, and proxies."""

import shutil
import ssl

import aiohttp
import pytest
from yarl import URL

from dev.cluster.pki import Authority
from dev.shell import run
from tests.support.logins import Tunnel, Witness, as_both, as_kubectl, as_us, encoded
from userruntime.errors import ClusterError
from userruntime.kube.api import ApiError, retry_delay
from userruntime.kube.proxy import choose_proxy

STAGING = {"cluster": "staging", "authorization": "Bearer secret"}
NO_DATA = {"certificate-authority-data": None}


@pytest.fixture(autouse=True)
def files(authority, tmp_path):
    (tmp_path / "kube").mkdir()
    pem = authority.certificate("ca").read_bytes()
    (tmp_path / "kube/ca.crt").write_bytes("# Zertifikat für Tests\n".encode() + pem)
    shutil.copy(authority.certificate("server"), tmp_path / "kube")


@pytest.mark.parametrize(
    "cluster",
    [
        NO_DATA | {"certificate-authority": "ca.crt"},
        NO_DATA | {"certificate-authority": "server.crt"},
        NO_DATA | {"insecure-skip-tls-verify": True},
        {"tls-server-name": "api.test", "insecure-skip-tls-verify": False},
    ],
)
async def test_we_trust_what_kubectl_trusts(kubeconfig, cluster):
    assert await as_both(kubeconfig(cluster=cluster)) == STAGING


async def test_the_machines_authorities_count_only_if_none_is_given(
    kubeconfig, authority, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate("ca")))
    assert await as_both(kubeconfig(cluster=NO_DATA)) == STAGING
    other = {"certificate-authority-data": encoded(authority.certificate("ann"))}
    assert as_kubectl(kubeconfig(cluster=other)) is None
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        await as_us(kubeconfig(cluster=other))


@pytest.mark.parametrize(
    ("cluster", "words"),
    [
        (NO_DATA, "certificate verify failed"),
        ({"tls-server-name": "other.test"}, "Hostname mismatch"),
        ({"insecure-skip-tls-verify": True}, "or insecure-skip-tls-verify, not both"),
        ({"certificate-authority": "ca.crt"}, "or certificate-authority-data, not both"),
        (NO_DATA | {"certificate-authority": "absent"}, "No such file.*kube/absent"),
        ({"certificate-authority-data": "YQ=="}, "certificate-authority: no start line"),
    ],
)
async def test_we_distrust_what_kubectl_distrusts(kubeconfig, staging, cluster, words):
    assert as_kubectl(kubeconfig(cluster=cluster)) is None
    with pytest.raises((ClusterError, aiohttp.ClientError), match=words):
        await as_us(kubeconfig(cluster=cluster))
    assert not staging.calls


async def test_an_authority_with_no_key_identifiers_is_trusted(kubeconfig, tmp_path):
    """As on older EKS clusters. Python's default context refuses it."""
    old = Authority(tmp_path)
    signer = ["-CA", old.certificate("ca"), "-CAkey", old.key("ca")]
    for name, extension, more in [
        ("ca", "basicConstraints=critical,CA:TRUE", []),
        ("server", "subjectAltName=IP:127.0.0.1", signer),
    ]:
        run(
            *("openssl", "req", "-x509", "-config", "/dev/null", "-subj", f"/CN={name}", *more),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-noenc"),
            *("-keyout", old.key(name), "-out", old.certificate(name), "-addext", extension),
            *("-addext", "subjectKeyIdentifier=none", "-addext", "authorityKeyIdentifier=none"),
        )
    strict = ssl.create_default_context(cafile=old.certificate("ca"))
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    with Witness("staging", old) as server:
        async with aiohttp.ClientSession() as session:
            with pytest.raises(aiohttp.ClientError, match="Missing Authority Key Identifier"):
                await session.get(server.url, ssl=strict)
        trust = {"certificate-authority-data": encoded(old.certificate("ca"))}
        assert await as_both(kubeconfig(cluster={"server": server.url, **trust})) == STAGING


async def test_a_server_may_have_a_path(kubeconfig, staging):
    path = kubeconfig(cluster={"server": f"{staging.url}/k8s/clusters/c-1/"})
    assert await as_both(path) == STAGING | {"path": "/k8s/clusters/c-1"}


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("server", "{}", "server must start with https://"),
        ("server", "https://ann:hunter2@{}", "must not hold a user name"),
        ("proxy-url", "socks5://ann:hunter2@{}", "socks5 is not supported"),
    ],
)
async def test_what_only_kubectl_can_do_is_refused_by_name(
    kubeconfig, staging, field, value, words
):
    with pytest.raises(ClusterError, match=words) as refused:
        await as_us(kubeconfig(cluster={field: value.format(f"127.0.0.1:{staging.server_port}")}))
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("variables", "proxy_url", "proxied"),
    [
        ({"HTTPS_PROXY": "http://{proxy}"}, "", True),
        ({"https_proxy": "{proxy}"}, "", True),
        ({"HTTP_PROXY": "http://{proxy}"}, "", False),
        ({"HTTPS_PROXY": "{proxy}", "NO_PROXY": "a.test, 0.0.0.0/8"}, "", False),
        ({"HTTPS_PROXY": "{proxy}", "no_proxy": "0.0.0.0:{port}"}, "", False),
        ({"HTTPS_PROXY": "{proxy}", "NO_PROXY": "0.0.0.0:1,.0"}, "", True),
        ({"HTTPS_PROXY": "{proxy}", "NO_PROXY": "*"}, "", False),
        ({"NO_PROXY": "*"}, "http://{proxy}", True),
    ],
)
async def test_a_proxy_is_used_when_kubectl_uses_it(
    kubeconfig, staging, production, monkeypatch, variables, proxy_url, proxied
):
    with Tunnel(production) as tunnel:
        values = {"proxy": f"ann:secret@{tunnel.address}", "port": staging.server_port}
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(**values))
        # This address leads to our server on loopback, but is not exempt as 127.0.0.1 is.
        cluster = {
            "server": f"https://0.0.0.0:{staging.server_port}",
            "tls-server-name": "api.test",
            "proxy-url": proxy_url.format(**values),
        }
        seen = await as_both(kubeconfig(cluster=cluster))
    assert seen["cluster"] == ("production" if proxied else "staging")
    assert tunnel.calls == ["Basic YW5uOnNlY3JldA=="] * (2 if proxied else 0)


async def test_a_refusing_proxy_is_named_without_its_password(kubeconfig):
    with Witness("knows no CONNECT") as proxy:
        path = kubeconfig(cluster={"proxy-url": proxy.url.replace("//", "//ann:hunter2@")})
        assert as_kubectl(path) is None
        with pytest.raises(aiohttp.ClientError, match=f"{proxy.url} answered 501") as refused:
            await as_us(path)
    assert "hunter2" not in str(refused.value)


async def test_loopback_is_never_proxied(kubeconfig, production, monkeypatch):
    with Tunnel(production) as tunnel:
        monkeypatch.setenv("HTTPS_PROXY", tunnel.address)
        assert await as_both(kubeconfig()) == STAGING


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("api.corp.test", "CORP.test", False),
        ("corp.test", "corp.test:443", False),
        ("api.corp.test", ".corp.test", False),
        ("api.corp.test", "*.corp.test", False),
        ("corp.test", ".corp.test", True),
        ("megacorp.test", "corp.test,,", True),
        ("localhost", "", False),
        ("[2001:db8::1]", "2001:db8::/32", False),
        ("[2001:db8::1]", "2001:db8::1", False),
        ("[2001:db8::1]", "[2001:db8::1]:443", False),
        ("[2001:db8::1]", "192.0.2.0/24", True),
    ],
)
def test_no_proxy_takes_names_and_ranges(host, no_proxy, proxied):
    environment = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy}
    proxy = choose_proxy(URL(f"https://{host}"), None, environment)
    assert proxy == (URL("http://proxy.test:3128") if proxied else None)


async def test_a_date_in_retry_after_is_obeyed(kubeconfig, staging):
    throttled = 429, {"Retry-After": "Mon, 01 Jan 2001 00:00:00 GMT"}
    staging.refuse = lambda _: len(staging.calls) == 1 and throttled
    assert await as_us(kubeconfig()) == STAGING
    assert len(staging.calls) == 2


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("2", 2), ("Thu, 01 Jan 1970 00:01:43 GMT", 3), ("600", 5), ("-1", 0), ("", 1), ("soon", 1)],
)
def test_retry_after_gives_a_short_delay(header, seconds):
    assert retry_delay(header, now=100) == seconds


async def test_no_redirect_is_followed_with_our_token(kubeconfig, staging, nowhere):
    before = len(nowhere.calls)
    staging.refuse = lambda _: (302, {"Location": f"{nowhere.url}/login?state=private"})
    with pytest.raises(ApiError, match=f"a redirect to {nowhere.url}/login; is it an API server"):
        await as_us(kubeconfig())
    assert len(nowhere.calls) == before


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [(200, b"<html>", "is it an API server"), (200, b"[]", "is it an"), (503, b"", "Unavailable")],
)
async def test_an_answer_that_is_no_object_is_an_api_error(
    kubeconfig, staging, status, body, words
):
    staging.refuse, staging.body = lambda _: (status, {}), body
    with pytest.raises(ApiError, match=words):
        await as_us(kubeconfig())
