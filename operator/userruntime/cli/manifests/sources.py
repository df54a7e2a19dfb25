"""Finds the objects in files, folders, stdin and kustomizations, and where each one stands."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from userruntime.api.schema import Json
from userruntime.cli import yaml_dialect
from userruntime.cli.flags import Problem
from userruntime.files.walk import is_there

_SUFFIXES = (".yaml", ".yml", ".json")


class Sources(NamedTuple):
    """The values of -f, -R and -k."""

    files: Sequence[str]
    recursive: bool
    kustomization: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    file: str
    line: int
    message: str
    refused_by: Literal["API server", "operator", "plugin"] | None = "API server"
    """None for a warning."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'' if self.refused_by else 'warning: '}{self.message}"

    def as_json(self) -> Json:
        where = {"file": self.file, "line": self.line}
        return where | {"refusedBy": self.refused_by, "message": self.message}


@dataclass(frozen=True, slots=True)
class Document:
    body: Any
    file: str
    lines: yaml_dialect.Lines

    def line(self, path: Sequence[str | int] = ()) -> int:
        return self.lines.find(path).start


def read_source(source: str) -> tuple[bytes, str]:
    """The content, and a name for it."""
    if source == "-":
        return sys.stdin.buffer.read(), "stdin"
    return Path(source).read_bytes(), source


def read_manifests(sources: Sources) -> Iterator[Document | Finding]:
    if sources.kustomization:
        yield from _kustomized(sources.kustomization)
    for source in sources.files:
        for file in _files_in(source, sources.recursive):
            yield from parse(*read_source(file))


def _kustomized(folder: str) -> Iterator[Document | Finding]:
    """The lines are those of kustomize's output, so each object is named beside the folder."""
    built = subprocess.run(["kubectl", "kustomize", "--", folder], stdout=subprocess.PIPE)
    if built.returncode:
        raise Problem(f"kubectl cannot build the kustomization in {folder}")
    for document in parse(built.stdout, folder):
        match document:
            case Document(body={"kind": kind, "metadata": {"name": name}}):
                yield replace(document, file=f"{folder}[{kind}/{name}]")
            case _:
                yield document


def _files_in(source: str, recursive: bool) -> list[str]:
    if source == "-" or not Path(source).is_dir():
        return [source]
    found = Path(source).glob("**/*" if recursive else "*")
    named = (path for path in found if path.suffix in _SUFFIXES)
    files = sorted(str(path) for path in named if is_there(path) and path.is_file())
    if not files:
        hint = "" if recursive else "; -R looks in its folders too"
        raise Problem(f"{source} has no file that ends in {', '.join(_SUFFIXES)}{hint}")
    return files


def parse(data: bytes, file: str) -> Iterator[Document | Finding]:
    try:
        for body, lines in yaml_dialect.load(data):
            if body is not None:
                yield from _unlisted(Document(body, file, lines))
    except yaml_dialect.Unreadable as error:
        yield Finding(file=file, line=error.line, message=str(error))


def _unlisted(document: Document) -> Iterator[Document]:
    """The items of a List, such as `kubectl get` prints, or else the document itself."""
    match document.body:
        case {"kind": str(kind), "items": list() | None as items}:  # whatever its kind is called
            # The items of a UserRuntimeList need not repeat their kind.
            implied = {
                "apiVersion": document.body.get("apiVersion"),
                "kind": kind.removesuffix("List"),
            }
            for index, item in enumerate(items or ()):
                is_bare = isinstance(item, dict) and not item.keys() & implied.keys()
                body = implied | item if is_bare else item
                lines = document.lines.find(["items", index])
                yield from _unlisted(Document(body, document.file, lines))
        case _:
            yield document
