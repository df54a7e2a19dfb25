"""Login helpers: the `exec` of a kubeconfig."""

import asyncio
import json
import os
import pty
import subprocess

import pytest

from dev import tools
from tests.support.logins import as_both, as_kubectl, as_us, who_am_i, write
from tests.support.plugin import PROGRAM
from userruntime import Client
from userruntime.errors import ClusterError
from userruntime.kube.api import Api, ApiError
from userruntime.kube.credentials import Credentials

V1 = "client.authentication.k8s.io/v1"
PAST = "2001-01-01T00:00:00Z"


class Helper:
    """A script beside the kubeconfig, which notes each run."""

    def __init__(self, directory):
        self._directory = directory
        self.answer(token="first")
        self.script()

    def script(self, first=""):
        lines = ["#!/bin/sh", 'cd "$(dirname "$0")"', "echo $KUBERNETES_EXEC_INFO >>runs"]
        write(self._directory / "helper", "\n".join([*lines, first, "cat answer"]))
        (self._directory / "helper").chmod(0o755)

    def answer(self, version=V1, **status):
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        write(self._directory / "answer", json.dumps(answer))

    def user(self, **fields):
        usual = {"apiVersion": V1, "command": "./helper", "interactiveMode": "IfAvailable"}
        return {"exec": usual | fields}

    @property
    def runs(self):
        return list(map(json.loads, (self._directory / "runs").read_text().splitlines()))


@pytest.fixture
def helper(tmp_path):
    return Helper(tmp_path / "kube")


def pair(authority, name):
    return {
        "clientCertificateData": authority.certificate(name).read_text(),
        "clientKeyData": authority.key(name).read_text(),
    }


@pytest.mark.parametrize("version", [V1, f"{V1}beta1"])
async def test_a_helper_is_asked_what_kubectl_asks(kubeconfig, helper, version):
    helper.answer(version, token="first")
    helper.script('[ "$1|$2|$A|${B-unset}" = "a b|\\$A|c|" ] || exit 1')
    variables = [{"name": "A", "value": "c"}, {"name": "B", "value": ""}]
    user = helper.user(
        apiVersion=version, args=["a b", "$A"], env=variables, provideClusterInfo=True
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": 7}}
    path = kubeconfig(user, {"extensions": [extension], "tls-server-name": "api.test"})
    assert (await as_both(path))["authorization"] == "Bearer first"
    ours, kubectls = helper.runs
    assert ours == kubectls


async def test_a_helper_on_the_path_may_give_a_certificate(
    kubeconfig, helper, authority, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path / "kube"), prepend=os.pathsep)
    helper.answer(**pair(authority, "ann"))
    seen = await as_both(kubeconfig(helper.user(command="helper", args=None, env=None)))
    assert seen == {"cluster": "staging", "certificate": "ann"}


@pytest.mark.parametrize(
    ("script", "status", "fields", "words"),
    [
        ("exit 3", {"token": "a"}, {}, "kube/helper: it failed with exit status 3"),
        ("echo hunter2", {"token": "a"}, {}, "the answer of the login helper .*Invalid JSON"),
        ("", {}, {}, "neither a token nor a certificate"),
        ("", {"clientKeyData": "hunter2"}, {}, "a certificate or a key, but not both"),
        ("", {"token": "a"}, {"apiVersion": f"{V1}beta1"}, "the kubeconfig says"),
        ("", {"token": "a"}, {"apiVersion": f"{V1}alpha1"}, "exec.apiVersion"),
        ("", {"token": "a"}, {"interactiveMode": "Always"}, "needs a terminal"),
        ("", {}, {"command": "./absent", "installHint": "Get it."}, "not installed.* Get it."),
    ],
)
async def test_a_failed_helper_ends_the_call(
    kubeconfig, helper, staging, script, status, fields, words
):
    helper.script(script)
    helper.answer(**status)
    path = kubeconfig(helper.user(**fields))
    assert as_kubectl(path) is None
    with pytest.raises(ClusterError, match=words) as failed:
        await as_us(path)
    assert "hunter2" not in str(failed.value)
    assert not staging.calls


@pytest.mark.parametrize(
    "command", [("kubectl", "version"), (PROGRAM, "suspend", "user-7")], ids=["kubectl", "plugin"]
)
def test_a_helper_can_prompt_and_does_so_once(kubeconfig, helper, staging, command):
    helper.script('echo "Code:" >&2; read code; sed -i "s/first/$code/" answer')
    path = kubeconfig(helper.user(), namespace="trial")
    program = tools.binary("kubectl") if command[0] == "kubectl" else command[0]
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(b"1234\n")
        argv = [program, *command[1:], f"--kubeconfig={path}"]
        result = subprocess.run(argv, stdin=stdin, capture_output=True, text=True, timeout=60)
    assert result.stderr.startswith("Code:\n")
    assert staging.calls[0]["authorization"] == "Bearer 1234"
    assert [run["spec"] for run in helper.runs] == [{"interactive": True}]


@pytest.mark.parametrize("cause", ["expired", "rejected"])
async def test_fifty_calls_share_one_renewal(kubeconfig, helper, staging, cause):
    helper.answer(token="first", expirationTimestamp=PAST if cause == "expired" else None)
    async with Api(await Credentials.load(kubeconfig(helper.user()))) as api:
        helper.answer(token="second")
        if cause == "rejected":
            staging.refuse = lambda call: call["authorization"] == "Bearer first" and (401, {})
        calls = await asyncio.gather(*(who_am_i(api) for _ in range(50)))
    assert {call["authorization"] for call in calls} == {"Bearer second"}
    assert len(helper.runs) == 2


async def test_a_renewed_certificate_is_used_at_once(kubeconfig, helper, staging, authority):
    helper.answer(**pair(authority, "ann"))
    async with Api(await Credentials.load(kubeconfig(helper.user()))) as api:
        assert (await who_am_i(api))["certificate"] == "ann"  # and its connection stays open
        helper.answer(**pair(authority, "bob"))
        staging.refuse = lambda call: call["certificate"] == "ann" and (401, {})
        assert (await who_am_i(api))["certificate"] == "bob"


async def test_a_lasting_401_is_an_error(kubeconfig, helper, staging):
    staging.refuse = lambda _: (401, {})
    with pytest.raises(ApiError, match="Unauthorized"):
        await as_us(kubeconfig(helper.user()))
    assert len(helper.runs) == len(staging.calls) == 2


async def test_a_failed_renewal_fails_its_calls_and_is_tried_again(kubeconfig, helper, staging):
    helper.answer(token="first", expirationTimestamp=PAST)
    async with Client(kubeconfig=kubeconfig(helper.user())) as client:
        helper.script("exit 3")
        calls = (client.prewarm("7") for _ in range(50))
        for error in await asyncio.gather(*calls, return_exceptions=True):
            assert isinstance(error, ClusterError)
            assert "exit status 3" in str(error)
        assert len(helper.runs) == 2
        assert not staging.calls

        helper.script()
        assert (await who_am_i(client.api))["authorization"] == "Bearer first"


async def test_a_caller_that_gives_up_leaves_the_renewal_to_the_others(kubeconfig, helper):
    helper.answer(token="first", expirationTimestamp=PAST)
    credentials = await Credentials.load(kubeconfig(helper.user()))
    helper.answer(token="second")
    impatient, patient = (asyncio.create_task(credentials.login()) for _ in range(2))
    await asyncio.sleep(0)
    impatient.cancel()
    assert (await patient).authorization == "Bearer second"


async def test_a_helper_that_hangs_is_ended(kubeconfig, helper, monkeypatch):
    monkeypatch.setattr("userruntime.kube.login._HELPER_SECONDS", 0.1)
    helper.script("exec sleep 60")
    with pytest.raises(ClusterError, match="did not answer"):
        await as_us(kubeconfig(helper.user()))
