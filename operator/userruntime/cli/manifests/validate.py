"""`validate`: what the API server and then the operator would say, without asking either."""

from collections.abc import Iterator

from pydantic import ValidationError

from userruntime.api.schema import describe_error
from userruntime.api.settings import Settings
from userruntime.cli import output
from userruntime.cli.flags import Flags, Problem
from userruntime.cli.manifests.findings import advice, operator_findings
from userruntime.cli.manifests.reading import Reading, read_objects
from userruntime.cli.manifests.sources import Document, Finding, Sources, read_manifests


def validate(flags: Flags, sources: Sources) -> int:
    settings = offline_settings(flags)
    with output.Progress("validate") as progress:
        reading = read_files(flags, sources, _context_namespace(flags), progress)
        progress.say(f"checking {output.counted(len(reading.objects), 'object')}")
        reading.findings += operator_findings(reading, settings)
        if not reading.errors:  # advice would bury the errors
            reading.findings += advice(reading)
    files = dict.fromkeys(finding.file for finding in reading.findings)
    order = {file: place for place, file in enumerate(files)}
    reading.findings.sort(key=lambda finding: (order[finding.file], finding.line))
    errors, count = len(reading.errors), len(reading.objects)
    summary = (
        output.counted(errors, "error") if errors else f"{output.counted(count, 'object')} valid"
    )
    skipped = f"; {reading.skipped} of other kinds not checked" if reading.skipped else ""
    findings = [finding.as_json() for finding in reading.findings]
    data = {"valid": not errors, "objects": count, "skipped": reading.skipped, "findings": findings}
    output.show(flags, data, [*map(str, reading.findings), summary + skipped])
    return 1 if errors else 0


def read_files(
    flags: Flags, sources: Sources, context_namespace: str | None, progress: output.Progress
) -> Reading:
    """Each runtime gets the namespace that `kubectl apply` would give it."""

    def documents() -> Iterator[Document | Finding]:
        for count, document in enumerate(read_manifests(sources), start=1):
            progress.say(f"read {output.counted(count, 'object')}")
            yield document

    namespace = flags.namespace or context_namespace or "default"
    return read_objects(documents(), namespace, only=bool(flags.namespace))


def _context_namespace(flags: Flags) -> str | None:
    """From the kubeconfig, if there is one. Nobody is logged in."""
    if flags.namespace:
        return None
    from userruntime.kube.kubeconfig import CredentialsError, select

    try:
        return select(flags.kubeconfig, flags.context).namespace
    except CredentialsError as error:
        if flags.kubeconfig or flags.context:
            raise Problem(str(error)) from None
        return None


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
