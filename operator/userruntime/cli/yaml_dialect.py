"""YAML and JSON as kubectl reads them, on libyaml's parser.

PyYAML's own typing differs: to kubectl `y`, `n`, `08` and `1e3` are not text, while `1:30` and
`2030-01-31` are. A user of such a name must pass or fail here as it does at the API server.
"""

import codecs
import json
import math
import re
from collections.abc import Iterable, Iterator
from sys import intern
from typing import Any, NamedTuple

import yaml

_STRING = "tag:yaml.org,2002:str"
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_WORDS: dict[str, bool | float | None] = {
    spelling: value
    for words, value in [
        (("y", "yes", "on", "true"), True),
        (("n", "no", "off", "false"), False),
        (("", "~", "null"), None),
    ]
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(0[0-7]+))")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}\n]|[^][{}\s,:"]+')
_SPACE = re.compile(r"[ \t\r\n]*")
_DEEPEST = 100
_CHARACTERS_PER_VALUE = 100


class Lines(NamedTuple):
    """Where a value starts, and where its fields or items do."""

    start: int
    children: dict[str | int, Lines] | None = None

    def find(self, path: Iterable[str | int]) -> Lines:
        """The deepest value that the path leads to."""
        found = self
        for step in path:
            if not found.children or step not in found.children:
                break
            found = found.children[step]
        return found


class Unreadable(Exception):
    """What is wrong with a file's syntax, and on which line."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def read_plain(text: str) -> object:
    """The value of a scalar that has no quotes."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "+-.0123456789":
        digits = text.replace("_", "")
        if integer := _INTEGER.fullmatch(digits):
            return int(digits, 8 if integer[2] else 0)
        if _DECIMAL.fullmatch(digits) and math.isfinite(number := float(digits)):
            return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def load(data: bytes) -> Iterator[tuple[Any, Lines]]:
    """Each document's value and lines. Raises `Unreadable`."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
        events = _json_events(text) if _is_json(text) else _yaml_events(text)
        for event, line in events:
            if isinstance(event, yaml.NodeEvent):
                yield _Document(events).read(event, line, depth=0)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(line, f"{error.reason}; save the file as UTF-8") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unreadable(line, f"{error.reason}; save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise _invalid(line, " ".join(filter(None, [error.problem, error.context]))) from None


_Events = Iterator[tuple[yaml.Event, int]]


def _yaml_events(text: str) -> _Events:
    for event in yaml.parse(text, yaml.CBaseLoader):
        yield event, event.start_mark.line + 1 if event.start_mark else 1


def _is_json(text: str) -> bool:
    """One object or several in a row. Anything else that starts with a brace is YAML."""
    decoder, end = json.JSONDecoder(object_pairs_hook=lambda _: None), 0
    try:
        while (space := _SPACE.match(text, end)) and text.startswith("{", space.end()):
            end = decoder.raw_decode(text, space.end())[1]
    except ValueError, RecursionError:
        return False
    return not text[end:].strip()


def _json_events(text: str) -> _Events:
    """libyaml refuses some JSON, such as an escaped emoji, and `json` keeps no line numbers."""
    brackets = {
        "{": yaml.MappingStartEvent(None, None, True),
        "}": yaml.MappingEndEvent(),
        "[": yaml.SequenceStartEvent(None, None, True),
        "]": yaml.SequenceEndEvent(),
    }
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        if (token := match[0]) == "\n":
            line += 1
        elif token in brackets:
            yield brackets[token], line
        elif token[0] == '"':
            # Half of a surrogate pair becomes U+FFFD, as it does in kubectl.
            value = json.loads(token).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            yield yaml.ScalarEvent(None, _STRING, (False, True), value), line
        else:
            yield yaml.ScalarEvent(None, None, (True, False), token), line


class _Anchor(NamedTuple):
    value: Any
    lines: Lines
    size: int
    height: int


class _Document:
    """Builds one value. An alias shares its anchor's value, and is counted as if written out."""

    def __init__(self, events: _Events) -> None:
        self._events = events
        self._anchors: dict[str, _Anchor | None] = {}
        self._size = self._aliased = self._deepest = 0

    def read(self, event: yaml.Event, line: int, depth: int) -> tuple[Any, Lines]:
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            return self._repeat(str(event.anchor), line, depth)
        if not event.anchor:
            return self._build(event, line, depth)
        self._anchors[event.anchor] = None
        size, deepest, self._deepest = self._size, self._deepest, depth
        value, lines = self._build(event, line, depth)
        if self._anchors[event.anchor] is None:  # else it was defined again within itself
            anchor = _Anchor(value, lines, self._size - size, self._deepest - depth)
            self._anchors[event.anchor] = anchor
        self._deepest = max(self._deepest, deepest)
        return value, lines

    def _repeat(self, name: str, line: int, depth: int) -> tuple[Any, Lines]:
        if name not in self._anchors:
            raise _invalid(line, f"no anchor &{name} comes before *{name} in this document")
        if (anchor := self._anchors[name]) is None:
            raise _invalid(line, f"&{name} contains itself")
        self._count(anchor.size, depth + anchor.height, line)
        self._aliased += anchor.size
        # kubectl's limit: 99% of a document, falling to 10% between 400,000 and 4 million values.
        allowed = 0.99 - 0.89 * min(max(self._size - 400_000, 0) / 3_600_000, 1)
        if self._size > 1000 and self._aliased > allowed * self._size:
            problem = f"aliases repeat too much: over {allowed:.0%} of the document's values"
            raise Unreadable(line, f"{problem}; write them out")
        return anchor.value, Lines(line, anchor.lines.children)

    def _count(self, size: int, depth: int, line: int) -> None:
        self._size += size
        if depth > self._deepest:
            self._deepest = depth
            if depth > _DEEPEST:
                raise Unreadable(line, f"the document nests more than {_DEEPEST} levels deep")

    def _build(self, event: yaml.Event, line: int, depth: int) -> tuple[Any, Lines]:
        if isinstance(event, yaml.ScalarEvent):
            self._count(1 + len(event.value) // _CHARACTERS_PER_VALUE, depth, line)
            is_typed = event.tag in _TYPED if event.tag else event.implicit[0]
            return read_plain(event.value) if is_typed else event.value, Lines(line)
        self._count(1, depth, line)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(line, depth + 1)
        items = [self.read(*child, depth + 1) for child in self._children()]
        lines: dict[str | int, Lines] = {index: item[1] for index, item in enumerate(items)}
        return [value for value, _ in items], Lines(line, lines)

    def _children(self) -> _Events:
        while not isinstance((child := next(self._events))[0], yaml.CollectionEndEvent):
            yield child

    def _mapping(self, start: int, depth: int) -> tuple[Any, Lines]:
        """Of equal keys kubectl takes the last, even if that comes from a merge."""
        fields: dict[str, Any] = {}
        lines: dict[str | int, Lines] = {}
        for event, line in self._children():
            key, _ = self.read(event, line, depth)
            value, inner = self.read(*next(self._events), depth)
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and event.implicit[0]:
                merges = value if isinstance(value, list) else [value]
                for index, merged in reversed(list(enumerate(merges))):
                    if not isinstance(merged, dict):
                        raise _invalid(line, "<< takes a mapping, or a list of mappings")
                    fields |= merged
                    lines |= inner.find([index]).children or {}
            elif isinstance(key, str | int | float):
                name = intern(key if isinstance(key, str) else str(key).lower())
                fields[name], lines[name] = value, Lines(line, inner.children)
            else:
                raise _invalid(
                    line, 'a key must be text; put quotes around a value such as "{user}"'
                )
        return fields, Lines(start, lines)


def _invalid(line: int, problem: str) -> Unreadable:
    return Unreadable(line, f"not valid YAML: {problem}")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, _: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar(_STRING, text, None if read_plain(text) is text else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(documents: Iterable[object]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
