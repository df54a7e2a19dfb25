"""One container's settings in a pod's terms, with docker's defaults spelled out."""

import ipaddress
import os.path
import re
from collections import defaultdict
from collections.abc import Callable

from userruntime.api.schema import Json
from userruntime.cli.docker.container import Container, parse_size, parse_truth

LeaveOut = Callable[[str, str | None], None]
_DOCKER_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_PLAIN_MOUNT = {"", "ro", "rw", "rbind", "private", "rprivate", "cached", "delegated", "consistent"}
_SPECIAL_MOUNT = re.compile("[zZ]|r?(shared|slave)|no(copy|dev|exec|suid)")
_USUAL_SHM_BYTES = (0, 64 * 1024**2, 65_536_000)  # unset, docker's and podman's
_LONGEST_GRACE = 3600


def pod_fields(container: Container, leave_out: LeaveOut) -> tuple[Json, Json]:
    """Those of the pod, and those of its container. None stands for a field that is not set."""
    grace = container.stop_timeout
    if grace is not None and not 0 < grace <= _LONGEST_GRACE:
        leave_out("--stop-timeout", f"use 1 to {_LONGEST_GRACE} seconds")
        grace = None
    security = {"allowPrivilegeEscalation": True, "capabilities": _capabilities(container)}
    for name, *value in (re.split("[=:]", text, maxsplit=1) for text in container.security_opt):
        if name == "no-new-privileges":
            security["allowPrivilegeEscalation"] = not all(map(parse_truth, value))
        else:
            leave_out(f"--security-opt {name}", None)
    if container.read_only:
        security["readOnlyRootFilesystem"] = True
    scratch = list(enumerate(sorted(_scratch(container, leave_out).items()), 1))
    pod = {
        "securityContext": _identity(container, leave_out),
        "shareProcessNamespace": None if container.init else False,
        "terminationGracePeriodSeconds": grace,
        "hostAliases": _host_aliases(container, leave_out),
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


def _identity(container: Container, leave_out: LeaveOut) -> Json:
    def number(name: str, option: str, field: str) -> int | None:
        digits = "0" if name in ("", "root") else name
        if re.fullmatch("[0-9]{1,10}", digits) and int(digits) < 2**31:
            return int(digits)
        leave_out(f"{option} {name}", f"put its number in {field}")
        return None

    user, _, group = container.user.partition(":")
    uid = number(user, "--user", "runAsUser, which is 1000 until then")
    gid = number(group, "--user", "runAsGroup, which is 1000 until then")
    if uid != 0 and not group:
        leave_out(f"the image's group for user {user}", "runAsGroup is 0 until you set it")
    groups = [number(name, "--group-add", "supplementalGroups") for name in container.group_add]
    identity = {"runAsUser": uid, "runAsGroup": gid}
    more = {"supplementalGroups": [gid for gid in groups if gid is not None] or None}
    return {field: value for field, value in (identity | more).items() if value is not None}


def _capabilities(container: Container) -> Json:
    added, dropped = (
        {name.upper().removeprefix("CAP_") for name in names}
        for names in (container.cap_add, container.cap_drop)
    )
    if "ALL" in added:
        return {"add": ["ALL"], "drop": sorted(dropped - {"ALL"})}
    kept = set() if "ALL" in dropped else _DOCKER_CAPABILITIES - dropped
    return {"drop": ["ALL"]} | ({"add": sorted(kept | added)} if kept or added else {})


def _resources(container: Container) -> Json:
    """Docker reserves nothing. Kubernetes would reserve each limit in full, unless told not to."""
    resources: defaultdict[str, Json] = defaultdict(dict)
    quota = container.cpu_quota * 10**9 // (container.cpu_period or 100_000)
    if (nano_cpus := container.nano_cpus or quota) > 0:
        milli = max(1, nano_cpus // 10**6)
        resources["limits"]["cpu"] = f"{milli}m" if milli % 1000 else str(milli // 1000)
        resources["requests"]["cpu"] = "0"
    if container.memory:
        resources["limits"]["memory"] = _quantity(container.memory)
    if container.memory or container.memory_reservation:
        resources["requests"]["memory"] = _quantity(container.memory_reservation)
    return dict(resources)


def _quantity(count: int) -> str:
    units = (("Gi", 1024**3), ("Mi", 1024**2), ("Ki", 1024))
    whole = (f"{count // factor}{unit}" for unit, factor in units if count and not count % factor)
    return next(whole, str(count))


def _host_aliases(container: Container, leave_out: LeaveOut) -> list[Json]:
    names: defaultdict[str, list[str]] = defaultdict(list)
    for entry in container.add_host:
        name, _, address = entry.lower().partition("=" if "=" in entry else ":")
        try:
            if not re.fullmatch(r"([a-z0-9]+(-+|\.))*[a-z0-9]+", name):
                raise ValueError(name)
            names[str(ipaddress.ip_address(address.strip("[]")))].append(name)
        except ValueError:
            leave_out(f"--add-host {entry}", "hostAliases takes a DNS name and an IP address")
    return [{"ip": address, "hostnames": hostnames} for address, hostnames in names.items()]


def _scratch(container: Container, leave_out: LeaveOut) -> dict[str, Json]:
    """The emptyDir for each tmpfs and anonymous volume, by its path."""
    scratch: dict[str, Json] = {}
    for mount in container.mounts:
        if mount.type == "bind":
            for name in {*mount.mode.split(","), mount.propagation, *mount.options} - _PLAIN_MOUNT:
                advice = "a pod has no such setting" if _SPECIAL_MOUNT.fullmatch(name) else None
                leave_out(f"mount-option={name}", advice)
        elif mount.type == "volume" and not re.fullmatch("([0-9a-f]{64})?", mount.name):
            leave_out(f"--volume NAME:{mount.destination}", "copy it beneath a data root")
        elif mount.type in ("volume", "tmpfs"):
            scratch[mount.destination] = {"medium": "Memory"} if mount.type == "tmpfs" else {}
        else:
            leave_out(f"mount-type={mount.type}", None)
    shm = {} if container.shm_size in _USUAL_SHM_BYTES else {"/dev/shm": container.shm_size}
    for path, options in ({k: f"size={v}" for k, v in shm.items()} | container.tmpfs).items():
        scratch[path] = {"medium": "Memory"}
        for option in set(options.split(",")) - {"", "rw", "exec", "size=0"}:
            if option.startswith("size=") and not option.endswith("%"):
                scratch[path]["sizeLimit"] = _quantity(parse_size(option.removeprefix("size=")))
            else:
                leave_out(f"--tmpfs {option}", None)
    return {os.path.normpath(path): spec for path, spec in scratch.items()}
