"""One container, whether `docker inspect` or a command line described it. Types are exact."""

import os.path
import re
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator
from pydantic.alias_generators import to_pascal

from userruntime.cli.flags import Problem

Count = Annotated[int, Field(ge=0)]
_TEMPLATE = "if it is needed, set {} in the profile's template".format
_NOT_CARRIED = {
    _TEMPLATE("resources.requests.cpu"): "cpu-shares",
    _TEMPLATE("dnsConfig"): "dns dns-option dns-search",
    _TEMPLATE("a device plugin's resource"): "device gpus",
    _TEMPLATE("a readinessProbe"): "health-cmd health-interval health-retries health-timeout"
    " health-start-interval health-start-period",
    _TEMPLATE("hostname"): "hostname",
    _TEMPLATE("runtimeClassName"): "runtime",
    _TEMPLATE("securityContext"): "security-opt sysctl",
    "the kubelet keeps the logs": "log-driver log-opt",
    "pods use the cluster's network; limit it with a NetworkPolicy": "network network-alias link"
    " ip ip6 link-local-ip mac-address",
    "set podPidsLimit in each data node's kubelet configuration": "pids-limit",
    "it would open every user's directories": "privileged use-api-socket",
    "use status.podIP, or a Service": "publish publish-all",
    "the operator always replaces a pod that ends": "restart",
    "set it in the node's container runtime, or in the image": "ulimit stop-signal",
    "it is named without a value, and is not set here": "env",
    "a pod has no such setting": "annotation blkio-weight blkio-weight-device cgroup-parent"
    " cgroupns cpu-rt-period cpu-rt-runtime cpuset-cpus cpuset-mems device-cgroup-rule"
    " device-read-bps device-read-iops device-write-bps device-write-iops domainname ipc isolation"
    " kernel-memory memory-swap memory-swappiness oom-kill-disable oom-score-adj pid platform pull"
    " storage-opt tmpfs userns uts volume-driver volumes-from",
}
ADVICE = {f"--{name}": advice for advice, names in _NOT_CARRIED.items() for name in names.split()}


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
    entries = TypeAdapter(list[str]).validate_python(value, strict=True)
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
    cpus: Annotated[float, Field(ge=0, lt=1e6)] = 0
    nano_cpus: Count = 0
    cpu_quota: int = 0
    cpu_period: Count = 0
    add_host: list[str] = Field([], alias="ExtraHosts")
    stop_timeout: int | None = None
    init: bool = False
    tty: bool = False
    interactive: bool = Field(False, alias="OpenStdin")
    notes: set[tuple[str, str]] = set()
    """Each has the name of what it refuses, if anything, and its text."""

    def leave_out(self, option: str, advice: str | None = None) -> None:
        """Name the option without its value, which may be secret."""
        if advice := advice or ADVICE.get(option.partition(" ")[0]):
            note(f"not carried: {option}: {advice}", self)
        else:
            note("the import does not know what it means", self, refusing=option)

    @property
    def binds(self) -> list[Bind]:
        return sorted(
            Bind(os.path.normpath(m.source), os.path.normpath(m.destination), not m.writable)
            for m in self.mounts
            if m.type == "bind"
        )


def filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def note(text: str, *containers: Container, refusing: str = "") -> None:
    for container in containers:
        container.notes.add((refusing, text))


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]+)?) ?([kmgtp]?)i?b?", text.lower())
    if not match:
        raise Problem(f"{text!r} is not a size such as 512m")
    return int(float(match[1]) * 1024 ** " kmgtp".index(match[2] or " "))


def parse_truth(text: str) -> bool:
    if not (match := re.fullmatch("(true|t|1)|false|f|0", text.lower())):
        raise Problem(f"{text!r} is neither true nor false")
    return bool(match[1])
