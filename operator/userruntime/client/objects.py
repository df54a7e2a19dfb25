"""Finds, creates, wakes and amends the UserRuntimes of one namespace, beside other callers."""

import secrets
import time
from datetime import UTC, datetime
from http import HTTPStatus

from userruntime.api.names import API_VERSION, LAST_ACTIVE, RELEASE_HOLDS
from userruntime.api.reasons import Reason
from userruntime.api.runtime import RuntimeSpec
from userruntime.api.schema import Json
from userruntime.client import state
from userruntime.client.names import runtime_name
from userruntime.client.profiles import accepted_profile
from userruntime.errors import RuntimeFailed, RuntimeNotFound
from userruntime.kube.api import MERGE_PATCH, Api, ApiError
from userruntime.kube.resources import RUNTIMES
from userruntime.mounts.planner import plan_mounts


class Held(Exception):
    """The change would replace a pod that is held. Nothing was changed."""

    def __init__(self, body: Json) -> None:
        self.body = body


class Objects:
    """The UserRuntime objects of one namespace."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._namespace = namespace
        self._other_names: dict[tuple[str, str | None], str] = {}
        """Of runtimes that somebody applied under a name of their own choice."""

    async def provide(self, wanted: RuntimeSpec, *, now: bool) -> Json:
        """The user's runtime, awake and asking for all that is wanted. Or raises Held."""
        while True:  # it goes round again only if another caller created or deleted it
            body = await self._wake_own(wanted)
            body = await (self._amend(body, wanted, now) if body else self._create(wanted))
            if body:
                return body

    async def wake(self, name: str) -> Json:
        try:
            return await self._patch(name, {"metadata": _active_now()})
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            raise RuntimeNotFound(f"there is no UserRuntime {name} in {self._namespace}") from None

    async def find(self, user: str, agent: str | None) -> Json | None:
        """Under any name. Of several, the one with our name, else the oldest."""
        name = self._other_names.get((user, agent)) or runtime_name(user, agent)
        body = await self._api.find(RUNTIMES.path(self._namespace, name))
        if body and (body["spec"]["user"], body["spec"].get("agent")) == (user, agent):
            return body
        return await self._search(user, agent)

    async def _search(self, user: str, agent: str | None) -> Json | None:
        self._other_names.pop((user, agent), None)
        listed = self._api.list(RUNTIMES.path(self._namespace), fieldSelector=f"spec.user={user}")
        own = [body async for body in listed if body["spec"].get("agent") == agent]
        oldest = min(own, key=lambda body: body["metadata"]["creationTimestamp"], default=None)
        if oldest and (name := oldest["metadata"]["name"]) != runtime_name(user, agent):
            self._other_names[user, agent] = name
        return oldest

    async def _wake_own(self, wanted: RuntimeSpec) -> Json | None:
        identity = wanted.user, wanted.agent
        name = self._other_names.get(identity) or runtime_name(*identity)
        # These two fields are immutable, so the API server refuses to wake somebody else's.
        patch = {"metadata": _active_now(), "spec": {"user": wanted.user, "agent": wanted.agent}}
        try:
            return await self._patch(name, patch)
        except ApiError as error:
            if error.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise
        found = await self._search(*identity)
        return found and await self._patch(found["metadata"]["name"], patch)

    async def _create(self, wanted: RuntimeSpec) -> Json | None:
        if wanted.model_fields_set & {"workspaces", "profile_name"}:
            await self._check(wanted)
        name = runtime_name(wanted.user, wanted.agent)
        body = {
            "apiVersion": API_VERSION,
            "kind": "UserRuntime",
            "metadata": {"name": name, **_active_now()},
            "spec": wanted.model_dump(exclude_unset=True),
        }
        try:
            return await self._api.request("POST", RUNTIMES.path(self._namespace), body)
        except ApiError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise
        existing = await self._api.find(RUNTIMES.path(self._namespace, name))
        spec = state.read_runtime(existing).spec if existing else wanted
        if (spec.user, spec.agent) != (wanted.user, wanted.agent):
            whose = f"user {spec.user}" + (f" and agent {spec.agent}" if spec.agent else "")
            raise RuntimeFailed(Reason.NAME_CONFLICT, f"UserRuntime {name} belongs to {whose}")
        return None

    async def _amend(self, body: Json, wanted: RuntimeSpec, now: bool) -> Json | None:
        """None if the object has gone. On a conflict it reads the object and tries again."""
        checked = None
        while True:
            runtime = state.read_runtime(body)
            state.refuse_if_suspended(runtime)
            spec, name = state.amended(runtime.spec, wanted), runtime.metadata.name
            if spec == runtime.spec:
                return body
            if spec != checked:
                await self._check(checked := spec)
            changes = {
                key: value
                for key, value in spec.model_dump(include={"profile_name", "workspaces"}).items()
                if value != body["spec"].get(key, [])
            }
            try:
                if not now and state.is_held(runtime, time.time()):
                    request = {"annotations": {RELEASE_HOLDS: secrets.token_hex(4)}}
                    raise Held(await self._patch(name, {"metadata": request}))
                # The version also guards against a hold that was placed since.
                version = {"resourceVersion": runtime.metadata.resource_version}
                return await self._patch(name, {"metadata": version, "spec": changes})
            except ApiError as error:
                if not error.is_stale:
                    raise
            current = await self._api.find(RUNTIMES.path(self._namespace, name))
            if current is None or current["metadata"]["uid"] != runtime.metadata.uid:
                return None
            body = current

    async def _check(self, spec: RuntimeSpec) -> None:
        """A refused workspace, once written, would fail this runtime for every other caller."""
        plan_mounts(await accepted_profile(self._api, spec.profile_name), spec)

    async def _patch(self, name: str, patch: Json) -> Json:
        path = RUNTIMES.path(self._namespace, name)
        return await self._api.request("PATCH", path, patch, content_type=MERGE_PATCH)


def _active_now() -> Json:
    """Only a new value wakes, so it has microseconds."""
    return {"annotations": {LAST_ACTIVE: datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}}
