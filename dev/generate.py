"""Writes the files that follow from the models and the chart, or checks that they are current."""

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from dev import tools
from dev.deploy import NAMESPACE
from dev.json_schemas import file_name, json_schema
from dev.shell import REPOSITORY, Failure, run
from userruntime.api.crds import custom_resource_definitions
from userruntime.api.rbac import RULES
from userruntime.api.schema import Json

_NOTICE = "Written by `make generate`. Do not edit."
_SYSTEM_NAMESPACE = {
    "apiVersion": "v1",
    "kind": "Namespace",
    # The node agent mounts host directories.
    "metadata": {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}},
}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _yaml(document: Json) -> str:
    return f"# {_NOTICE}\n" + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=100)


def _type_of(schema: Json) -> str:
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"])
    if "items" in schema:
        return f"list of {_type_of(schema['items'])}"
    return "map" if "additionalProperties" in schema else schema.get("type", "integer or string")


def _field_rows(schema: Json, prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        default = field.get("default")
        shown = (
            ""
            if default in (None, "")
            else f"`{yaml.safe_dump([default], default_flow_style=True).strip()[1:-1]}`"
        )
        if name in schema.get("required", ()):
            shown = "required"
        limit = next(
            (field[k] for k in ("maxLength", "maxItems", "maxProperties") if k in field), ""
        )
        meaning = field.get("description", "").replace("*", "\\*")
        yield f"| `{prefix}{name}` | {_type_of(field)} | {shown} | {limit} | {meaning} |"
        yield from _field_rows(field.get("items", field), f"{prefix}{name}.")


def _reference(definitions: list[Json]) -> str:
    lines = [
        f"<!-- {_NOTICE} -->",
        "# Field reference",
        "",
        "The limit is the most characters in a string, or the most entries in a list or map."
        " An object's name has at most 63 characters.",
    ]
    for definition in definitions:
        schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        lines += ["", f"## {definition['spec']['names']['kind']}", "", schema["description"], ""]
        lines += ["| Field | Type | Default | Limit | Meaning |", "|---|---|---|---|---|"]
        for part in ("spec", "status"):
            lines += _field_rows(schema["properties"].get(part, {}), f"{part}.")
    return "\n".join(lines) + "\n"


def generated_files() -> Iterator[tuple[Path, str]]:
    """In order: the chart is rendered after its CRDs have been written."""
    definitions = custom_resource_definitions()
    for definition in definitions:
        name = f"{definition['spec']['names']['plural']}.yaml"
        yield REPOSITORY / "crds" / name, _yaml(definition)
        yield REPOSITORY / "manifests/chart/definitions" / name, _yaml(definition)
        for version in definition["spec"]["versions"]:
            schema = {"$comment": _NOTICE, **json_schema(definition, version)}
            path = REPOSITORY / "schemas" / file_name(definition, version)
            yield path, json.dumps(schema, indent=2) + "\n"
    yield REPOSITORY / "manifests/chart/files/rbac.yaml", _yaml(RULES)
    yield REPOSITORY / "docs/reference.md", _reference(definitions)
    rendered = run(
        *(tools.binary("helm"), "template", "userruntime", REPOSITORY / "manifests/chart"),
        f"--namespace={NAMESPACE}",
    )
    yield REPOSITORY / "manifests/install.yaml", f"{_yaml(_SYSTEM_NAMESPACE)}{rendered.strip()}\n"


def generate(*, checking: bool) -> None:
    for path, content in generated_files():
        if path.exists() and path.read_text() == content:
            continue
        if checking:
            raise Failure(f"{path.relative_to(REPOSITORY)} is out of date: run `make generate`")
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
