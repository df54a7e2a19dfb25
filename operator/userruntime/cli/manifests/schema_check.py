"""What the API server would say to one object. The models hold the rules of `spec`."""

from typing import Annotated, Any, Literal, cast

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from userruntime.api.home import UserHome
from userruntime.api.meta import NAME_LIMIT
from userruntime.api.names import API_VERSION, GROUP
from userruntime.api.profile import RuntimeProfile
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import DnsLabel, DnsName, Json, Model, Rule, matches

Object = UserRuntime | RuntimeProfile | UserHome
FieldPath = tuple[str | int, ...]
Complaint = tuple[FieldPath, str]
"""The path of a field, and what is wrong with it."""

KINDS: dict[str, type[Object]] = {
    model.__name__: model for model in (UserRuntime, RuntimeProfile, UserHome)
}
_WRITTEN_BY_AGENTS = {"DataNode"}
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_PREFIX = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
KEY_PATTERN = rf"((?=[^/]{{1,253}}/){_PREFIX}/)?{_WORD}"
LABEL_VALUE_PATTERN = f"({_WORD})?"
_KEY_ADVICE = "use up to 63 letters, digits and -_. after an optional domain and '/'"
_ANNOTATION_BYTES = 256 * 1024
_SERVER_SIDE = {
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "generateName"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
}
_UNKNOWN = "unknown field"
QUANTITY_ADVICE = "use a quantity such as 500m, 2G or 2Gi"
_WORDING = {
    "missing": "this field is required",
    "extra_forbidden": _UNKNOWN,
    "model_type": "use a mapping",
    "string_pattern_mismatch": QUANTITY_ADVICE,  # no other field has a pattern
}


class _WrittenMetadata(Model):
    name: Annotated[DnsName, Field(max_length=NAME_LIMIT)]
    namespace: DnsLabel | None = None
    labels: dict[
        Annotated[str, matches(KEY_PATTERN, _KEY_ADVICE)],
        Annotated[str, matches(LABEL_VALUE_PATTERN, "use up to 63 letters, digits and -_.")],
    ] = Field(default_factory=dict)
    annotations: Annotated[
        dict[Annotated[str, matches(f"(?i:{KEY_PATTERN})", _KEY_ADVICE)], str],
        Rule(
            cel="",
            message="annotations may take 256 KiB in all",
            holds=lambda all: (
                sum(len((k + v).encode()) for k, v in all.items()) <= _ANNOTATION_BYTES
            ),
        ),
    ] = Field(default_factory=dict)
    finalizers: list[str] | None = None
    owner_references: list[Json] | None = None


def is_foreign(body: Any) -> bool:
    """An object of some other API, or one that no person writes: not ours to check."""
    match body:
        case {"apiVersion": str(version), "kind": str(kind)}:
            if version.partition("/")[0] == GROUP:
                return kind in _WRITTEN_BY_AGENTS
            return kind not in KINDS
    return False


def without_nulls(value: Any) -> Any:
    """The API server drops a field whose value is null."""
    if isinstance(value, dict):
        return {key: without_nulls(child) for key, child in value.items() if child is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def read_object(body: Any) -> Object | list[Complaint]:
    if not isinstance(body, dict) or not body.get("apiVersion") or not body.get("kind"):
        return [((), "a Kubernetes object is a mapping with apiVersion and kind")]
    if body["apiVersion"] != API_VERSION:
        return [(("apiVersion",), f"use {API_VERSION}")]
    if (model := KINDS.get(str(body["kind"]))) is None:
        return [(("kind",), f"use one of {', '.join(KINDS)}")]

    metadata = body.get("metadata") or {}
    if isinstance(metadata, dict):
        metadata = {k: v for k, v in metadata.items() if k not in _SERVER_SIDE and v != ""}
    written, complaints = _check(_WrittenMetadata, metadata, "metadata")
    body = {**body, "metadata": written.as_json() if written else {"name": ""}}
    if "status" in body and (status := model.model_fields.get("status")):
        # It is not written along with the object, but its fields must still be known ones.
        kind = cast(type[Model], status.annotation)
        complaints += _unknown_fields(kind, body.pop("status"), "status", extra="forbid")
    found, more = _check(model, body)
    return found if found and not complaints + more else complaints + more


def _check[M: Model](model: type[M], value: Any, *within: str) -> tuple[M | None, list[Complaint]]:
    pruned = without_nulls(value)
    unknown = _unknown_fields(model, value, *within) if pruned != value else []
    try:
        return model.model_validate(pruned), unknown
    except ValidationError as error:
        return None, list(dict.fromkeys([*unknown, *_complaints(error, pruned, within)]))


def _unknown_fields(
    model: type[Model], value: Any, *within: str, extra: Literal["forbid"] | None = None
) -> list[Complaint]:
    try:
        model.model_validate(value, extra=extra)
    except ValidationError as error:
        return [(path, why) for path, why in _complaints(error, value, within) if why == _UNKNOWN]
    return []


def _complaints(error: ValidationError, value: Any, within: tuple[str, ...]) -> list[Complaint]:
    """One for each field. Of a union's members, the one of the value's own type says the most."""
    complaints: dict[FieldPath, str] = {}
    for problem in error.errors(include_url=False):
        path = problem["loc"] if problem["type"] == "missing" else _fields(problem["loc"], value)
        # A fraction is of neither type, and in quotes it is a quantity.
        is_apt = not problem["type"].endswith("_type") or isinstance(problem["input"], float)
        if is_apt or path not in complaints:
            complaints[path] = _wording(problem)
    return [((*within, *path), message) for path, message in complaints.items()]


def _fields(location: FieldPath, value: Any) -> FieldPath:
    """The steps that name a field or an item. pydantic adds others, as for a union's members."""
    for depth, step in enumerate(location):
        if not (step in value if isinstance(value, dict) else isinstance(step, int)):
            return location[:depth]
        value = value[step]
    return location


def not_text(value: float) -> str:
    return f"YAML reads this as {str(value).lower()}, which is not text; put it in quotes"


def _wording(error: ErrorDetails) -> str:
    if error["type"] == "string_type" and isinstance(value := error["input"], int | float):
        return not_text(value)
    return _WORDING.get(error["type"]) or error["msg"][0].lower() + error["msg"][1:]
