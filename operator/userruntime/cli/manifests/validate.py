"""`validate`: what the API server and then the operator would say, without asking either."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from userruntime.api.profile import AcceptedPath, MountLayout, RuntimeProfile
from userruntime.api.reasons import Refusal
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import describe_error
from userruntime.api.settings import Settings
from userruntime.cli import output
from userruntime.cli.flags import Flags, Problem
from userruntime.cli.manifests.schema_check import Object, is_foreign, read_object
from userruntime.cli.manifests.sources import Document, Finding, read_manifests
from userruntime.mounts import paths
from userruntime.mounts.overlap import find_conflict
from userruntime.mounts.profiles import ValidProfile, validate_profiles
from userruntime.pod.desired import desired_pod


class ObjectKey(NamedTuple):
    """An object's kind, namespace and name."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(slots=True)
class Reading:
    """The objects in some files, and what is wrong with them."""

    objects: dict[ObjectKey, tuple[Object, Document]] = field(default_factory=dict)
    """Those that the API server would take."""
    findings: list[Finding] = field(default_factory=list)
    skipped: int = 0

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.refused_by]


def validate(flags: Flags, sources: Sequence[str], *, recursive: bool) -> int:
    settings = offline_settings(flags)
    namespace = flags.namespace or settings.runtime_namespaces[0]
    reading = read_objects(read_manifests(sources, recursive=recursive), namespace)
    reading.findings += operator_findings(reading, settings)
    errors, count = len(reading.errors), len(reading.objects)
    summary = (
        output.counted(errors, "error") if errors else f"{output.counted(count, 'object')} valid"
    )
    skipped = f"; {reading.skipped} of other kinds not checked" if reading.skipped else ""
    findings = [
        {"file": f.file, "line": f.line, "refusedBy": f.refused_by, "message": f.message}
        for f in reading.findings
    ]
    data = {"valid": not errors, "objects": count, "skipped": reading.skipped, "findings": findings}
    output.show(flags, data, [*map(str, reading.findings), summary + skipped])
    return 1 if errors else 0


def offline_settings(flags: Flags) -> Settings:
    given = {
        "data_roots": flags.data_root,
        "read_only_roots": flags.read_only_root,
        "runtime_namespaces": flags.runtime_namespace or (flags.namespace and [flags.namespace]),
    }
    try:
        return Settings.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        raise Problem(describe_error(error, show_value=True)) from None


def read_objects(documents: Iterable[Document | Finding], namespace: str) -> Reading:
    """`namespace` is for the runtimes that name none."""
    reading = Reading()
    for document in documents:
        if isinstance(document, Finding):
            reading.findings.append(document)
        elif is_foreign(document.body):
            reading.skipped += 1
        elif isinstance(found := read_object(document.body), list):
            reading.findings += (_complaint(document, *complaint) for complaint in found)
        else:
            _add(reading, found, document, namespace)
    if not (reading.objects or reading.findings or reading.skipped):
        raise Problem("the input holds no object")
    return reading


def _complaint(document: Document, path: Sequence[str | int], message: str) -> Finding:
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    message = f"{name[1:]}: {message}" if name else message
    return Finding(file=document.file, line=document.line(path), message=message)


def _add(reading: Reading, found: Object, document: Document, namespace: str) -> None:
    scope = (found.metadata.namespace or namespace) if isinstance(found, UserRuntime) else ""
    if scope != found.metadata.namespace:
        metadata = found.metadata.model_copy(update={"namespace": scope})
        found = found.model_copy(update={"metadata": metadata})
    key = ObjectKey(found.kind, scope, found.metadata.name)
    if key in reading.objects:
        earlier = reading.objects[key][1]
        message = f"{key} is also at {earlier.file}:{earlier.line()}; the last one applies"
        reading.findings.append(_warning(document, message))
    reading.objects[key] = found, document


def operator_findings(reading: Reading, settings: Settings) -> Iterator[Finding]:
    """A runtime is checked against its profile only if that is among the objects."""
    profiles = [obj for obj, _ in reading.objects.values() if isinstance(obj, RuntimeProfile)]
    validated = validate_profiles(profiles, settings)
    for key, (found, document) in reading.objects.items():
        try:
            if isinstance(found, RuntimeProfile):
                clash = _clash_with_default(validated.require(key.name), settings)
                if clash and ObjectKey(key.kind, "", "default") not in reading.objects:
                    yield _warning(document, clash)
            elif isinstance(found, UserRuntime) and found.spec.profile_name in validated.valid:
                desired_pod(validated.valid[found.spec.profile_name], found, settings)
        except Refusal as refusal:
            message = f"{key}: {refusal}" if isinstance(found, UserRuntime) else refusal.message
            line = document.line(["spec"])
            yield Finding(file=document.file, line=line, message=message, refused_by="operator")


def default_layout(settings: Settings) -> MountLayout:
    """The layout of the profile that the chart ships."""
    root = paths.normalize(settings.data_roots[0])
    share = AcceptedPath(path=f"{root}/share", writable=False)
    return MountLayout(
        paths=[share, AcceptedPath(path=f"{root}/uploads/{paths.USER}", writable=True)]
    )


def _clash_with_default(profile: ValidProfile, settings: Settings) -> str | None:
    conflict = find_conflict(profile.layout, default_layout(settings))
    return conflict and (
        f"RuntimeProfile {profile.name} does not fit beside the chart's default profile:"
        f" {conflict}. Name it default, or install with defaultProfile.enabled=false and delete"
        " that profile"
    )


def _warning(document: Document, message: str) -> Finding:
    return Finding(file=document.file, line=document.line(), message=message, refused_by=None)
