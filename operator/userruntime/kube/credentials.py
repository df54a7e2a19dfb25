"""The API server's address, and a login that is kept fresh."""

import asyncio
import logging
import math
import os
import ssl
import tempfile
import time
from typing import Self
from urllib.parse import quote

from yarl import URL

from userruntime.kube.kubeconfig import Cluster, CredentialsError, Selection, User, reading, select
from userruntime.kube.login import Login, authority, log_in, uses_helper
from userruntime.kube.proxy import choose_proxy

log = logging.getLogger(__name__)

_REREAD_AFTER_FAILURE_SECONDS = 10


class Credentials:
    """Get one from `load`. Any number of tasks and `Api`s may share it."""

    def __init__(self, selection: Selection) -> None:
        self._cluster, self._user, namespace = selection
        self.namespace = namespace
        """The context's or the pod's own."""
        self.impersonation = _impersonation(self._user)
        """Headers for a kubeconfig's `as`. Without them we would act with its owner's rights."""
        with reading("server"):
            url = URL(self._cluster.server)
            if url.user or not url.host:
                raise ValueError("it needs a host, and must not hold a user name")
        self.server = str(url.with_query(None).with_fragment(None)).rstrip("/")
        self.server_name = self._cluster.tls_server_name
        with reading("the proxy"):
            self.proxy = choose_proxy(url, self._cluster.proxy_url, os.environ)
        if url.scheme == "http":  # kubectl never sends a secret in the clear
            self._user = User.model_validate({})
        self.tls = _tls_context(self._cluster, b"")
        """Replaced when the client certificate changes."""
        self._login = Login(None, b"", -math.inf)
        self._renewal: asyncio.Task[Login] | None = None

    @classmethod
    async def load(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """Finds the cluster as kubectl does, and logs in. Raises CredentialsError."""
        credentials = cls(select(kubeconfig, context))
        await credentials._log_in()
        return credentials

    async def login(self, rejected: Login | None = None) -> Login:
        """The current login. It is renewed first if it has expired, or is the rejected one."""
        if self._login is not rejected and time.time() < self._login.expires_at:
            return self._login
        # All callers share one renewal, and one that gives up does not end it for the others.
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._renewal)

    async def _renew(self) -> Login:
        try:
            await self._log_in()
        except CredentialsError as error:
            if uses_helper(self._user) or self._user.auth_provider:
                raise
            # A file may be half-way through its replacement, and what it held may still be good.
            log.warning("keeping the last login: %s", error)
            retry_at = time.time() + _REREAD_AFTER_FAILURE_SECONDS
            self._login = self._login._replace(expires_at=retry_at)
        return self._login

    async def _log_in(self) -> None:
        login = await log_in(self._cluster, self._user)
        if login.certificate != self._login.certificate:
            self.tls = _tls_context(self._cluster, login.certificate)
        self._login = login


def _tls_context(cluster: Cluster, certificate: bytes) -> ssl.SSLContext:
    # Not create_default_context: it insists on extensions that the authorities of older EKS
    # clusters lack.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the authority may be an intermediate
    context.hostname_checks_common_name = False
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif cluster.certificate_authority or cluster.certificate_authority_data:
        with reading("certificate-authority"):
            context.load_verify_locations(cadata=authority(cluster).decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    if certificate:
        # `ssl` reads a key only from a file. This one is private, and gone at once.
        with reading("the client certificate"), tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(certificate)
            context.load_cert_chain(file.name, password="")
    return context


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [
        ("Impersonate-User", user.as_user),
        ("Impersonate-Uid", user.as_uid),
        *(("Impersonate-Group", group) for group in user.as_groups),
        *(
            (f"Impersonate-Extra-{quote(key, safe='')}", value)
            for key, values in user.as_user_extra.items()
            for value in values
        ),
    ]
    return [(name, value) for name, value in headers if value]
