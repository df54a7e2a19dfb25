"""One container, whether `docker inspect` or a command line described it. Types are exact."""

import os.path
import re
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator
from pydantic.alias_generators import to_pascal

from userruntime.cli.flags import Problem

Count = Annotated[int, Field(ge=0)]
_TEXTS = TypeAdapter(list[str])


class Bind(NamedTuple):
    source: str
    target: str
    read_only: bool


class Fields(BaseModel):
    """Named as the options are, with the names in `docker inspect` as aliases."""

    # Any limit on text makes pydantic refuse half a surrogate pair, which nothing can print.
    model_config = ConfigDict(alias_generator=to_pascal, strict=True, str_min_length=0)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


def _variables(value: object) -> dict[str, str]:
    entries = _TEXTS.validate_python(value, strict=True)
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


class Mount(Fields):
    type: str
    name: str = ""
    source: str = ""
    destination: Annotated[str, Field(pattern="^/")]
    writable: bool = Field(alias="RW")
    mode: str = ""
    propagation: str = ""
    options: list[str] = []


class Image(Fields):
    entrypoint: list[str] = []
    cmd: list[str] = []
    env: Annotated[dict[str, str], BeforeValidator(_variables)] = {}
    labels: dict[str, str] = {}
    workdir: str = Field("", alias="WorkingDir")


class Container(Image):
    """What is empty comes from the image. The entrypoint and cmd are a pod's command and args."""

    name: str = ""
    running: bool = True
    image: Annotated[str, Field(min_length=1)]
    mounts: list[Mount] = []
    tmpfs: dict[str, str] = {}
    shm_size: Count = 0
    user: str = ""
    group_add: list[str] = []
    cap_add: list[str] = []
    cap_drop: list[str] = []
    security_opt: list[str] = []
    read_only: bool = Field(False, alias="ReadonlyRootfs")
    memory: Count = 0
    memory_reservation: Count = 0
    nano_cpus: Count = 0
    cpu_quota: int = 0
    cpu_period: Count = 0
    add_host: list[str] = Field([], alias="ExtraHosts")
    stop_timeout: int | None = None
    init: bool = False
    tty: bool = False
    interactive: bool = Field(False, alias="OpenStdin")
    left_out: set[str] = set()
    """What nothing above can hold. It is named without its value, which may be secret."""

    @property
    def binds(self) -> list[Bind]:
        return sorted(
            Bind(os.path.normpath(m.source), os.path.normpath(m.destination), not m.writable)
            for m in self.mounts
            if m.type == "bind"
        )


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]+)?) ?([kmgtp]?)i?b?", text.lower())
    if not match:
        raise Problem(f"{text!r} is not a size such as 512m")
    return int(float(match[1]) * 1024 ** " kmgtp".index(match[2] or " "))


def parse_truth(text: str) -> bool:
    if text.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise Problem(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "t", "1")
