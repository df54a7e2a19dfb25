"""The cluster that the flags name, for the length of one command."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Concatenate

from userruntime.api.settings import SETTINGS_CONFIG_MAP, SETTINGS_KEY, Settings
from userruntime.api.stored import read_stored
from userruntime.cli import startup  # noqa: F401
from userruntime.cli.flags import Flags, Problem
from userruntime.client.client import Client
from userruntime.client.failures import as_client_errors
from userruntime.kube import kubeconfig
from userruntime.kube.resources import NODES, PROFILES, RUNTIMES, Resource

if TYPE_CHECKING:  # the plugin starts sooner without it
    from userruntime.api.profile import RuntimeProfile


_CONFIG_MAPS = Resource("", "v1", "configmaps")
_COMPLETION_SECONDS = 3


class Cluster:
    """What a command gets: the flags, a client and the install's settings."""

    def __init__(self, flags: Flags, client: Client) -> None:
        self.flags = flags
        self.client = client
        self.api = client.api
        self.namespace = client.namespace
        self._settings: Settings | None = None

    async def settings(self) -> Settings:
        if self._settings is None:
            namespace = self.flags.system_namespace
            found = await self.api.find(_CONFIG_MAPS.path(namespace, SETTINGS_CONFIG_MAP))
            if found is None:
                raise Problem(
                    f"the operator is not installed in {namespace}; see --system-namespace"
                )
            self._settings = Settings.model_validate_json(found["data"][SETTINGS_KEY])
        return self._settings

    async def profiles(self) -> list[RuntimeProfile]:
        from userruntime.api.profile import RuntimeProfile

        return [read_stored(RuntimeProfile, body) async for body in self.api.list(PROFILES.path())]

    async def profile(self, name: str) -> RuntimeProfile:
        from userruntime.api.profile import RuntimeProfile

        return read_stored(RuntimeProfile, await self.api.request("GET", PROFILES.path(name=name)))


def run[**Arguments, T](
    flags: Flags,
    command: Callable[Concatenate[Cluster, Arguments], Awaitable[T]],
    *arguments: Arguments.args,
    **keywords: Arguments.kwargs,
) -> T:
    async def connected() -> T:
        # As on Ctrl-C, a remote command is then killed and the terminal restored.
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        for number in (signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, task.cancel)
        where = flags.kubeconfig, flags.context
        async with Client(flags.namespace or kubeconfig.select(*where).namespace, *where) as client:
            with as_client_errors():
                return await command(Cluster(flags, client), *arguments, **keywords)

    try:
        return asyncio.run(connected())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


async def names(cluster: Cluster, plural: str) -> list[str]:
    paths = {resource.plural: resource.path() for resource in (PROFILES, NODES)}
    path = paths.get(plural) or RUNTIMES.path(cluster.namespace)
    async with asyncio.timeout(_COMPLETION_SECONDS):
        return [body["metadata"]["name"] async for body in cluster.api.list(path)]
