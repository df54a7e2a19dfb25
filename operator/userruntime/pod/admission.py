"""Reads the API server's answer to a dry run: would the real pod get in, and stay?"""

import re
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal

from userruntime.api.schema import Json
from userruntime.pod.compare import describe_mount_changes, find_tampering
from userruntime.pod.desired import DesiredPod
from userruntime.pod.observed import read_pod

_QUOTA = re.compile(r"exceeded quota: \S+ requested: (\S+), used: (\S+), limited: (\S+)")


def find_alteration(admitted: Json, desired: DesiredPod) -> str | None:
    """What admission did to the pod that would count as drift the moment it existed."""
    pod = read_pod(admitted)
    change = describe_mount_changes(desired.host_mounts, pod.host_mounts) or find_tampering(pod)
    if not change and pod.fingerprints != desired.fingerprints:
        change = "a fingerprint was rewritten"
    return f"an admission controller alters the pod: {change}" if change else None


def is_rejection(code: int, message: str) -> bool:
    """Whether an error is about the pod itself, and not a transient failure of the API server."""
    return code in (400, 403, 404, 413, 422) or "webhook" in message


def exceeds_quota(message: str) -> bool:
    return _QUOTA.search(message) is not None


def fits_in_place(message: str, old_pod: Json, parse: Callable[[str], Decimal]) -> bool:
    """A dry run counts the old pod against the quota too. Would the new one fit without it?"""
    match = _QUOTA.search(message)
    if match is None:
        return False
    requested, used, limited = (
        {name: parse(amount) for name, _, amount in (i.partition("=") for i in group.split(","))}
        for group in match.groups()
    )
    freed = _usage(old_pod["spec"], parse)
    return all(used[name] - freed[name] + requested[name] <= limited[name] for name in requested)


def _usage(spec: Json, parse: Callable[[str], Decimal]) -> dict[str, Decimal]:
    sidecars = [
        init for init in spec.get("initContainers", ()) if init.get("restartPolicy") == "Always"
    ]
    usage: dict[str, Decimal] = defaultdict(Decimal, {"pods": Decimal(1), "count/pods": Decimal(1)})
    for container in (*spec["containers"], *sidecars):
        for kind, amounts in container.get("resources", {}).items():
            for name, amount in amounts.items() if kind in ("requests", "limits") else ():
                usage[f"{kind}.{name}"] += parse(amount)
                if kind == "requests":
                    usage[name] += parse(amount)
    return usage
