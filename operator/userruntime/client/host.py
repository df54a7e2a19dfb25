"""The user's files on this machine, for calls that need no pod."""

from userruntime.api.runtime import RuntimeSpec
from userruntime.client.failures import as_client_errors
from userruntime.client.profiles import plan_for
from userruntime.files import artifacts
from userruntime.files.disk import Disk
from userruntime.files.host import HostFiles
from userruntime.kube.api import Api


class HostAccess:
    """Plans a user's mounts, and opens them on this machine's disk."""

    def __init__(self, api: Api, disk: Disk) -> None:
        self._api = api
        self._disk = disk

    async def files(self, spec: RuntimeSpec) -> HostFiles:
        with as_client_errors():
            return HostFiles(self._disk, *await plan_for(self._api, spec))

    async def uploads(
        self, spec: RuntimeSpec, *, has_runtime: bool
    ) -> tuple[artifacts.Place, HostFiles | None]:
        """Where the user's artifacts go, and their files unless they must go through the pod."""
        with as_client_errors():
            mounts, owner = await plan_for(self._api, spec)
        place = artifacts.own_place(mounts)
        if has_runtime and not self._disk.has(place.mount.host_mount.host_path):
            return place, None
        return place, HostFiles(self._disk, [place.mount], owner)

    async def flat_uploads(self, spec: RuntimeSpec) -> tuple[artifacts.Place, HostFiles]:
        """The same for artifacts that have no user."""
        with as_client_errors():
            mounts, _ = await plan_for(self._api, spec)
        place = artifacts.flat_place(artifacts.own_place(mounts))
        # The flat root stays the backend's: whoever owns it can swap users' directories.
        return place, HostFiles(self._disk, [place.mount], owner=None)
