"""Reads a `docker run` command line, as the shell has split it."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from pydantic import ValidationError

from userruntime.api.schema import Json, describe_error
from userruntime.cli.docker.container import ADVICE, Container, parse_size, parse_truth
from userruntime.cli.flags import Problem

_SWITCHES = {
    *("detach", "disable-content-trust", "init", "interactive", "no-healthcheck", "privileged"),
    *("oom-kill-disable", "publish-all", "quiet", "read-only", "rm", "sig-proxy", "tty"),
    "use-api-socket",
}
# The model converts the text of these.
_LISTS = ("add-host", "cap-add", "cap-drop", "group-add", "security-opt")
_SIZES = ("memory", "memory-reservation", "shm-size")
_SINGLE = {"name", "user", "workdir", "init", "interactive", "read-only", "tty", *_SIZES}
_SINGLE |= {"cpus", "cpu-period", "cpu-quota", "stop-timeout"}
_OTHERS = ("entrypoint", "env-file", "label", "label-file", "mount", "volume")
_NEEDLESS = ("attach", "cidfile", "detach-keys", "expose")  # a pod has no use for these
_SHORT = "attach cpu-shares detach env hostname interactive label memory publish quiet tty user"
_NAMES = {
    **{f"--{name}": name for name in (*_SWITCHES, *_LISTS, *_SINGLE, *_OTHERS, *_NEEDLESS)},
    **{option: option[2:] for option in ADVICE},
    **{f"-{name[0]}": name for name in (*_SHORT.split(), "volume", "workdir")},
} | {"-P": "publish-all", "--net": "network", "--net-alias": "network-alias"}
_NAMES["--dns-opt"] = "dns-option"
_DEFAULTS = {("network", "bridge"), ("network", "default"), ("restart", "no"), ("runtime", "runc")}


def read_command_line(
    words: Sequence[str], environment: Mapping[str, str], read_file: Callable[[str], str]
) -> Container:
    """`environment` supplies the variables that are named without a value."""
    options: defaultdict[str, list[str]] = defaultdict(list)
    for optional in (["sudo"], ["docker", "podman"], ["container"], ["run", "create"]):
        if words and (program := os.path.basename(words[0])) in optional:
            words = words[1:]
            options["cap-drop"] += ["AUDIT_WRITE", "MKNOD", "NET_RAW"] * (program == "podman")
    rest = iter(words)
    for name, value in _options(rest):
        options[name].append(value)

    def listed(name: str) -> list[str]:
        """Those from files come first, wherever the options stand."""
        text = "\n".join(map(read_file, options.pop(f"{name}-file", ())))
        return [*re.findall(r"(?m)^[ \t]*([^#\s].*)", text), *options.pop(name, ())]

    fields: Json = {name: listed(name) for name in _LISTS}
    for name in options.keys() & _SINGLE:
        fields[name] = (parse_size if name in _SIZES else str)(options.pop(name)[-1])
    fields |= {"image": options.pop("")[0], "cmd": list(rest), "env": []}
    if entrypoint := options.pop("entrypoint", [])[-1:]:
        if entrypoint[0].startswith("[") or not (entrypoint[0] or fields["cmd"]):
            raise Problem("--entrypoint takes one program, or '' and a command after the image")
        fields |= {"entrypoint": entrypoint} if entrypoint[0] else {"entrypoint": fields.pop("cmd")}
    unset = []
    for name, equals, value in (entry.partition("=") for entry in listed("env")):
        if not re.fullmatch(r"\S+", name):
            raise Problem("a variable's name is empty or has a space in it; write NAME=value")
        if equals or name in environment:
            fields["env"].append(f"{name}={value if equals else environment[name]}")
        else:
            unset.append(name)
    fields["labels"] = dict(label.partition("=")[::2] for label in listed("label"))
    fields["tmpfs"] = dict(text.partition(":")[::2] for text in listed("tmpfs"))
    fields["mounts"] = [*map(_volume, listed("volume")), *map(_mount, listed("mount"))]
    by_name = {name.replace("-", "_"): value for name, value in fields.items()}
    try:
        container = Container.model_validate(by_name, strict=False, by_alias=False, by_name=True)
    except ValidationError as error:
        raise Problem(f"the docker command line: {describe_error(error)}") from None
    for name, (*_, value) in options.items():
        is_set = parse_truth(value) if name in _SWITCHES else (name, value) not in _DEFAULTS
        if is_set and f"--{name}" in ADVICE:
            container.leave_out(f"--{name}")
    for name in unset:
        container.leave_out(f"--env {name}")
    return container


def _options(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Each option's long name and value, and last the image under the name ""."""
    word = next(words, "")
    while word.startswith("-") and word != "--":
        spelling = word.partition("=")[0] if word.startswith("--") else word[:2]
        name, attached = _NAMES.get(spelling), word.removeprefix(spelling)
        if name is None:
            # Whether it takes the next word is unknown too, so nothing after it can be read.
            raise Problem(f"{spelling} is not an option of docker run; take it out")
        if name in _SWITCHES and not attached.startswith("="):
            yield name, "true"
            word = f"-{attached}" if attached else next(words, "")
        elif (value := attached.removeprefix("=") if attached else next(words, None)) is None:
            raise Problem(f"{spelling} needs a value")
        else:
            yield name, value
            word = next(words, "")
    if not re.fullmatch(r"\w[\w.:/@-]*", image := next(words, "") if word == "--" else word):
        raise Problem("the docker command line names no image; give each word as an argument")
    yield "", image


def _volume(text: str) -> Json:
    if not (match := re.fullmatch(r"(?:(\w[\w.-]+|[./][^:]*):)?(/[^:]*)(?::([^:/]*))?", text)):
        raise Problem(f"--volume {text} is not [PATH:|NAME:]/PATH[:OPTIONS]")
    source, target, mode = match.groups("")
    kind = "bind" if source.startswith(("/", ".")) else "volume"
    return _attached(kind, source, target, mode.split(","))


def _mount(text: str) -> Json:
    parts = [part.partition("=") for part in next(csv.reader(text.splitlines()), ())]
    fields = {k.lower().removeprefix("tmpfs-"): v if equals else "true" for k, equals, v in parts}

    def take(*spellings: str, default: str = "") -> str:
        return [default, *(fields.pop(key) for key in spellings if key in fields)][-1]

    kind, source = take("type", default="volume"), take("source", "src")
    target = take("target", "destination", "dst")
    if len(text.splitlines()) != 1 or (kind == "bind" and not source.startswith(("/", "."))):
        raise Problem(f"--mount {text} needs a path as its source, and must be one line")
    access = "ro" if parse_truth(take("readonly", "ro", default="false")) else "rw"
    options = [access, take("bind-propagation"), take("consistency")]
    return _attached(kind, source, target, [*options, *map("=".join, fields.items())])


def _attached(kind: str, source: str, target: str, options: list[str]) -> Json:
    where = {"name": source, "source": os.path.abspath(source), "destination": target}
    return {"type": kind, **where, "writable": "ro" not in options, "options": options}
