"""The user's files on this machine, for calls that need no pod."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from userruntime.api.home import read_home
from userruntime.api.runtime import RuntimeSpec
from userruntime.client.failures import as_client_errors
from userruntime.client.host_quota import HostQuota
from userruntime.client.profiles import accepted_profile, awaited_nodes, takes_new_users
from userruntime.errors import DataNotHere
from userruntime.files import artifacts
from userruntime.files.disk import Disk
from userruntime.files.host import HostFiles
from userruntime.files.walk import Owner
from userruntime.kube.api import Api
from userruntime.kube.homes import create_home, find_home, read_holders
from userruntime.mounts.planner import PlannedMount, plan_mounts
from userruntime.pod.identity import template_identity

if TYPE_CHECKING:  # the plugin starts sooner without it
    from userruntime.mounts.profiles import ValidProfile


class HostAccess:
    """Opens a user's mounts on this machine's disk, but only if that disk is the user's home."""

    def __init__(self, api: Api, namespace: str, disk: Disk) -> None:
        self._api = api
        self._disk = disk
        self._quota = HostQuota(api, namespace, disk)

    async def files(self, spec: RuntimeSpec) -> HostFiles:
        profile, mounts = await self._plan(spec)
        await self._require_home(profile, mounts, spec.user, writing=False)
        return self._open(profile, mounts, spec)

    async def uploads(
        self, spec: RuntimeSpec, *, has_runtime: bool
    ) -> tuple[artifacts.Place, HostFiles | None]:
        """Where the user's artifacts go, and their files unless they must go through the pod."""
        profile, mounts = await self._plan(spec)
        place = artifacts.own_place(mounts)
        if has_runtime:
            if not self._disk.has(place.mount.host_mount.host_path):
                return place, None
            try:
                await self._require_home(profile, [place.mount], spec.user, writing=True)
            except DataNotHere:
                return place, None
        return place, self._open(profile, mounts, spec)

    async def flat_uploads(self, spec: RuntimeSpec) -> tuple[artifacts.Place, HostFiles]:
        """The same for artifacts that have no user, and so no home."""
        _, mounts = await self._plan(spec)
        place = artifacts.flat_place(artifacts.own_place(mounts))
        # The flat root stays the backend's: whoever owns it can swap users' directories.
        return place, HostFiles(self._disk, [place.mount], owner=None)

    async def _plan(self, spec: RuntimeSpec) -> tuple[ValidProfile, Sequence[PlannedMount]]:
        with as_client_errors():
            profile = await accepted_profile(self._api, spec.profile_name)
            return profile, plan_mounts(profile, spec)

    def _open(
        self, profile: ValidProfile, mounts: Sequence[PlannedMount], spec: RuntimeSpec
    ) -> HostFiles:
        run_as = template_identity(profile.template)
        check = partial(self._require_writable, profile, mounts, spec)
        count = partial(self._quota.count_write, spec.user)
        return HostFiles(self._disk, mounts, Owner(run_as.uid, run_as.gid), check, count)

    async def _require_writable(
        self, profile: ValidProfile, mounts: Sequence[PlannedMount], spec: RuntimeSpec
    ) -> None:
        await self._require_home(profile, mounts, spec.user, writing=True)
        if limit := profile.spec.quota and profile.spec.quota.limit_for(spec.user):
            await self._quota.require_room(spec, _own_directories(mounts), limit)

    async def _require_home(
        self, profile: ValidProfile, mounts: Sequence[PlannedMount], user: str, *, writing: bool
    ) -> None:
        """Raises DataNotHere unless the user lives on this disk, or is new and can do so."""
        if profile.spec.storage == "Shared":
            return
        own = _own_directories(mounts)
        try:
            here = next(filter(None, map(self._disk.node, own or _host_paths(mounts))), None)
        except OSError as error:
            raise DataNotHere(f"cannot tell which node's disk this is: {error}") from error
        has_directory = any(map(self._disk.has, own))
        with as_client_errors():
            home = await find_home(self._api, user)
            if writing and (target := (home and home.moving_to) or profile.moving_to):
                raise DataNotHere(f"user {user} is being moved to {target}")
            if here is None:
                # We see only part of a data root. If one node has the user, that part is its.
                holders = await read_holders(self._api, user)
                if not has_directory or len(holders) != 1:
                    raise DataNotHere(f"this machine has no data root that holds user {user}")
                here = holders[0]
            _require_here(user, [home.node if home else profile.node or here], here)
            if home and (has_directory or here in await read_holders(self._api, user)):
                return

            if home and home.edited:
                raise DataNotHere(f"the directories of user {user} have not reached {here}")
            if waiting := await awaited_nodes(self._api, profile.name):
                raise DataNotHere(f"user {user} may have data on another node: {waiting}")
            # Only now is every node sure to have reported.
            holders = await read_holders(self._api, user)
            if home is None or here not in holders:
                _require_here(user, holders, here)
            if writing and home is None:
                is_new_here = not has_directory and here not in holders
                if is_new_here and not await takes_new_users(self._api, profile.name, here):
                    raise DataNotHere(f"user {user} has no home yet, and {here} takes no new users")
                # Before the first directory, or a pod that starts now could land on another node.
                created = read_home(await create_home(self._api, user, here))
                _require_here(user, [created.node], here)


def _own_directories(mounts: Sequence[PlannedMount]) -> list[str]:
    return [path for mount in mounts if (path := mount.user_directory)]


def _host_paths(mounts: Sequence[PlannedMount]) -> list[str]:
    return [mount.host_mount.host_path for mount in mounts]


def _require_here(user: str, nodes: Iterable[str], here: str) -> None:
    if elsewhere := [node for node in nodes if node != here]:
        raise DataNotHere(f"user {user} is on {' and '.join(elsewhere)}, and this is {here}")
