"""Building blocks that state a rule once, for both pydantic and the API server."""

import ast
import inspect
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from userruntime.api.names import IDENTITY_PATTERN

Json = dict[str, Any]


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,  # errors get logged, and the input may be a secret
        serialize_by_alias=True,
    )

    def as_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> Json:
        """Adds the fields' docstrings. `use_attribute_docstrings` would parse at every import."""
        result = handler(schema)
        properties = handler.resolve_ref_schema(result)["properties"]
        for model in cls.__mro__[: cls.__mro__.index(Model)]:
            for name, text in _attribute_docstrings(model):
                properties[cls.model_fields[name].alias].setdefault("description", text)
        return result


def _attribute_docstrings(model: type) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(model))).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)


class Observed(Model):
    """What controllers write. A newer release may have added fields."""

    model_config = ConfigDict(extra="ignore", validate_by_name=True)


class Open(Model):
    """A Kubernetes type. Fields that are not listed pass through unchanged."""

    model_config = ConfigDict(extra="allow")


class _Checked(ABC):
    @abstractmethod
    def _check(self, value: Any) -> object: ...

    def __get_pydantic_core_schema__(
        self, source: object, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(source))


@dataclass(frozen=True, kw_only=True)
class Rule(_Checked):
    """One rule, as CEL and as Python. A rule that compares with `oldSelf` is CEL only."""

    cel: str
    message: str
    holds: Callable[[Any], object] | None = None

    def _check(self, value: object) -> object:
        if self.holds and not self.holds(value):
            raise PydanticCustomError("rule", "{message}", {"message": self.message})
        return value

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> Json:
        result = handler(schema)
        rules = result.get("x-kubernetes-validations", [])
        rule = {"rule": self.cel, "message": self.message}
        return {**result, "x-kubernetes-validations": [*rules, rule]}


@dataclass(frozen=True)
class UniqueBy(_Checked):
    """A list that server-side apply merges by a key, or by value if there is no key."""

    key: str | None = None

    def _check(self, items: list[Any]) -> list[Any]:
        seen = set()
        for item in items:
            value = getattr(item, self.key) if self.key else item
            if value in seen:
                raise PydanticCustomError("duplicate", "{value} is listed twice", {"value": value})
            seen.add(value)
        return items

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> Json:
        if self.key is None:
            return {**handler(schema), "x-kubernetes-list-type": "set"}
        keywords = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [self.key]}
        return {**handler(schema), **keywords}


def describe_error(error: ValidationError, *, show_value: bool = False) -> str:
    """The first problem, as one line. Show the value only to whoever gave it: it may be secret."""
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    value = f" {problem['input']!r:.80}" if show_value else ""
    return f"{field}{value}: {problem['msg']}"


def matches(pattern: str, message: str) -> Rule:
    return Rule(
        cel=f"self.matches(r'^({pattern})$')", message=message, holds=re.compile(pattern).fullmatch
    )


def lacks(pattern: str, message: str) -> Rule:
    search = re.compile(pattern).search
    return Rule(cel=f"!self.matches(r'{pattern}')", message=message, holds=lambda v: not search(v))


def immutable(message: str) -> Rule:
    return Rule(cel="self == oldSelf", message=message)


_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"

Identity = Annotated[
    str,
    Field(max_length=128),
    matches(IDENTITY_PATTERN, "use letters, digits and ._@+-, starting with a letter or digit"),
]
DnsLabel = Annotated[
    str,
    Field(max_length=63),
    matches(_LABEL, "use lower-case letters, digits and '-', with no '-' at either end"),
]
DnsName = Annotated[
    str,
    Field(max_length=253),
    matches(rf"{_LABEL}(\.{_LABEL})*", "use lower-case letters, digits, '-' and '.'"),
]
PathText = Annotated[
    str,
    Field(max_length=1024),
    lacks(r"(^|/)\.\.?(/|$)", "write the path without '.' and '..' segments"),
    lacks(r"[\x00-\x1f\x7f]", "remove the control character from the path"),
]
AbsolutePath = Annotated[
    PathText, matches(r"/+[^/].*", "use an absolute path beneath '/', such as /opt/mao-data/share")
]
RelativePath = Annotated[
    PathText, matches(r"[^/].*", "use a path relative to the profile's workspaces.root")
]
WORD_LIMIT = 253
Word = Annotated[str, Field(max_length=WORD_LIMIT)]
Text = Annotated[str, Field(max_length=32768)]
Argv = Annotated[list[Text], Field(max_length=256)]
MESSAGE_LIMIT = 2048
Message = Annotated[str, Field(max_length=MESSAGE_LIMIT)]
