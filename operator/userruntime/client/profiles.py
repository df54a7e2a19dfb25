"""A profile to plan from. A client lacks the settings to validate one, so it trusts its status."""

import asyncio
from typing import TYPE_CHECKING

from userruntime.api.meta import DATA_NODES_REPORTED, READY, find_condition
from userruntime.api.reasons import Reason, Refusal
from userruntime.api.stored import read_stored
from userruntime.errors import TimedOut
from userruntime.kube.api import Api
from userruntime.kube.resources import PROFILES

if TYPE_CHECKING:  # the plugin starts sooner without them
    from userruntime.api.profile import RuntimeProfile
    from userruntime.mounts.profiles import ValidProfile

# A backend may get profiles but not watch them, and only a fresh edit makes it wait.
_POLL_SECONDS = 0.1
_POLLS = 300
_BRIEF_POLLS = 30


async def accepted_profile(api: Api, name: str) -> ValidProfile:
    from userruntime.mounts.profiles import assume_valid

    return assume_valid(await _checked_profile(api, name))


async def awaited_nodes(api: Api, name: str) -> str | None:
    """Why the operator starts no new user of this profile. After an edit, that is only brief."""
    for _ in range(_BRIEF_POLLS):
        status = (await _checked_profile(api, name)).status
        if not (waiting := find_condition(status.conditions, DATA_NODES_REPORTED)):
            return None
        await asyncio.sleep(_POLL_SECONDS)
    return waiting.message if waiting else None


async def takes_new_users(api: Api, name: str, node: str) -> bool:
    return node not in ((await _checked_profile(api, name)).status.closed_nodes or ())


async def _checked_profile(api: Api, name: str) -> RuntimeProfile:
    from userruntime.api.profile import RuntimeProfile
    from userruntime.mounts.profiles import profile_not_found

    for _ in range(_POLLS):
        body = await api.find(PROFILES.path(name=name))
        if body is None:
            raise profile_not_found(name)
        profile = read_stored(RuntimeProfile, body)
        ready = find_condition(profile.status.conditions, READY)
        if ready and ready.observed_generation == profile.metadata.generation:
            if ready.status != "True":
                raise Refusal(Reason.INVALID_PROFILE, ready.message)
            return profile
        await asyncio.sleep(_POLL_SECONDS)
    raise TimedOut(f"the operator has not checked RuntimeProfile {name}; is it running?")
