"""Turns a CRD into a plain JSON schema, for editors and kubeconform."""

import re

from userruntime.api.schema import Json

_PATTERN_RULE = re.compile(r"(!?)self\.matches\(r'([^']*)'\)")


def file_name(definition: Json, version: Json) -> str:
    """As kubeconform spells {{.ResourceKind}}_{{.ResourceAPIVersion}}.json."""
    return f"{definition['spec']['names']['kind'].lower()}_{version['name']}.json"


def json_schema(definition: Json, version: Json) -> Json:
    schema = _plain(version["schema"]["openAPIV3Schema"])
    fields, spec = schema["properties"], definition["spec"]
    fields["apiVersion"] = {"enum": [f"{spec['group']}/{version['name']}"]}
    fields["kind"] = {"enum": [spec["names"]["kind"]]}
    # A CRD describes only the name; the API server knows the rest of metadata.
    fields["metadata"] |= {"type": "object", "additionalProperties": True}
    schema["required"] = ["apiVersion", "kind", "metadata", *schema.get("required", ())]
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema}


def _plain(source: Json, *, nullable: bool = False) -> Json:
    """Unknown fields are refused, as kubectl has them be. A null counts as a field left out."""
    schema = {key: value for key, value in source.items() if not key.startswith("x-kubernetes-")}
    if source.get("x-kubernetes-int-or-string"):
        schema["type"] = ["integer", "string"]
    if source.get("x-kubernetes-list-type") == "set":
        schema["uniqueItems"] = True
    if patterns := [p for rule in source.get("x-kubernetes-validations", ()) if (p := _text(rule))]:
        schema["allOf"] = patterns
    if "items" in source:
        schema["items"] = _plain(source["items"])
    if "additionalProperties" in source:
        schema["additionalProperties"] = _plain(source["additionalProperties"], nullable=True)
    if "properties" in source:
        schema["properties"] = {
            name: _plain(field, nullable=name not in source.get("required", ()))
            for name, field in source["properties"].items()
        }
        schema["additionalProperties"] = source.get("x-kubernetes-preserve-unknown-fields", False)
    if nullable and (kind := schema.get("type")):
        schema["type"] = [*([kind] if isinstance(kind, str) else kind), "null"]
        if "enum" in schema:
            schema["enum"] = [*schema["enum"], None]
    return schema


def _text(rule: Json) -> Json | None:
    """The CEL rules that are one regular expression. A schema cannot state the others."""
    if match := _PATTERN_RULE.fullmatch(rule["rule"]):
        pattern = {"pattern": match[2]}
        return {"not": {"type": "string", **pattern}} if match[1] else pattern
    return None
