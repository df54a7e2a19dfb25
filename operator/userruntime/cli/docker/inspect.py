"""Reads what `docker inspect` prints."""

import json
import re
from collections.abc import Iterable, Iterator

from pydantic import AliasPath, Field, ValidationError

from userruntime.api.schema import Json, describe_error
from userruntime.cli.docker.container import ADVICE, Container, Count, Fields, Image, Mount
from userruntime.cli.flags import Problem

# An engine that does not print these, such as nerdctl, hides what the container may do.
_REQUIRED = ("User", "Env", "Entrypoint", "Cmd", "CapDrop")
_CARRIED = {field.alias for field in Container.model_fields.values()}
# Said again elsewhere, about the engine, or what a pod does anyway.
_NEEDLESS = {
    *("Binds", "Volumes", "AttachStdin", "AttachStdout", "AttachStderr", "StdinOnce", "OnBuild"),
    *("ConsoleSize", "ArgsEscaped", "ContainerIDFile", "AutoRemove", "ExposedPorts", "Shell"),
    *("MaskedPaths", "ReadonlyPaths", "CgroupnsMode", "CgroupMode", "CgroupManager", "Passwd"),
    *("CreateCommand", "sdNotifyMode", "HealthLogDestination", "HealthcheckOnFailureAction"),
    *("HealthcheckMaxLogCount", "HealthcheckMaxLogSize"),
}
_DEFAULTS = {
    **dict.fromkeys(("IpcMode", "PidMode", "UTSMode"), ("private", "shareable")),
    **dict.fromkeys(("NetworkMode", "Cgroups", "Isolation"), ("default", "bridge")),
    **dict.fromkeys(("MemorySwappiness", "PidsLimit"), (-1,)),
    "Umask": ("0022",),
    "Runtime": ("runc", "oci"),
    "StopSignal": ("SIGTERM", 15),
    "LogConfig": ({"Type": "json-file", "Config": {}},),
    "RestartPolicy": tuple({"Name": name, "MaximumRetryCount": 0} for name in ("", "no")),
}
# Where the option is not the field's name in lower case, less a final "s" or "Mode".
_OPTIONS = {"DeviceRequests": "gpus", "Healthcheck": "health-cmd", "LogConfig": "log-driver"}
_OPTIONS |= {"PortBindings": "publish", "PublishAllPorts": "publish", "RestartPolicy": "restart"}


class _Request(Fields):
    target: str
    tmpfs_options: Json = {}
    size: Count = Field(0, validation_alias=AliasPath("TmpfsOptions", "SizeBytes"))


class _ImageEntry(Fields):
    id: str
    config: Image = Image()


class _Entry(Fields):
    id: str
    name: str
    image: str
    running: bool = Field(validation_alias=AliasPath("State", "Running"))
    mounts: list[Mount]
    path: str = ""
    args: list[str] = []
    config: Json
    host_config: Json
    requests: list[_Request] | None = Field([], validation_alias=AliasPath("HostConfig", "Mounts"))
    bounding_caps: list[str] = []


def read_inspect(sources: Iterable[tuple[bytes, str]]) -> list[Container]:
    """If the images are there too, what a container only inherited from its own is left out."""
    entries = [(file, entry) for data, file in sources for entry in _entries(data, file)]
    images: dict[str, Image] = {}
    containers: dict[str, Container] = {}
    for file, entry in sorted(entries, key=lambda pair: "RootFS" not in pair[1]):
        try:
            if "RootFS" in entry:
                image = _ImageEntry.model_validate(entry)
                images[image.id] = image.config
            else:
                containers[entry["Id"]] = _container(entry, images)
        except (ValidationError, Problem) as error:
            reason = error if isinstance(error, Problem) else describe_error(error)
            raise Problem(f"{file}: {entry.get('Name') or entry.get('Id')}: {reason}") from None
    return list(containers.values())


def _entries(data: bytes, file: str) -> Iterator[Json]:
    """Appending to a file, and `--format '{{json .}}'`, give several documents in a row."""
    try:
        text, position = data.decode(json.detect_encoding(data)), 0
        while start := re.compile(r"\S").search(text, position):
            document, position = json.JSONDecoder().raw_decode(text, start.start())
            for entry in document if isinstance(document, list) else [document]:
                if not isinstance(entry, dict) or "Id" not in entry:
                    raise ValueError("an entry has no Id")
                yield entry
    except (ValueError, RecursionError) as error:
        raise Problem(f"{file} is not the JSON of `docker inspect`: {error}") from None


def _container(raw: Json, images: dict[str, Image]) -> Container:
    entry = _Entry.model_validate(raw)
    given = entry.config | entry.host_config
    if missing := [key for key in _REQUIRED if key not in given]:
        raise Problem(f"{missing[0]} is missing; give the whole output of docker or podman")
    if isinstance(joined := given["Entrypoint"], str):  # podman 4 joins the words with spaces
        words = [entry.path, *entry.args][2 if given.get("Init") else 0 :]
        starts = (words[:count] for count in range(len(words) + 1))
        given["Entrypoint"] = next((start for start in starts if " ".join(start) == joined), joined)
    outer = {"Name": entry.name.lstrip("/"), "Running": entry.running, "Mounts": entry.mounts}
    container = Container.model_validate(given | outer)
    container.user = container.user or "0"  # the image's USER would stand here
    if "BoundingCaps" in raw:  # podman, whose CapDrop is relative to defaults of its own
        container.cap_add, container.cap_drop = entry.bounding_caps, ["ALL"]
        container.env.pop("HOSTNAME", None)
    container.tmpfs |= {r.target: f"size={r.size}" for r in entry.requests or () if r.size}
    defaults = _DEFAULTS | {"Hostname": (entry.id[:12],), "MemorySwap": (-1, 2 * container.memory)}
    for key in given.keys() - _CARRIED - _NEEDLESS:
        if given[key] and given[key] not in defaults.get(key, ()):
            name = "--" + _OPTIONS.get(key, re.sub(r"(?<=[a-z])(?=[A-Z])", "-", key).lower())
            spellings = (name, re.sub("(s|-?mode)$", "", name))
            container.leave_out(next(filter(ADVICE.__contains__, spellings), key))
    _drop_inherited(container, images.get(entry.image))
    return container


def _drop_inherited(container: Container, image: Image | None) -> None:
    container.entrypoint = [] if container.entrypoint == [""] else container.entrypoint
    if image and container.entrypoint == image.entrypoint and (container.cmd or not image.cmd):
        container.entrypoint = []
        container.cmd = [] if container.cmd == image.cmd else container.cmd
    elif not container.entrypoint:  # as args, these would go to the image's entrypoint
        container.entrypoint, container.cmd = container.cmd, []
    if image:
        container.env = {k: v for k, v in container.env.items() if v != image.env.get(k)}
        container.labels = {k: v for k, v in container.labels.items() if v != image.labels.get(k)}
        container.workdir = "" if container.workdir == image.workdir else container.workdir
