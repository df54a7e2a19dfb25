"""The last template that worked, less any access that a later edit has taken away."""

from collections.abc import Callable, Collection, Iterable

from userruntime.api.schema import Json

# These decide what runs and where, and grant nothing. Only they are ever brought back.
_RESTORED = frozenset(
    {
        *("name", "image", "imagePullPolicy", "command", "args", "workingDir", "ports"),
        *("livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "restartPolicy"),
        *("nodeSelector", "affinity", "topologySpreadConstraints", "schedulerName"),
        *("terminationGracePeriodSeconds", "readinessGates", "hostname", "subdomain"),
    }
)
# These can take access away by being added. Any other added field may be the typo, and is left out.
_RESTRICTING = frozenset(
    {
        *("securityContext", "runtimeClassName", "hostUsers", "shareProcessNamespace"),
        *("serviceAccount", "serviceAccountName", "automountServiceAccountToken"),
        *("dnsPolicy", "dnsConfig", "activeDeadlineSeconds"),
    }
)
# A changed volume of these kinds is left out. Any other may hold data, and is kept as it is now.
_SECRETS = frozenset({"secret", "configMap", "projected"})
_ORDINARY_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_SCHEDULING = ("nodeSelector", "affinity", "topologySpreadConstraints", "tolerations", "resources")


def fall_back(working: Json, current: Json, mount_names: Collection[str]) -> Json:
    """Equal to `working` if the edit changed only what runs. Labels are always the current ones."""
    old, new = working["spec"], current["spec"]
    spec = _fields(old, new)
    new_volumes = {volume["name"]: volume for volume in new.get("volumes", ())}
    volumes = [
        now
        for was in old.get("volumes", ())
        if (now := new_volumes.get(was["name"])) and (now == was or _SECRETS.isdisjoint(now))
    ]
    _set(spec, "volumes", volumes, old)
    mountable = {*mount_names, *(volume["name"] for volume in volumes)}
    main = _container(old["containers"][0], new["containers"][0], mountable)
    sidecars = _containers(old["containers"][1:], new["containers"][1:], mountable)
    spec["containers"] = [main, *sidecars]
    inits = _containers(old.get("initContainers", ()), new.get("initContainers", ()), mountable)
    _set(spec, "initContainers", inits, old)
    return {**current, "spec": spec}


def schedules_alike(one: Json, other: Json) -> bool:
    """Whether pods of the two templates fit the same nodes and quotas."""

    def needs(spec: Json) -> list[object]:
        parts = (spec, *spec["containers"], *spec.get("initContainers", ()))
        return [(key, part[key]) for part in parts for key in _SCHEDULING if key in part]

    return needs(one["spec"]) == needs(other["spec"])


def _fields(old: Json, new: Json) -> Json:
    merged = {key: value for key, value in old.items() if key in _RESTORED}
    merged |= {
        key: value
        for key, value in new.items()
        if key not in _RESTORED and (key in old or key in _RESTRICTING)
    }
    if "securityContext" in merged:
        context = _without_gains(old.get("securityContext", {}), merged["securityContext"])
        _set(merged, "securityContext", context, old)
    return merged


def _without_gains(old: Json, new: Json) -> Json:
    context = dict(new)
    if new.get("privileged") and not old.get("privileged"):
        del context["privileged"]
    if "add" in new.get("capabilities", {}):
        had, capabilities = old.get("capabilities", {}), dict(new["capabilities"])
        kept = [name for name in had.get("add", ()) if name in capabilities["add"]]
        _set(capabilities, "add", kept, had)
        _set(context, "capabilities", capabilities, old)
    return context


def _containers(old: Iterable[Json], new: Iterable[Json], mountable: Collection[str]) -> list[Json]:
    """Those that both have."""
    by_name = {container["name"]: container for container in new}
    return [_container(c, by_name[c["name"]], mountable) for c in old if c["name"] in by_name]


def _container(old: Json, new: Json, mountable: Collection[str]) -> Json:
    def keep(key: str, is_kept: Callable[[Json], bool]) -> None:
        _set(merged, key, [item for item in old.get(key, ()) if is_kept(item)], old)

    merged, new_env = _fields(old, new), new.get("env", ())
    # A literal that was removed, or has moved into a Secret, may be a credential.
    literals = {variable["name"] for variable in new_env if "valueFrom" not in variable}
    keep("env", lambda v: v in new_env or ("valueFrom" not in v and v["name"] in literals))
    keep("envFrom", lambda source: source in new.get("envFrom", ()))
    had = {mount["name"] for mount in old.get("volumeMounts", ())}
    mounts = [m for m in new.get("volumeMounts", ()) if m["name"] in had and m["name"] in mountable]
    _set(merged, "volumeMounts", mounts, old)
    _set(merged, "resources", _resources(old.get("resources", {}), new.get("resources", {})), old)
    return merged


def _resources(old: Json, new: Json) -> Json:
    """A device, such as a GPU, is access."""
    merged = {key: value for key, value in old.items() if value == new.get(key)}
    for kind in old.keys() & {"requests", "limits"}:
        amounts = old[kind].items()
        merged[kind] = {
            name: amount if name in _ORDINARY_RESOURCES else new[kind][name]
            for name, amount in amounts
            if name in _ORDINARY_RESOURCES or name in new.get(kind, ())
        }
    return merged


def _set(merged: Json, key: str, value: Collection[object], old: Json) -> None:
    """An empty field and an absent one have different fingerprints, so follow the old template."""
    if value or old.get(key) == value:
        merged[key] = value
    else:
        merged.pop(key, None)
