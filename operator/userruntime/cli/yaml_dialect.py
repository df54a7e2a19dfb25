"""YAML as kubectl reads it, on libyaml.

PyYAML's own typing differs: to kubectl `y`, `n`, `08` and `1e3` are not text, while `1:30` and
`2030-01-31` are. A user of such a name must pass or fail here as it does at the API server.
"""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

_PLAIN = "plain"
_STRING = "tag:yaml.org,2002:str"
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
# Aliases can make a short file stand for a huge one.
_VALUES_PER_BYTE, _VALUES_AT_LEAST = 20, 100_000


class _Composer(yaml.CBaseLoader):
    def resolve(self, kind: type, value: object, implicit: Any) -> str:
        return _PLAIN if kind is yaml.ScalarNode and implicit[0] else _STRING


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


def load(data: bytes) -> Iterator[tuple[Any, yaml.Node]]:
    """Each document's value, and its node for finding lines. Raises `yaml.YAMLError`."""
    budget = iter(range(_VALUES_AT_LEAST + _VALUES_PER_BYTE * len(data)))

    def value_of(node: yaml.Node) -> Any:
        if next(budget, None) is None:
            raise _error(node, "aliases repeat too much; write the values out")
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.tag == _STRING else read_plain(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [value_of(item) for item in node.value]
        return {name: value_of(child) for name, _, child in _entries(node)}

    for node in yaml.compose_all(data, _Composer):
        try:
            yield value_of(node), node
        except RecursionError:
            raise _error(node, "the document nests too deeply, or contains itself") from None


def _entries(mapping: yaml.Node) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    """Names, keys and values, with merges spelled out. Of equal names kubectl takes the last."""
    for key, child in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _error(key, 'a key must be text; put quotes around a value such as "{user}"')
        if key.tag == _PLAIN and key.value == "<<":
            for merged in (
                reversed(child.value) if isinstance(child, yaml.SequenceNode) else [child]
            ):
                if not isinstance(merged, yaml.MappingNode):
                    raise _error(key, "<< takes a mapping, or a list of mappings")
                yield from _entries(merged)
        else:
            yield key.value, key, child


def _error(node: yaml.Node, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def descend(node: yaml.Node, path: Iterable[str | int]) -> tuple[yaml.Node, int]:
    """The deepest node that the path leads to, and its line."""
    line = node.start_mark.line
    for step in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            key = node = node.value[step]
        elif isinstance(node, yaml.MappingNode) and (
            found := [(key, child) for name, key, child in _entries(node) if name == step]
        ):
            key, node = found[-1]
        else:
            break
        line = key.start_mark.line
    return node, line + 1


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, _: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar(_STRING, text, None if read_plain(text) is text else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(documents: Iterable[object]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
