"""A profile to plan from. A client lacks the settings to validate one, so it trusts its status."""

import asyncio

from userruntime.api.meta import READY, find_condition
from userruntime.api.profile import RuntimeProfile
from userruntime.api.reasons import Reason, Refusal
from userruntime.api.runtime import RuntimeSpec
from userruntime.api.stored import read_stored
from userruntime.errors import TimedOut
from userruntime.files.walk import Owner
from userruntime.kube.api import Api
from userruntime.kube.resources import PROFILES
from userruntime.mounts.planner import PlannedMount, plan_mounts
from userruntime.mounts.profiles import ValidProfile, assume_valid, profile_not_found
from userruntime.pod.identity import template_identity

# A backend may get profiles but not watch them, and only a fresh edit makes it wait.
_POLL_SECONDS = 0.1
_POLLS = 300


async def plan_for(api: Api, spec: RuntimeSpec) -> tuple[tuple[PlannedMount, ...], Owner]:
    """The mounts of such a runtime's pod, and who it runs as."""
    profile = await accepted_profile(api, spec.profile_name)
    identity = template_identity(profile.template)
    return plan_mounts(profile, spec), Owner(identity.uid, identity.gid)


async def accepted_profile(api: Api, name: str) -> ValidProfile:
    for _ in range(_POLLS):
        body = await api.find(PROFILES.path(name=name))
        if body is None:
            raise profile_not_found(name)
        profile = read_stored(RuntimeProfile, body)
        ready = find_condition(profile.status.conditions, READY)
        if ready and ready.observed_generation == profile.metadata.generation:
            if ready.status != "True":
                raise Refusal(Reason.INVALID_PROFILE, ready.message)
            return assume_valid(profile)
        await asyncio.sleep(_POLL_SECONDS)
    raise TimedOut(f"the operator has not checked RuntimeProfile {name}; is it running?")
