"""What the API server and the chart's pod policy would say to the pods of a template."""

import ipaddress
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError

from userruntime.api.names import DOCKER_CAPABILITIES
from userruntime.api.runtime import Quantity
from userruntime.api.schema import Json
from userruntime.cli.manifests.schema_check import QUANTITY_ADVICE, Complaint, FieldPath, not_text

_SELINUX_TYPES = ("container_t", "container_init_t", "container_kvm_t", "container_engine_t")
_FORBIDDEN = "the pod policy does not allow this"
_QUANTITY: TypeAdapter[int | str] = TypeAdapter(Quantity)
# The client's models give a quantity the type of any other text.
_QUANTITY_FIELDS = {
    "limits": "Dict[str, quantity]",
    "requests": "Dict[str, quantity]",
    "overhead": "Dict[str, quantity]",
    "sizeLimit": "quantity",
    "divisor": "quantity",
}
_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "str": ((str,), "use text"),
    "datetime": ((str,), "use a time"),
    "int": ((int,), "use a whole number, without quotes"),
    "bool": ((bool,), "use true or false, without quotes"),
}


def check_template(spec: Json) -> list[Complaint]:
    """`spec` has no null fields. The paths start within the pod's spec."""
    if misshapen := list(_check_type(spec, "V1PodSpec", ())):
        return misshapen
    complaints = [*check_host_aliases(spec), *_check_policy(spec)]
    for path, container in _containers(spec):
        complaints += (((*path, *inner), why) for inner, why in check_resources(container))
        # A runtime can supply the first container's image.
        if not container.get("image") and path != ("containers", 0):
            complaints.append(((*path, "image"), "this field is required"))
    return complaints


def check_resources(container: Json) -> Iterator[Complaint]:
    resources = container.get("resources", {})
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    for part, quantities in (("limits", limits), ("requests", requests)):
        for name in quantities:
            is_standard = name in ("cpu", "memory", "ephemeral-storage")
            if not (is_standard or name.startswith("hugepages-") or "/" in name):
                advice = "use cpu, memory, ephemeral-storage, or a name with a domain"
                yield ("resources", part, name), advice
    for name in sorted(limits.keys() & requests.keys()):
        from kubernetes.utils import parse_quantity

        if parse_quantity(requests[name]) > parse_quantity(limits[name]):
            yield ("resources", "requests", name), f"this is above its limit, {limits[name]}"


def check_host_aliases(spec: Json) -> Iterator[Complaint]:
    for index, alias in enumerate(spec.get("hostAliases", ())):
        try:
            ipaddress.ip_address(alias.get("ip", ""))
        except ValueError:
            yield ("hostAliases", index, "ip"), "use an IP address"


def unusual_capabilities(spec: Json) -> Iterator[Complaint]:
    """Only for a template that `check_template` has passed. An install may allow these."""
    for path, container in _containers(spec):
        added = container.get("securityContext", {}).get("capabilities", {}).get("add", ())
        for index, name in enumerate(added):
            if name not in DOCKER_CAPABILITIES:
                advice = f"{name} is refused unless the chart's allowedCapabilities lists it"
                yield (*path, "securityContext", "capabilities", "add", index), advice


def _check_type(value: Any, kind: str, path: FieldPath) -> Iterator[Complaint]:
    """`kind` is a type's name as the Kubernetes client writes it, such as List[V1Container]."""
    if kind == "object":
        return
    if kind == "quantity":
        try:
            _QUANTITY.validate_python(str(value))  # unlike a CRD, a pod takes 0.5 without quotes
        except ValidationError:
            yield path, QUANTITY_ADVICE
    elif kind in _SCALARS:
        types, advice = _SCALARS[kind]
        if type(value) not in types:
            needs_quotes = kind == "str" and isinstance(value, int | float)
            yield path, not_text(value) if needs_quotes else advice
    elif kind.startswith("List["):
        if not isinstance(value, list):
            yield path, "use a list"
            return
        for index, item in enumerate(value):
            yield from _check_type(item, kind.removeprefix("List[")[:-1], (*path, index))
    elif not isinstance(value, dict):
        yield path, "use a mapping"
    else:
        for name, child in value.items():
            if child_kind := _field_type(kind, name):
                yield from _check_type(child, child_kind, (*path, name))
            else:
                yield (*path, name), "unknown field"


def _field_type(kind: str, name: str) -> str | None:
    from kubernetes.client import models  # slow to load, and only a profile needs it

    if kind.startswith("Dict["):
        return kind.removeprefix("Dict[str, ")[:-1]
    model = getattr(models, kind)
    types = {json: model.openapi_types[python] for python, json in model.attribute_map.items()}
    if types.get(name) in ("str", "Dict[str, str]") and name in _QUANTITY_FIELDS:
        return _QUANTITY_FIELDS[name]
    return types.get(name)


def _containers(spec: Json) -> Iterator[tuple[FieldPath, Json]]:
    for group in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(group, ())):
            yield (group, index), container


def _check_policy(spec: Json) -> Iterator[Complaint]:
    """The rules of the chart's pod-policy.yaml that no value changes."""
    for name in ("hostNetwork", "hostPID", "hostIPC"):
        if spec.get(name):
            yield (name,), _FORBIDDEN
    for path, owner in [((), spec), *_containers(spec)]:
        for index, port in enumerate(owner.get("ports", ())):
            if port.get("hostPort"):
                yield (*path, "ports", index, "hostPort"), _FORBIDDEN
        context = owner.get("securityContext", {})
        selinux = context.get("seLinuxOptions", {})
        forbidden = {
            "privileged": context.get("privileged"),
            "procMount": context.get("procMount") == "Unmasked",
            "seccompProfile": context.get("seccompProfile", {}).get("type") == "Unconfined",
            "appArmorProfile": context.get("appArmorProfile", {}).get("type") == "Unconfined",
            "seLinuxOptions": selinux.get("user")
            or selinux.get("role")
            or (selinux.get("type") and selinux["type"] not in _SELINUX_TYPES),
        }
        for name in filter(forbidden.get, forbidden):
            yield (*path, "securityContext", name), _FORBIDDEN
