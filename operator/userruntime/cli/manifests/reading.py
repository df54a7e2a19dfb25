"""Sorts documents into the objects that the API server would take, and findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from sys import intern
from typing import NamedTuple

import orjson

from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.cli.flags import Problem
from userruntime.cli.manifests.schema_check import (
    KINDS,
    FieldPath,
    Object,
    is_foreign,
    read_object,
    without_nulls,
)
from userruntime.cli.manifests.sources import Document, Finding
from userruntime.cli.yaml_dialect import Lines


class ObjectKey(NamedTuple):
    """An object's kind, namespace and name."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True, slots=True)
class Manifest:
    """A valid object as it was written. It is kept as JSON, which is far smaller than its model."""

    key: ObjectKey
    file: str
    lines: Lines
    json: bytes

    @property
    def body(self) -> Json:
        body: Json = orjson.loads(self.json)
        return body

    @property
    def place(self) -> str:
        return f"{self.file}:{self.lines.start}"

    def model(self) -> Object:
        body = without_nulls(self.body)
        metadata: Json = {"name": self.key.name, "namespace": self.key.namespace}
        metadata["annotations"] = body["metadata"].get("annotations") or {}
        return KINDS[self.key.kind].model_validate({"metadata": metadata, "spec": body["spec"]})

    def warning(self, message: str, path: FieldPath = ()) -> Finding:
        line = self.lines.find(path).start
        return Finding(file=self.file, line=line, message=message, refused_by=None)


@dataclass(slots=True)
class Reading:
    """The objects in some files, and what is wrong with them."""

    objects: dict[ObjectKey, Manifest] = field(default_factory=dict)
    """Those that the API server would take."""
    findings: list[Finding] = field(default_factory=list)
    skipped: int = 0

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.refused_by]


def read_objects(
    documents: Iterable[Document | Finding], namespace: str, *, only: bool = False
) -> Reading:
    """`namespace` is for the runtimes that name none. With `only`, as with -n, no other will do."""
    reading = Reading()
    for document in documents:
        if isinstance(document, Finding):
            reading.findings.append(document)
        elif is_foreign(document.body):
            reading.skipped += 1
            if document.body["apiVersion"].startswith("kustomize.config.k8s.io/"):
                message = "-f does not apply a kustomization; pass its folder to -k"
                reading.findings.append(replace(_complaint(document, (), message), refused_by=None))
        elif isinstance(found := read_object(document.body), list):
            reading.findings += (_complaint(document, *complaint) for complaint in found)
        elif not isinstance(found, UserRuntime):
            _add(reading, found, document, "")
        elif only and found.metadata.namespace not in ("", namespace):
            message = f"kubectl refuses {found.metadata.namespace} when -n is {namespace}"
            reading.findings.append(_complaint(document, ("metadata", "namespace"), message))
        else:
            _add(reading, found, document, found.metadata.namespace or namespace)
    if not (reading.objects or reading.findings or reading.skipped):
        raise Problem("the input holds no object")
    return reading


def describe_field(path: FieldPath, message: str) -> str:
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"{name[1:]}: {message}" if name else message


def _complaint(document: Document, path: FieldPath, message: str) -> Finding:
    message = describe_field(path, message)
    return Finding(file=document.file, line=document.line(path), message=message)


def _add(reading: Reading, found: Object, document: Document, namespace: str) -> None:
    key = ObjectKey(found.kind, intern(namespace), found.metadata.name)
    lines = document.lines
    if found.kind != "RuntimeProfile":  # there may be very many, so only the spec's line is kept
        lines = Lines(lines.start, {"spec": Lines(document.line(["spec"]))})
    try:
        # The copy is of the exact size, and orjson's own buffer is not.
        json = bytes(memoryview(orjson.dumps(document.body)))
    except orjson.JSONEncodeError:
        reading.findings.append(_complaint(document, (), "a number is too large; put it in quotes"))
        return
    manifest = Manifest(key, document.file, lines, json)
    if earlier := reading.objects.get(key):
        message = f"{key} is also at {earlier.place}; the last one applies"
        reading.findings.append(manifest.warning(message))
    reading.objects[key] = manifest
