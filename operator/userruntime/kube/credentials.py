"""Finds the cluster as kubectl does, and keeps the token fresh."""

import os
import ssl
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

from kubernetes.aio import config
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config.kube_config import KubeConfigMerger

_TOKEN_SECONDS = 60
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Credentials:
    """The API server's address, and how we log in to it."""

    def __init__(
        self, settings: Configuration, reload: Callable[[], Awaitable[Any]], namespace: str | None
    ) -> None:
        self._settings = settings
        self._reload = reload
        self._loaded_at = time.monotonic()
        self.namespace = namespace
        """The context's or the pod's own."""
        self.impersonation: list[tuple[str, str]] = []
        """Headers for a kubeconfig's `as`. Without them we would act with its owner's rights."""
        self.server: str = settings.host.rstrip("/")
        self.server_name: str | None = settings.tls_server_name
        self.proxy: str | None = settings.proxy
        self.tls: ssl.SSLContext = RESTClientObject(settings).ssl_context

    @classmethod
    async def load(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """A kubeconfig that is named, else the pod's service account, else ~/.kube/config."""
        settings = Configuration()
        kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        if kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
            loader = await config.load_kube_config(kubeconfig, context, settings, False)
            chosen = loader.current_context["context"]
            reload = partial(loader.load_and_set, settings)
            credentials = cls(settings, reload, chosen.get("namespace"))
            credentials.impersonation = _impersonation(kubeconfig, chosen.get("user"))
            return credentials

        async def read_service_account() -> None:
            config.load_incluster_config(settings, try_refresh_token=False)

        await read_service_account()
        return cls(settings, read_service_account, _POD_NAMESPACE.read_text())  # noqa: ASYNC240

    async def authorization(self) -> str | None:
        """The header's value, if a token is used."""
        if time.monotonic() - self._loaded_at > _TOKEN_SECONDS:
            await self.refresh()
        token: str | None = self._settings.api_key.get("BearerToken")
        return token and token.strip()

    async def refresh(self) -> None:
        self._loaded_at = time.monotonic()
        await self._reload()


def _impersonation(kubeconfig: str | None, user_name: str | None) -> list[tuple[str, str]]:
    merged = KubeConfigMerger(kubeconfig or config.KUBE_CONFIG_DEFAULT_LOCATION).config
    entry = merged["users"].get_with_name(user_name, safe=True)
    user = (entry and entry.safe_get("user")) or {}
    names = [user["as"]] if user.get("as") else []
    return [
        *(("Impersonate-User", name) for name in names),
        *(("Impersonate-Group", group) for group in user.get("as-groups") or ()),
    ]
