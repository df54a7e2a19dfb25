"""Combines a profile and a runtime into the pod that they ask for, before our defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import orjson

from userruntime.api.reasons import Reason, Refusal
from userruntime.api.runtime import RuntimeSpec, UserRuntime
from userruntime.api.schema import Json
from userruntime.mounts.planner import HostMount, PlannedMount, plan_mounts
from userruntime.pod.fingerprints import (
    Fingerprints,
    mount_fingerprint,
    runtime_fingerprint,
    template_fingerprint,
)
from userruntime.pod.placeholders import fill_placeholders

if TYPE_CHECKING:  # the plugin starts sooner without them
    from userruntime.api.settings import Settings
    from userruntime.mounts.profiles import ValidProfile


@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    """Where a pod may run, and what the node agent should expect to find there."""

    node: str | None = None
    avoided_nodes: tuple[str, ...] = ()
    """For a user who has no node yet."""
    preferred_node: str | None = None
    """On Shared storage, the one that has the old pod's room and the new pod's images."""
    node_selector: Mapping[str, str] = field(default_factory=dict)
    expects_data: bool = False
    recreated: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class DesiredPod:
    """The pod that a runtime should have. `build_pod` turns it into a manifest."""

    profile: ValidProfile
    runtime: UserRuntime
    mounts: tuple[PlannedMount, ...]
    template: Json
    """The profile's, with the placeholders filled in and the runtime's overrides applied."""
    fingerprints: Fingerprints
    placement: Placement = field(default_factory=Placement)

    @property
    def host_mounts(self) -> tuple[HostMount, ...]:
        return tuple(mount.host_mount for mount in self.mounts)


def desired_pod(profile: ValidProfile, runtime: UserRuntime, settings: Settings) -> DesiredPod:
    _check_namespace(runtime.metadata.namespace, profile, settings)
    spec = runtime.spec
    mounts = plan_mounts(profile, spec)
    template = copy_json(profile.template)
    overrides = _container_overrides(spec)
    _drop_overridden(template["spec"], spec, overrides)
    inherited = template_fingerprint(template)  # what is overridden cannot reach the pod
    fill_placeholders(
        template["spec"], spec, profile.other_names.get(runtime.metadata.namespace, {})
    )
    _apply_overrides(template["spec"], spec, overrides)
    return DesiredPod(
        profile=profile,
        runtime=runtime,
        mounts=mounts,
        template=template,
        fingerprints=Fingerprints(
            mounts=mount_fingerprint(mount.host_mount for mount in mounts),
            runtime=runtime_fingerprint(spec),
            profile=inherited,
        ),
    )


def copy_json(value: Json) -> Json:
    copied: Json = orjson.loads(orjson.dumps(value))
    return copied


def unmanaged_namespace(namespace: str, settings: Settings) -> Refusal | None:
    if namespace in settings.runtime_namespaces:
        return None
    allowed = ", ".join(settings.runtime_namespaces)
    message = f"the operator manages no pods in namespace {namespace}; use one of: {allowed}"
    return Refusal(Reason.NAMESPACE_NOT_ALLOWED, message)


def _check_namespace(namespace: str, profile: ValidProfile, settings: Settings) -> None:
    if refusal := unmanaged_namespace(namespace, settings):
        raise refusal
    if namespace not in profile.spec.namespaces:
        message = f"RuntimeProfile {profile.name} does not list {namespace} in spec.namespaces"
        raise Refusal(Reason.NAMESPACE_NOT_ALLOWED, message)


def _container_overrides(spec: RuntimeSpec) -> Json:
    fields = {
        "image": spec.image,
        "command": spec.command,
        "args": spec.args,
        "resources": spec.resources and spec.resources.as_json(),
    }
    return {name: value for name, value in fields.items() if value is not None}


def overridden_parts(pod_spec: Json, spec: RuntimeSpec) -> list[object]:
    """What a template has in the places that this runtime overrides."""
    container, variables = pod_spec["containers"][0], {variable.name for variable in spec.env}
    return [
        *(container.get(name) for name in _container_overrides(spec)),
        *(variable for variable in container.get("env", ()) if variable["name"] in variables),
        spec.host_aliases is not None and pod_spec.get("hostAliases"),
    ]


def _drop_overridden(pod_spec: Json, spec: RuntimeSpec, overrides: Json) -> None:
    container = pod_spec["containers"][0]
    for name in overrides:
        container.pop(name, None)
    if spec.host_aliases is not None:
        pod_spec.pop("hostAliases", None)
    overridden = {variable.name for variable in spec.env}
    if kept := [env for env in container.pop("env", ()) if env["name"] not in overridden]:
        container["env"] = kept


def _apply_overrides(pod_spec: Json, spec: RuntimeSpec, overrides: Json) -> None:
    container = pod_spec["containers"][0]
    container.update(overrides)
    if spec.host_aliases is not None:
        pod_spec["hostAliases"] = [alias.as_json() for alias in spec.host_aliases]
    if spec.env:
        # "$$" stops the kubelet from expanding $(NAME). They go first, so that the profile's
        # variables can still refer to one that was overridden.
        literals = [{"name": env.name, "value": env.value.replace("$", "$$")} for env in spec.env]
        container["env"] = [*literals, *container.get("env", ())]
