"""As whom we call, for each kind of user in a kubeconfig."""

import base64
import json
import shutil
import time

import pytest

from tests.support.logins import Witness, as_both, as_kubectl, as_us, encoded, who_am_i, write
from userruntime.errors import ClusterError
from userruntime.kube.api import Api
from userruntime.kube.credentials import Credentials

FAILING_HELPER = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false"}
ANN = {"client-certificate": "ann.crt", "client-key": "../kube/ann.key"}


@pytest.fixture(autouse=True)
def files(authority, tmp_path):
    """Beside the kubeconfig, which is not in the working directory."""
    write(tmp_path / "kube/token", "from-file\n")
    write(tmp_path / "kube/blank", "\n")
    for path in (authority.certificate("ann"), authority.key("ann"), authority.key("bob")):
        shutil.copy(path, tmp_path / "kube")


def oidc(expires_at):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expires_at}).encode()).rstrip(b"=")
    token = f"e30.{claims.decode()}.e30"
    config = {"id-token": token, "client-id": "test", "idp-issuer-url": "unused"}
    return {"auth-provider": {"name": "oidc", "config": config}}, f"Bearer {token}"


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"token": "a"}, {"authorization": "Bearer a"}),
        ({"tokenFile": "token"}, {"authorization": "Bearer from-file"}),
        ({"token": "a", "tokenFile": "token"}, {"authorization": "Bearer from-file"}),
        ({"token": "a", "tokenFile": "missing"}, {"authorization": "Bearer a"}),
        ({"token": "a", "tokenFile": "", "exec": None}, {"authorization": "Bearer a"}),
        ({"username": "a", "password": "b"}, {"authorization": "Basic YTpi"}),
        (ANN, {"certificate": "ann"}),
        (ANN | {"token": "a"}, {"certificate": "ann", "authorization": "Bearer a"}),
        ({"token": "a", "exec": FAILING_HELPER}, {"authorization": "Bearer a"}),
        (ANN | {"exec": FAILING_HELPER}, {"certificate": "ann"}),
        (oidc(2**33)[0], {"authorization": oidc(2**33)[1]}),
        (
            ANN
            | {"as": "bob", "as-uid": "7", "as-groups": ["a", "b"]}
            | {"as-user-extra": {"example.test/scope": ["c", "d"]}},
            {
                "certificate": "ann",
                "impersonate-user": "bob",
                "impersonate-uid": "7",
                "impersonate-group": "a, b",
                "impersonate-extra-example.test%2fscope": "c, d",
            },
        ),
    ],
)
async def test_we_are_who_kubectl_is(kubeconfig, user, expected):
    assert await as_both(kubeconfig(user)) == {"cluster": "staging", **expected}


async def test_a_certificate_may_be_inline_and_its_key_in_a_file(kubeconfig, authority):
    user = {"client-certificate-data": encoded(authority.certificate("bob"))}
    for key in ({"client-key": "bob.key"}, {"client-key-data": encoded(authority.key("bob"))}):
        assert (await as_both(kubeconfig(user | key)))["certificate"] == "bob"


@pytest.mark.parametrize(
    ("user", "words"),
    [
        ({"tokenFile": "missing"}, "tokenFile: .*No such file.*kube/missing"),
        ({"tokenFile": "blank"}, "tokenFile: the token is empty"),
        ({"token": "a\nb"}, "not one line"),
        ({"token": 7}, "user 'main' in .*config: token: "),
        ({"token": "a", "username": "b"}, "set token or username, not both"),
        ({"client-certificate": "ann.crt"}, "needs client-key"),
        (ANN | {"client-key": "bob.key"}, "the client certificate: .*mismatch"),
        (ANN | {"client-key-data": "YQ=="}, "set client-key or client-key-data, not both"),
        ({"token": "a", "as-groups": ["b"]}, "need a user in `as`"),
        ({"auth-provider": {"name": "gcp"}}, "auth-provider.name: "),
        (oidc(1)[0], "the id-token is missing or has expired"),
    ],
)
async def test_what_kubectl_refuses_is_refused_by_name(kubeconfig, staging, user, words):
    assert as_kubectl(kubeconfig(user)) is None
    with pytest.raises(ClusterError, match=words):
        await as_us(kubeconfig(user))
    assert not staging.calls


async def test_no_secret_is_sent_in_the_clear(kubeconfig):
    with Witness("plain") as plain:
        path = kubeconfig({"token": "a", "as": "bob"}, {"server": plain.url})
        assert await as_both(path) == {"cluster": "plain", "impersonate-user": "bob"}


async def test_files_are_read_again_after_a_minute(kubeconfig, authority, tmp_path, monkeypatch):
    async with Api(await Credentials.load(kubeconfig(ANN | {"tokenFile": "token"}))) as api:
        first = await who_am_i(api)
        start = time.time()
        write(tmp_path / "kube/token", "renewed")
        shutil.copy(authority.certificate("bob"), tmp_path / "kube/ann.crt")
        monkeypatch.setattr(time, "time", lambda: start + 61)
        assert await who_am_i(api) == first  # the key does not match yet

        shutil.copy(authority.key("bob"), tmp_path / "kube/ann.key")
        monkeypatch.setattr(time, "time", lambda: start + 75)
        renewed = {"certificate": "bob", "authorization": "Bearer renewed"}
        assert await who_am_i(api) == first | renewed


async def test_a_token_file_is_read_again_on_a_401(kubeconfig, staging, tmp_path):
    async with Api(await Credentials.load(kubeconfig({"tokenFile": "token"}))) as api:
        write(tmp_path / "kube/token", "renewed")
        staging.refuse = lambda call: call["authorization"] != "Bearer renewed" and (401, {})
        assert (await who_am_i(api))["authorization"] == "Bearer renewed"
