"""Gets a user's token or certificate: from the kubeconfig, its files, or its login helper."""

import asyncio
import base64
import math
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import orjson
from pydantic import AwareDatetime, ConfigDict
from pydantic.alias_generators import to_camel

from userruntime.api.schema import Json
from userruntime.kube.kubeconfig import (
    AuthProvider,
    Cluster,
    CredentialsError,
    Exec,
    Section,
    User,
    reading,
)

_REREAD_SECONDS = 60
_HELPER_SECONDS = 300  # long enough to log in with a browser
_HELPER_EXTENSION = "client.authentication.k8s.io/exec"


class Login(NamedTuple):
    authorization: str | None
    certificate: bytes
    """With its key, in PEM. Empty if there is none."""
    expires_at: float


def uses_helper(user: User) -> bool:
    """kubectl runs a helper only for a user who has nothing else."""
    has_own = user.token or user.token_file or user.username or user.has_certificate
    return user.exec is not None and not has_own


async def log_in(cluster: Cluster, user: User) -> Login:
    if user.exec and uses_helper(user):
        return await _ask_helper(cluster, user.exec)
    return Login(_authorization(user), _certificate(user), time.time() + _REREAD_SECONDS)


def authority(cluster: Cluster) -> bytes:
    with reading("certificate-authority"):
        return cluster.certificate_authority_data or _content(cluster.certificate_authority)


def _content(path: str | None) -> bytes:
    return Path(path).read_bytes() if path else b""


def _certificate(user: User) -> bytes:
    if not user.has_certificate:
        return b""
    with reading("the client certificate"):
        certificate = user.client_certificate_data or _content(user.client_certificate)
        return certificate + b"\n" + (user.client_key_data or _content(user.client_key))


def _authorization(user: User) -> str | None:
    if user.token_file:
        with reading("tokenFile"):
            try:
                return _bearer(Path(user.token_file).read_text())
            except OSError, ValueError:
                if not user.token:
                    raise
    if user.token:
        with reading("token"):
            return _bearer(user.token)
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    if user.auth_provider:
        with reading("auth-provider oidc"):
            return _bearer(_id_token(user.auth_provider))
    return None


def _bearer(token: str) -> str:
    token = token.strip()
    if not token or not token.isprintable():
        raise ValueError("the token is empty, or is not one line of text")
    return f"Bearer {token}"


def _id_token(provider: AuthProvider) -> str:
    """The stored token. We never renew it, since that would use up kubectl's refresh token."""
    token = provider.config.get("id-token", "")
    with suppress(ValueError, LookupError, TypeError):
        claims = orjson.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        if claims["exp"] > time.time():
            return token
    raise ValueError(
        "the id-token is missing or has expired; run `kubectl version` to renew it and start"
        " again, or change to a login helper such as kubelogin"
    )


class _Status(Section):
    model_config = ConfigDict(alias_generator=to_camel)

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: AwareDatetime | None = None


class _ExecCredential(Section):
    model_config = ConfigDict(alias_generator=to_camel)

    api_version: str
    kind: Literal["ExecCredential"] = "ExecCredential"
    status: _Status


async def _ask_helper(cluster: Cluster, helper: Exec) -> Login:
    subject = f"the login helper {helper.command}"
    interactive = helper.interactive_mode != "Never" and os.isatty(0)
    if helper.interactive_mode == "Always" and not interactive:
        raise CredentialsError(f"{subject} needs a terminal, as its interactiveMode is Always")
    spec: Json = {"interactive": interactive}
    if helper.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    question = {"kind": "ExecCredential", "apiVersion": helper.api_version, "spec": spec}
    with reading(subject):
        output = await _run(helper, orjson.dumps(question).decode(), interactive)
    with reading(f"the answer of {subject}"):
        return _read_answer(output, helper.api_version)


class _Output(asyncio.SubprocessProtocol):
    """asyncio's own Process cannot be given up while a child of it holds the pipe."""

    def __init__(self) -> None:
        self.data = b""
        self.exited = asyncio.Event()
        self.complete = asyncio.Event()

    def pipe_data_received(self, _: int, data: bytes) -> None:
        self.data += data

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, _: Exception | None) -> None:
        self.complete.set()


async def _run(helper: Exec, question: str, interactive: bool) -> bytes:
    """The helper keeps our stderr, where it prompts and says why it failed."""
    program = shutil.which(helper.command)  # on our PATH, not on one that `env` sets
    if program is None:
        raise OSError(f"it is not installed, or not executable. {helper.install_hint}")
    variables = {variable.name: variable.value for variable in helper.env}
    process, output = await asyncio.get_running_loop().subprocess_exec(
        _Output,
        *(program, *helper.args),
        env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": question},
        stdin=None if interactive else asyncio.subprocess.DEVNULL,
        stderr=None,
    )
    try:
        await asyncio.wait_for(output.complete.wait(), _HELPER_SECONDS)
    except TimeoutError:
        raise OSError(f"it did not answer in {_HELPER_SECONDS} s") from None
    finally:
        process.close()  # kills it, if it still runs
        await output.exited.wait()
    if status := process.get_returncode():
        raise OSError(f"it failed with exit status {status}")
    return output.data


def _read_answer(output: bytes, api_version: str) -> Login:
    answer = _ExecCredential.model_validate_json(output)
    status = answer.status
    if answer.api_version != api_version:
        raise ValueError(f"it is of {answer.api_version}, but the kubeconfig says {api_version}")
    if bool(status.client_certificate_data) != bool(status.client_key_data):
        raise ValueError("it has a certificate or a key, but not both")
    if not status.token and not status.client_key_data:
        raise ValueError("it has neither a token nor a certificate")
    return Login(
        _bearer(status.token) if status.token else None,
        f"{status.client_certificate_data}\n{status.client_key_data}".strip().encode(),
        status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf,
    )


def _cluster_info(cluster: Cluster) -> Json:
    extensions = {entry.get("name"): entry.get("extension") for entry in cluster.extensions}
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority(cluster)).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    given = {name: value for name, value in fields.items() if value}
    return {**given, "config": extensions.get(_HELPER_EXTENSION)}
