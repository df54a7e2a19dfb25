"""Kubernetes cannot signal an exec, so a second shell in the pod does that."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from userruntime.client.shell import Shell
from userruntime.client.tasks import Background
from userruntime.errors import ClientError, ExecFailed, PodGone

log = logging.getLogger(__name__)

_SECONDS = 15
_RETRY_SECONDS = 0.1


class Killer:
    """One for each pod. It takes no slot, since it is what frees them."""

    def __init__(
        self,
        name: str,
        open_shell: Callable[[], Awaitable[Shell]],
        background: Background,
        is_needed: Callable[[], bool],
    ) -> None:
        self._name = name
        self._open_shell = open_shell
        self._background = background
        self._is_needed = is_needed
        self._shell: Shell | None = None
        self._lock = asyncio.Lock()
        self._doomed: dict[str, int] = {}

    def prepare(self) -> None:
        """Connects ahead of need: a pod that has used up its processes may take no new exec."""

        async def connect() -> None:
            with suppress(ClientError):
                async with self._lock:
                    if self._shell and self._shell.is_old:
                        await self._shell.close()
                    await self._ask(":")

        if not self._lock.locked() and (
            not self._shell or self._shell.is_closed or self._shell.is_old
        ):
            self._background.keep(asyncio.create_task(connect()))

    async def kill(self, shell: Shell, command_id: str) -> bool:
        """Kills a shell, its command and all that this started. False if it could not."""

        async def attempt() -> None:
            if command_id in self._doomed:  # else it went with another
                batch = dict(self._doomed)
                groups = " ".join(str(pid) for pid in batch.values() if pid > 1)
                await self._ask(f"ur_kill '{groups}' {' '.join(batch)}")
                for done in batch:
                    self._doomed.pop(done, None)

        self._doomed[command_id] = shell.pid
        try:
            return await self._insist(attempt, "a command may still be running")
        finally:
            self._doomed.pop(command_id, None)

    async def detach(self, shell: Shell) -> None:
        """Lets what a shell has started go on printing after its connection has closed."""
        risk = "a background job may block when it prints"
        await self._insist(lambda: self._ask(f"ur_detach {shell.pid}"), risk)

    async def _insist(self, attempt: Callable[[], Awaitable[None]], risk: str) -> bool:
        cause = "the pod did not answer"
        try:
            async with asyncio.timeout(_SECONDS):
                while True:
                    try:
                        async with self._lock:
                            await attempt()
                        return True
                    except PodGone:
                        return True
                    except ClientError as error:
                        cause = str(error)
                    await asyncio.sleep(_RETRY_SECONDS)
        except (TimeoutError, asyncio.CancelledError) as error:
            log.warning("%s in %s: %s", risk, self._name, cause)
            if isinstance(error, TimeoutError):
                return False
            raise

    async def _ask(self, script: str) -> None:
        if not self._shell or not await self._shell.resume():
            self._shell = await self._open_shell()
        try:
            status, _ = await self._shell.ask(script)
        except BaseException:
            await self._shell.close()
            raise
        self._background.keep(self._shell.park(self._is_needed))
        if status:
            raise ExecFailed("its processes did not all end")
