"""Turns the models into CustomResourceDefinitions with structural schemas."""

from collections.abc import Sequence

from userruntime.api.data_node import DataNode
from userruntime.api.home import UserHome
from userruntime.api.meta import NAME_LIMIT
from userruntime.api.names import GROUP, VERSION
from userruntime.api.profile import RuntimeProfile
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json, Model

# Deleting a CRD deletes every object of its kind, so no tool may prune one.
_KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


def _structural(schema: Json, definitions: Json) -> Json:
    """The subset of JSON Schema that Kubernetes takes: no references, no null, no unions."""
    schema = {key: value for key, value in schema.items() if key != "title" and value is not None}
    if reference := schema.pop("$ref", None):
        return _structural({**definitions[reference.rpartition("/")[2]], **schema}, definitions)
    if choices := [choice for choice in schema.pop("anyOf", []) if choice.get("type") != "null"]:
        if len(choices) == 1:
            return _structural({**choices[0], **schema}, definitions)
        bounds = {key: value for c in choices for key, value in c.items() if key != "type"}
        return {"x-kubernetes-int-or-string": True, **bounds, **schema}
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "items" in schema:
        schema["items"] = _structural(schema["items"], definitions)
        schema.setdefault("x-kubernetes-list-type", "atomic")
    if "properties" in schema:
        fields = schema["properties"].items()
        schema["properties"] = {name: _structural(field, definitions) for name, field in fields}
    match schema.pop("additionalProperties", False):
        case True:
            schema["x-kubernetes-preserve-unknown-fields"] = True
        case dict() as values:
            schema["additionalProperties"] = _structural(values, definitions)
    return schema


def object_schema(model: type[Model]) -> Json:
    source = model.model_json_schema()
    definitions = source.pop("$defs")
    schema = _structural(source, definitions)
    schema["required"] = ["spec"]
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {
            "type": "object",
            "properties": {"name": {"type": "string", "maxLength": NAME_LIMIT}},
        },
    }
    if "status" in schema["properties"]:
        # Health checks then see a new object as not yet reconciled.
        schema["properties"]["status"]["default"] = {"observedGeneration": -1}
    return schema


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _condition(kind: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{kind}")].{field}'


def _crd(
    model: type[Model], *, scope: str, short: str, selectable: Sequence[str], columns: list[Json]
) -> Json:
    kind = model.__name__
    plural = f"{kind.lower()}s"
    version: Json = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "additionalPrinterColumns": [
            *columns,
            _column("Age", ".metadata.creationTimestamp", "date"),
        ],
        "selectableFields": [{"jsonPath": path} for path in selectable],
        "schema": {"openAPIV3Schema": object_schema(model)},
    }
    if "status" in model.model_fields:
        version["subresources"] = {"status": {}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}", "annotations": dict(_KEEP)},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {
                "kind": kind,
                "listKind": f"{kind}List",
                "plural": plural,
                "singular": kind.lower(),
                "shortNames": [short],
            },
            "versions": [version],
        },
    }


def custom_resource_definitions() -> list[Json]:
    counts = ("runtimes", "updated", "waiting", "failed")
    return [
        _crd(
            UserRuntime,
            scope="Namespaced",
            short="ur",
            selectable=[
                ".spec.user",
                ".spec.agent",
                ".spec.profileName",
                ".status.phase",
                ".status.node",
                ".status.replacement.holdsSlot",
            ],
            columns=[
                _column("User", ".spec.user"),
                _column("Agent", ".spec.agent", wide=True),
                _column("Profile", ".spec.profileName"),
                _column("Phase", ".status.phase"),
                _column("Ready", _condition("Ready", "status")),
                _column("Reason", _condition("Ready", "reason")),
                _column("Up-to-date", _condition("UpToDate", "status")),
                _column("Node", ".status.node"),
                _column("Disk", ".status.disk.used"),
                _column("Quota", ".status.disk.limit"),
                _column("Message", _condition("Ready", "message"), wide=True),
            ],
        ),
        _crd(
            RuntimeProfile,
            scope="Cluster",
            short="rp",
            selectable=[".spec.storage"],
            columns=[
                _column("Ready", _condition("Ready", "status")),
                *(_column(count.title(), f".status.{count}", "integer") for count in counts),
                _column("Rollout", _condition("UpToDate", "reason")),
                _column("Message", _condition("UpToDate", "message"), wide=True),
            ],
        ),
        _crd(
            UserHome,
            scope="Cluster",
            short="uh",
            selectable=[".spec.user", ".spec.node"],
            columns=[_column("User", ".spec.user"), _column("Node", ".spec.node")],
        ),
        _crd(
            DataNode,
            scope="Cluster",
            short="dn",
            selectable=[".status.userCount"],
            columns=[
                _column("Users", ".status.userCount", "integer"),
                _column("Retired", ".spec.retiredAt", "date"),
                _column("Problem", ".status.disks[*].problem"),
            ],
        ),
    ]
