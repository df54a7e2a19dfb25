"""What would go wrong after the API server has stored the objects. Pure."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from userruntime.api.profile import AcceptedPath, MountLayout, RuntimeProfile
from userruntime.api.reasons import Refusal
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.cli.manifests import pod_check
from userruntime.cli.manifests.reading import Manifest, ObjectKey, Reading, describe_field
from userruntime.cli.manifests.schema_check import FieldPath, without_nulls
from userruntime.cli.manifests.sources import Finding
from userruntime.mounts import paths
from userruntime.mounts.overlap import find_conflict
from userruntime.mounts.profiles import ValidatedProfiles, ValidProfile, validate_profiles
from userruntime.pod.desired import desired_pod
from userruntime.pod.limits import missing_limits

_DEFAULT = "default"
_POD_SPEC = ("spec", "template", "spec")


def operator_findings(reading: Reading, settings: Settings) -> Iterator[Finding]:
    """With no cluster: a runtime is checked against its profile only if that is in the files."""
    given = {key.name: m for key, m in reading.objects.items() if key.kind == "RuntimeProfile"}
    models = (manifest.model() for manifest in given.values())
    profiles = validate_profiles((m for m in models if isinstance(m, RuntimeProfile)), settings)
    for name, manifest in given.items():
        if name in profiles.invalid:
            yield _refused(manifest, profiles.invalid[name])
        elif _DEFAULT not in given and (clash := _default_clash(profiles.valid[name], settings)):
            yield manifest.warning(clash)
    yield from common_findings(reading, settings, profiles, stored={})
    if given:
        yield from _unknown_profiles(reading, [*given, _DEFAULT])


def advice(reading: Reading) -> Iterator[Finding]:
    for manifest in reading.objects.values():
        profile = manifest.model() if manifest.key.kind == "RuntimeProfile" else None
        if isinstance(profile, RuntimeProfile) and (unlimited := missing_limits(profile)):
            yield manifest.warning(unlimited)


def common_findings(
    reading: Reading,
    settings: Settings,
    profiles: ValidatedProfiles,
    stored: Mapping[ObjectKey, Json],
) -> Iterator[Finding]:
    """What both `validate` and `plan` report. `stored` has the cluster's objects."""
    for manifest in reading.objects.values():
        found = manifest.model()
        if isinstance(found, RuntimeProfile):
            yield from _template_findings(manifest)
        elif isinstance(found, UserRuntime):
            for problem in _runtime_problems(manifest, found, settings, profiles):
                yield _refused(manifest, f"{manifest.key}: {problem}")
    yield from _twins(reading, stored)


def _template_findings(manifest: Manifest) -> Iterator[Finding]:
    spec = without_nulls(manifest.body["spec"]["template"]["spec"])
    complaints = pod_check.check_template(spec)
    for inner, message in complaints or pod_check.unusual_capabilities(spec):
        path = (*_POD_SPEC, *inner)
        message = describe_field(path, message)
        yield _refused(manifest, message, path) if complaints else manifest.warning(message, path)


def _runtime_problems(
    manifest: Manifest, runtime: UserRuntime, settings: Settings, profiles: ValidatedProfiles
) -> Iterator[str]:
    spec = runtime.spec.as_json()
    for path, message in [*pod_check.check_resources(spec), *pod_check.check_host_aliases(spec)]:
        yield describe_field(("spec", *path), message)
    if (namespace := runtime.metadata.namespace) not in settings.runtime_namespaces:
        problem = f"the operator serves {', '.join(settings.runtime_namespaces)}, not {namespace}"
        if not manifest.body["metadata"].get("namespace"):
            problem += ", where kubectl would put it; set metadata.namespace or pass -n"
        yield problem
    elif profile := profiles.valid.get(runtime.spec.profile_name):
        try:
            template = desired_pod(profile, runtime, settings).template
        except Refusal as refusal:
            yield refusal.message
        else:
            if not template["spec"]["containers"][0].get("image"):
                yield f"neither it nor RuntimeProfile {profile.name} names an image"


def _twins(reading: Reading, stored: Mapping[ObjectKey, Json]) -> Iterator[Finding]:
    """Two runtimes for one user and agent, or two homes for one user."""
    first = {
        _owner(key, body["spec"]): key
        for key, body in stored.items()
        if key.kind != "RuntimeProfile" and key not in reading.objects
    }
    for key, manifest in reading.objects.items():
        if key.kind == "RuntimeProfile":
            continue
        spec = manifest.body["spec"]
        if (other := first.get(owner := _owner(key, spec))) not in reading.objects:
            first[owner] = key
        if other is None:
            continue
        earlier = reading.objects.get(other)
        whose = f"user {spec['user']}" + (
            f" and agent {spec['agent']}" if spec.get("agent") else ""
        )
        effect = "only the oldest counts" if key.kind == "UserHome" else "clients will use only one"
        where = f"at {earlier.place}" if earlier else "in the cluster"
        warning = manifest.warning(f"{key} and {other.name} {where} are both for {whose}; {effect}")
        # One that is only in the cluster may be about to be pruned.
        is_mistake = earlier and _is_mistake(key.kind, spec, earlier.body["spec"])
        yield replace(warning, refused_by="plugin") if is_mistake else warning


def _owner(key: ObjectKey, spec: Json) -> tuple[str | None, ...]:
    return key.namespace, spec["user"], spec.get("agent")  # only a home has no namespace


def _is_mistake(kind: str, spec: Json, other: Json) -> bool:
    """Homes that agree do no harm, and runtimes of two profiles may be meant."""
    if kind == "UserHome":
        return bool(spec["node"] != other["node"])
    return _profile_name(spec) == _profile_name(other)


def _profile_name(spec: Json) -> str:
    return spec.get("profileName") or _DEFAULT


def _unknown_profiles(reading: Reading, known: Iterable[str]) -> Iterator[Finding]:
    """Once for each name."""
    seen = set(known)
    for key, manifest in reading.objects.items():
        if key.kind == "UserRuntime" and (name := _profile_name(manifest.body["spec"])) not in seen:
            seen.add(name)
            message = f"{key}: RuntimeProfile {name} is not among the given profiles"
            yield manifest.warning(message, ("spec",))


def default_layout(settings: Settings) -> MountLayout:
    """The layout of the profile that the chart ships."""
    root = paths.normalize(settings.data_roots[0])
    share = AcceptedPath(path=f"{root}/share", writable=False)
    return MountLayout(
        paths=[share, AcceptedPath(path=f"{root}/uploads/{paths.USER}", writable=True)]
    )


def _default_clash(profile: ValidProfile, settings: Settings) -> str | None:
    conflict = find_conflict(profile.layout, default_layout(settings))
    return conflict and (
        f"RuntimeProfile {profile.name} does not fit beside the chart's default profile:"
        f" {conflict}. Name it default, or install with defaultProfile.enabled=false and delete"
        " that profile"
    )


def _refused(manifest: Manifest, message: str, path: FieldPath = ("spec",)) -> Finding:
    return replace(manifest.warning(message, path), refused_by="operator")
