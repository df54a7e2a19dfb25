"""Leader election. It compares durations only, never the clocks of two machines."""

import asyncio
import contextlib
import logging
import secrets
import socket
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime

from userruntime.api.names import LEASE_NAME
from userruntime.api.schema import Json
from userruntime.kube.api import REQUEST_ERRORS, Api
from userruntime.kube.resources import LEASES

log = logging.getLogger(__name__)

_LEASE_SECONDS = 15
# The leader stops this long after its last renewal, well before a standby may take over.
_RENEW_DEADLINE_SECONDS = 10
_RENEW_SECONDS = 3
_POLL_SECONDS = 1
_REQUEST_SECONDS = 3


class NotLeader(asyncio.CancelledError):
    """Ends a worker that is about to write after its Lease ran out."""


class Lease:
    """Picks the replica that acts.

    It is our own because kopf's peering is no lock, and the `kubernetes` library's async leader
    election crashes when it has to create the Lease.
    """

    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._clock = asyncio.get_running_loop().time
        self._namespace = namespace
        self._path = LEASES.path(namespace, LEASE_NAME)
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._valid_until = 0.0
        self._seen: Json | None = None
        self._seen_at = 0.0

    @property
    def held(self) -> bool:
        return self._clock() < self._valid_until

    def check(self) -> None:
        if not self.held:
            self._valid_until = 0  # workers have stopped, so a late renewal must not count
            raise NotLeader

    async def lead(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """Runs `work` whenever we hold the Lease, and hands the Lease back when cancelled."""
        try:
            while True:
                while not await self._acquire_or_renew():
                    await asyncio.sleep(_POLL_SECONDS)
                log.info("leading", extra={"identity": self._identity})
                async with asyncio.TaskGroup() as tasks:
                    working = tasks.create_task(work())
                    await self._keep_renewing()
                    working.cancel()
                log.warning("lost the Lease", extra={"identity": self._identity})
        finally:
            await self._release()

    async def _keep_renewing(self) -> None:
        renewed = True
        while self.held:
            await asyncio.sleep(_RENEW_SECONDS if renewed else _POLL_SECONDS / 2)
            renewed = self.held and await self._acquire_or_renew(renewing=True)

    async def _acquire_or_renew(self, *, renewing: bool = False) -> bool:
        asked_at = self._clock()
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                lease = await self._api.find(self._path)
                if not self._is_ours_or_free(lease):
                    self._valid_until = 0
                    return False
                await self._write(lease, self._identity)
        except REQUEST_ERRORS as error:
            log.warning("cannot reach the Lease: %r", error)
            return False
        if renewing and not self.held:
            return False
        self._valid_until = asked_at + _RENEW_DEADLINE_SECONDS
        return True

    def _is_ours_or_free(self, lease: Json | None) -> bool:
        if lease is not None and lease != self._seen:
            self._seen, self._seen_at = lease, self._clock()
        # If somebody deleted the Lease, its last holder may still be acting.
        holder = self._seen and self._seen["spec"].get("holderIdentity")
        expired = self._clock() - self._seen_at > _LEASE_SECONDS
        return not holder or holder == self._identity or expired

    async def _write(self, lease: Json | None, holder: str) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": holder, "leaseDurationSeconds": _LEASE_SECONDS, "renewTime": now}
        if lease is None:
            body = {"metadata": {"name": LEASE_NAME}, "spec": spec}
            self._seen = await self._api.request("POST", LEASES.path(self._namespace), body)
        else:
            self._seen = await self._api.request("PUT", self._path, {**lease, "spec": spec})

    async def _release(self) -> None:
        if self.held:
            self._valid_until = 0
            with contextlib.suppress(*REQUEST_ERRORS):
                async with asyncio.timeout(_REQUEST_SECONDS):
                    lease = await self._api.find(self._path)
                    if lease and lease["spec"].get("holderIdentity") == self._identity:
                        await self._write(lease, "")
