"""Picks the cluster and the user by kubectl's rules.

kubectl itself cannot be asked, since the image and most backends have none. The `kubernetes`
library's loader merges files in another order, and so picks another cluster.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import yaml
from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel

from userruntime.api.schema import Json, describe_error
from userruntime.errors import ClusterError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class CredentialsError(ClusterError):
    """We cannot tell which cluster is meant, or cannot log in to it."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"cannot load the cluster's credentials: {' '.join(cause.split())}")


@contextmanager
def reading(subject: str) -> Iterator[None]:
    """Turns a failure to read something into an error that names it."""
    try:
        yield
    except ValidationError as error:
        raise CredentialsError(f"{subject}: {describe_error(error).lstrip(': ')}") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise CredentialsError(f"{subject}: {error}") from error


def _beside_kubeconfig(path: str, info: ValidationInfo) -> str:
    return os.path.normpath(os.path.join(info.context or "", path))


def _find_command(command: str, info: ValidationInfo) -> str:
    return _beside_kubeconfig(command, info) if os.sep in command else command


_File = Annotated[str, AfterValidator(_beside_kubeconfig)]


class Section(BaseModel):
    """As in kubectl, an unknown field is ignored, and an empty one is as good as absent."""

    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"),
        defer_build=True,
        frozen=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in (None, "")}

    def _refuse_both(self, *pairs: tuple[str, str]) -> None:
        for first, second in pairs:
            if getattr(self, first) and getattr(self, second):
                raise ValueError(f"set {first} or {second}, not both".replace("_", "-"))


class Cluster(Section):
    server: str
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False
    certificate_authority: _File | None = None
    certificate_authority_data: Base64Bytes = b""
    proxy_url: str | None = None
    disable_compression: bool = False
    extensions: list[Json] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.server.lower().startswith(("https://", "http://")):
            raise ValueError("server must start with https:// or http://")
        self._refuse_both(
            ("certificate_authority", "certificate_authority_data"),
            ("certificate_authority", "insecure_skip_tls_verify"),
            ("certificate_authority_data", "insecure_skip_tls_verify"),
        )
        return self


class Variable(Section):
    name: str
    value: str = ""


class Exec(Section):
    """A login helper."""

    model_config = ConfigDict(alias_generator=to_camel)

    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: Annotated[str, AfterValidator(_find_command)]
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class AuthProvider(Section):
    name: Literal["oidc"]
    config: dict[str, str] = {}


class User(Section):
    token: str = ""
    token_file: _File | None = Field(None, alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _File | None = None
    client_certificate_data: Base64Bytes = b""
    client_key: _File | None = None
    client_key_data: Base64Bytes = b""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._refuse_both(
            ("client_certificate", "client_certificate_data"),
            ("client_key", "client_key_data"),
            ("token", "username"),
            ("token_file", "username"),
            ("exec", "auth_provider"),
        )
        if self.has_certificate and not (self.client_key or self.client_key_data):
            raise ValueError("a client certificate needs client-key or client-key-data")
        if not self.as_user and (self.as_uid or self.as_groups or self.as_user_extra):
            raise ValueError("as-uid, as-groups and as-user-extra need a user in `as`")
        return self


class _Context(Section):
    cluster: str = ""
    user: str = ""
    namespace: str | None = None


class _Entry(Section):
    name: str = ""
    cluster: Json = {}
    user: Json = {}
    context: Json = {}


class _Document(Section):
    kind: Literal["Config"] = "Config"
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


class Selection(NamedTuple):
    cluster: Cluster
    user: User
    namespace: str | None


class _Merged:
    """Several kubeconfigs. The first to name an entry, or a current context, wins."""

    def __init__(self, paths: list[str]) -> None:
        self.current_context = ""
        self._paths = paths
        self._entries: dict[tuple[str, str], tuple[str, Json]] = {}
        for path in paths:
            with reading(path):
                self._add(path, _read(path))

    def _add(self, path: str, document: _Document) -> None:
        self.current_context = self.current_context or document.current_context
        entries = {}
        for kind in ("cluster", "user", "context"):
            for entry in getattr(document, f"{kind}s"):
                if (kind, entry.name) in entries:
                    raise ValueError(f"{kind} {entry.name!r} is listed twice")
                entries[kind, entry.name] = path, getattr(entry, kind)
        self._entries = entries | self._entries

    def get[S: Section](self, kind: str, name: str, model: type[S]) -> S:
        if (kind, name) not in self._entries:
            if not name:
                with reading(f"the context names no {kind}"):
                    return model.model_validate({})
            where = " or ".join(self._paths) or "any kubeconfig"
            raise CredentialsError(f"there is no {kind} {name!r} in {where}")
        path, fields = self._entries[kind, name]
        with reading(f"{kind} {name!r} in {path}"):
            return model.model_validate(fields, context=os.path.dirname(os.path.abspath(path)))


class _Loader(yaml.CSafeLoader):
    """To kubectl, a name such as 2030-01-31 is text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _read(path: str) -> _Document:
    with open(path, "rb") as file:
        first: Any = next(yaml.load_all(file, _Loader), None)
    return _Document.model_validate(first or {})


def select(kubeconfig: str | None = None, context: str | None = None) -> Selection:
    """The named file, else those in KUBECONFIG, else ~/.kube/config, else the pod's own account."""
    listed = os.environ.get("KUBECONFIG")
    if kubeconfig:
        candidates = paths = [os.path.expanduser(kubeconfig)]
    else:
        candidates = listed.split(os.pathsep) if listed else [os.path.expanduser("~/.kube/config")]
        paths = [path for path in candidates if os.path.exists(path)]
    merged = _Merged(paths)
    name = context or merged.current_context
    chosen = merged.get("context", name, _Context)
    # kubectl also falls back from a kubeconfig that was named. A typo must not pick a cluster.
    may_fall_back = not (kubeconfig or listed or chosen.cluster or chosen.user)
    if may_fall_back and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _service_account(chosen.namespace)
    if not name:
        problem = "no current-context is set in" if paths else "there is no kubeconfig at"
        raise CredentialsError(f"{problem} {' or '.join(paths or candidates)}")
    cluster = merged.get("cluster", chosen.cluster, Cluster)
    return Selection(cluster, merged.get("user", chosen.user, User), chosen.namespace)


def _service_account(namespace: str | None) -> Selection:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    user = {"tokenFile": str(SERVICE_ACCOUNT / "token")}
    namespace = namespace or os.environ.get("POD_NAMESPACE")
    with reading("the pod's service account"):
        namespace = namespace or (SERVICE_ACCOUNT / "namespace").read_text().strip()
    return Selection(Cluster.model_validate(cluster), User.model_validate(user), namespace)
