"""Finds the objects in files, folders and stdin, and remembers where each one stands."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from userruntime.cli import yaml_dialect
from userruntime.cli.flags import Problem

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    file: str
    line: int
    message: str
    refused_by: Literal["API server", "operator"] | None = "API server"
    """None for a warning."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'' if self.refused_by else 'warning: '}{self.message}"


@dataclass(frozen=True, slots=True)
class Document:
    body: Any
    file: str
    node: yaml.Node

    def line(self, path: Sequence[str | int] = ()) -> int:
        return yaml_dialect.descend(self.node, path)[1]


def read_source(source: str) -> tuple[bytes, str]:
    """The content, and a name for it."""
    if source == "-":
        return sys.stdin.buffer.read(), "stdin"
    return Path(source).read_bytes(), source


def read_manifests(sources: Iterable[str], *, recursive: bool) -> Iterator[Document | Finding]:
    for source in sources:
        for file in _files_in(source, recursive):
            yield from parse(*read_source(file))


def _files_in(source: str, recursive: bool) -> list[str]:
    if source == "-" or not Path(source).is_dir():
        return [source]
    found = Path(source).glob("**/*" if recursive else "*")
    files = sorted(str(path) for path in found if path.suffix in _SUFFIXES and path.is_file())
    if not files:
        hint = "" if recursive else "; -R looks in its folders too"
        raise Problem(f"{source} has no file that ends in {', '.join(_SUFFIXES)}{hint}")
    return files


def parse(data: bytes, file: str) -> Iterator[Document | Finding]:
    try:
        for body, node in yaml_dialect.load(data):
            if body is not None:
                yield from _unlisted(Document(body, file, node))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = " ".join(filter(None, [error.problem, error.context]))
        yield Finding(file=file, line=line, message=f"not valid YAML: {message}")
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        yield Finding(file=file, line=line, message=f"{error.reason}; save the file as UTF-8")


def _unlisted(document: Document) -> Iterator[Document]:
    """The items of a List, such as `kubectl get` prints, or else the document itself."""
    match document.body:
        case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
            nodes = yaml_dialect.descend(document.node, ["items"])[0].value
            for item, node in zip(items, nodes, strict=True):
                yield Document(item, document.file, node)
        case _:
            yield document
