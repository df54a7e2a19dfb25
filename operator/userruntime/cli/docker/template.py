"""The containers' settings as one pod template, with docker's defaults spelled out."""

import ipaddress
import json
import os.path
import re
from collections import Counter, defaultdict
from statistics import mode

from userruntime.api.names import DOCKER_CAPABILITIES
from userruntime.api.schema import Json
from userruntime.cli.docker.container import Container, filled, note, parse_size, parse_truth
from userruntime.cli.docker.owners import Fleet, Member, several_users
from userruntime.cli.docker.secrets import escape
from userruntime.cli.manifests.schema_check import KEY_PATTERN, LABEL_VALUE_PATTERN

# What a UserRuntime can replace.
_OVERRIDES = ("image", "command", "args", "resources", "hostAliases")
_has_placeholder = re.compile(r"(?<!\$)\{(user|agent)\}").search
_PLAIN_MOUNT = {"", "ro", "rw", "rbind", "private", "rprivate", "cached", "delegated", "consistent"}
_SPECIAL_MOUNT = re.compile("[zZ]|r?(shared|slave)|no(copy|dev|exec|suid)")
_USUAL_SHM_BYTES = (0, 64 * 1024**2, 65_536_000)  # unset, docker's and podman's
_LONGEST_GRACE = 3600


def common_template(fleet: Fleet, secrets: list[Json]) -> Json:
    """Each member keeps its differences."""
    pods, containers = zip(*map(_pod_fields, fleet), strict=True)
    main = {"name": "runtime"} | _most_frequent(fleet, containers)
    for name, words in {
        "command": {member: member.entrypoint for member in fleet},
        "args": {member: member.cmd for member in fleet},
        "workingDir": {member: [member.workdir] if member.workdir else [] for member in fleet},
    }.items():
        usual, others = _usual(words)
        if usual:
            main[name] = usual[0] if name == "workingDir" else usual
        elif others:
            note(f"most have no {name} in common, so new users get none", *fleet)
        for member in others:
            _differs(member, name, words[member])
    env = []
    for name in dict.fromkeys(name for member in fleet for name in member.env):
        values = {member: [escape(member.env[name])] for member in fleet if name in member.env}
        # A variable is never given to one who had none.
        usual, others = _usual(values) if len(values) == len(fleet) else ([], [*values])
        if len(fleet) / 2 < len(values) < len(fleet):
            lacking = (member for member in fleet if member not in values)
            note(f"it lacks {name}, which most have, so new users do not get that", *lacking)
        env += [{"name": name, "value": value} for value in usual]
        for member in others:
            member.spec.setdefault("env", []).append({"name": name, "value": member.env[name]})
    spec = {"containers": [main | filled(env=env + secrets)], **_most_frequent(fleet, pods)}
    return filled(metadata=_common_labels(fleet), spec=spec)


def _differs(member: Member, name: str, value: object) -> None:
    if name in _OVERRIDES:
        member.spec[name] = value
    else:
        note("it is not the usual one, and needs another profile", member, refusing=name)


def _most_frequent(fleet: Fleet, fields: tuple[Json, ...]) -> Json:
    common = {name: json.loads(mode(json.dumps(own[name]) for own in fields)) for name in fields[0]}
    for member, own in zip(fleet, fields, strict=True):
        for name in (name for name in own if own[name] != common[name]):
            _differs(member, name, own[name])
    return filled(**common)


def _usual(words: dict[Member, list[str]]) -> tuple[list[str], Fleet]:
    """The pattern that gives most members their words, and those for whom it does not."""
    texts = {member: "".join(f"{word}\0" for word in own) for member, own in words.items()}
    # Text that says {user} itself can only be passed through a runtime's own fields.
    options = {m: [] if _has_placeholder(text) else m.readings(text) for m, text in texts.items()}
    for pattern, count in Counter(p for own in options.values() for p in own).most_common(1):
        having = (member for member in words if pattern in options[member])
        if count * 2 > len(words) and several_users(having) == several_users(words):
            return pattern.split("\0")[:-1], [m for m in words if pattern not in options[m]]
    return [], [member for member in words if words[member]]


def _common_labels(fleet: Fleet) -> Json:
    """The pods' metadata. Free text becomes an annotation."""
    shared = set.intersection(*(set(member.labels.items()) for member in fleet))
    shared = {label for label in shared if any(len(m.readings(label[1])) == 1 for m in fleet)}
    common: Json = {}
    for member in fleet:
        for key, value in sorted(member.labels.items()):
            kind = "labels" if re.fullmatch(LABEL_VALUE_PATTERN, value) else "annotations"
            metadata = common if (key, value) in shared else member.metadata
            if re.fullmatch(KEY_PATTERN, key):
                metadata.setdefault(kind, {})[key] = value
            else:
                member.leave_out(f"--label {key}", "Kubernetes allows no such key")
    return common


def _pod_fields(container: Container) -> tuple[Json, Json]:
    """Those of the pod, and those of its container. None stands for a field that is not set."""
    grace = container.stop_timeout
    if grace is not None and not 0 < grace <= _LONGEST_GRACE:
        container.leave_out("--stop-timeout", f"use 1 to {_LONGEST_GRACE} seconds")
        grace = None
    security = {"allowPrivilegeEscalation": True, "capabilities": _capabilities(container)}
    for name, *value in (re.split("[=:]", text, maxsplit=1) for text in container.security_opt):
        if name == "no-new-privileges":
            security["allowPrivilegeEscalation"] = not all(map(parse_truth, value))
        else:
            container.leave_out(f"--security-opt {name}")
    if container.read_only:
        security["readOnlyRootFilesystem"] = True
    scratch = list(enumerate(sorted(_scratch(container).items()), 1))
    pod = {
        "securityContext": _identity(container),
        "shareProcessNamespace": None if container.init else False,
        "terminationGracePeriodSeconds": grace,
        "hostAliases": _host_aliases(container),
        "volumes": [{"name": f"scratch-{n}", "emptyDir": spec} for n, (_, spec) in scratch],
    }
    return pod, {
        "image": container.image,
        "stdin": container.interactive or None,
        "tty": container.tty or None,
        "resources": _resources(container),
        "securityContext": security,
        "volumeMounts": [{"name": f"scratch-{n}", "mountPath": path} for n, (path, _) in scratch],
    }


def _identity(container: Container) -> Json:
    def number(name: str, option: str, field: str) -> int | None:
        digits = "0" if name in ("", "root") else name
        if re.fullmatch("[0-9]{1,10}", digits) and int(digits) < 2**31:
            return int(digits)
        container.leave_out(f"{option} {name}", f"put its number in {field}")
        return None

    user, _, group = container.user.partition(":")
    uid = number(user, "--user", "runAsUser, which is 1000 until then")
    gid = number(group, "--user", "runAsGroup, which is 1000 until then")
    if uid != 0 and not group:
        container.leave_out(
            f"the image's group for user {user}", "runAsGroup is 0 until you set it"
        )
    groups = [number(name, "--group-add", "supplementalGroups") for name in container.group_add]
    known = [group for group in groups if group is not None]
    return filled(runAsUser=uid, runAsGroup=gid, supplementalGroups=known)


def _capabilities(container: Container) -> Json:
    added, dropped = (
        {name.upper().removeprefix("CAP_") for name in names}
        for names in (container.cap_add, container.cap_drop)
    )
    if "ALL" in added:
        return {"add": ["ALL"], "drop": sorted(dropped - {"ALL"})}
    kept = set() if "ALL" in dropped else DOCKER_CAPABILITIES - dropped
    return filled(drop=["ALL"], add=sorted(kept | added))


def _resources(container: Container) -> Json:
    """Docker reserves nothing. Kubernetes would reserve each limit in full, unless told not to."""
    limits, requests = {}, {}
    quota = container.cpu_quota / (container.cpu_period or 100_000)
    if (cpus := container.cpus or container.nano_cpus / 1e9 or quota) > 0:
        limits["cpu"], requests["cpu"] = f"{max(round(cpus, 3), 0.001):g}", "0"
    if container.memory:
        limits["memory"] = _quantity(container.memory)
    if container.memory or container.memory_reservation:
        requests["memory"] = _quantity(container.memory_reservation)
    return filled(limits=limits, requests=requests)


def _quantity(count: int) -> str:
    units = (("Gi", 1024**3), ("Mi", 1024**2), ("Ki", 1024))
    whole = (f"{count // factor}{unit}" for unit, factor in units if count and not count % factor)
    return next(whole, str(count))


def _host_aliases(container: Container) -> list[Json]:
    names: defaultdict[str, list[str]] = defaultdict(list)
    for entry in container.add_host:
        name, _, address = entry.lower().partition("=" if "=" in entry else ":")
        try:
            if not re.fullmatch(r"([a-z0-9]+(-+|\.))*[a-z0-9]+", name):
                raise ValueError(name)
            names[str(ipaddress.ip_address(address.strip("[]")))].append(name)
        except ValueError:
            container.leave_out(
                f"--add-host {entry}", "hostAliases takes a DNS name and an IP address"
            )
    return [{"ip": address, "hostnames": hostnames} for address, hostnames in names.items()]


def _scratch(container: Container) -> dict[str, Json]:
    """The emptyDir for each tmpfs and anonymous volume, by its path."""
    scratch: dict[str, Json] = {}
    tmpfs = {m.destination: ",".join(m.options) for m in container.mounts if m.type == "tmpfs"}
    if container.shm_size not in _USUAL_SHM_BYTES:
        tmpfs["/dev/shm"] = f"size={container.shm_size}"
    for mount in container.mounts:
        if mount.type == "bind":
            for name in {*mount.mode.split(","), mount.propagation, *mount.options} - _PLAIN_MOUNT:
                advice = "a pod has no such setting" if _SPECIAL_MOUNT.fullmatch(name) else None
                container.leave_out(f"mount-option={name}", advice)
        elif mount.type == "volume" and not re.fullmatch("([0-9a-f]{64})?", mount.name):
            container.leave_out(f"--volume NAME:{mount.destination}", "copy it beneath a data root")
        elif mount.type == "volume":
            scratch[mount.destination] = {}
        elif mount.type != "tmpfs":
            container.leave_out(f"mount-type={mount.type}")
    for path, options in (tmpfs | container.tmpfs).items():
        scratch[path] = {"medium": "Memory"}
        for option in set(options.split(",")) - {"", "rw", "exec", "size=0"}:
            if option.startswith("size=") and not option.endswith("%"):
                scratch[path]["sizeLimit"] = _quantity(parse_size(option.removeprefix("size=")))
            else:
                container.leave_out(f"--tmpfs {option}")
    return {os.path.normpath(path): spec for path, spec in scratch.items()}
