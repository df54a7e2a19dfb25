"""Reads objects from a cluster whose operator may be newer than this program."""

from typing import Any

import orjson
from pydantic import ValidationError

from userruntime.api.schema import Json, Model, describe_error


def read_stored[M: Model](model: type[M], body: Json) -> M:
    """Leaves out unknown fields, and a word in `status` that is new to us, such as a phase.

    pydantic's `extra="ignore"` would also drop what a pod template passes through, such as its uid.
    """
    try:
        return model.model_validate(body)
    except ValidationError as error:
        problems = error.errors()
    known = orjson.loads(orjson.dumps(body))
    for problem in problems:
        is_new_word = problem["type"] == "enum" and problem["loc"][0] == "status"
        if is_new_word or problem["type"] == "extra_forbidden":
            _drop(known, problem["loc"])
    try:
        return model.model_validate(known)
    except ValidationError as error:
        subject = f"{model.__name__} {body['metadata']['name']}"
        message = f"{subject} is of a newer release, so upgrade: {describe_error(error)}"
        raise ValueError(message) from None


def _drop(value: Any, path: tuple[str | int, ...]) -> None:
    for step in path[:-1]:
        value = value[step]
    value.pop(path[-1], None)
