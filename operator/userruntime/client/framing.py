"""What is said to a shell in the pod, and how its answers are told from a command's output. Pure.

The shell puts marks into its output: the byte 0xFF, a token, a letter and three digits. The token
is new for each request, and is in no argument or variable, so no output can imitate a mark.
"""

import re
import secrets
from enum import Enum
from importlib.resources import files
from typing import NamedTuple

_ESCAPES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in "%'-\\" else f"\\{byte:03o}"
    for byte in range(256)
]
_TERMINAL_LINE = 1000
_is_shell_name = re.compile(rb"[A-Za-z_]\w*=").match


class Stage(Enum):
    STARTED = b"S"
    ENDED = b"E"
    """On stdout, its number is the exit code."""
    CLOSED = b"C"
    """Nothing can print any more. On stdout, its number is 0 if the shell may be used again."""


class Mark(NamedTuple):
    stage: Stage
    number: int


class Splitter:
    """Finds one request's marks in one stream, however that is cut into messages."""

    def __init__(self, token: str) -> None:
        self._prefix = b"\xff" + token.encode()
        self._pattern = re.compile(re.escape(self._prefix) + rb"([SEC])(\d{3})")
        self._tail = b""
        self._released = 0

    @property
    def holds_back(self) -> bool:
        return len(self._tail) > self._released

    def feed(self, data: bytes) -> list[bytes | Mark]:
        """An end that may prove to be the start of a mark is held back."""
        data, position = self._tail + data, self._released
        parts: list[bytes | Mark] = []
        for match in self._pattern.finditer(data):
            parts += data[position : match.start()], Mark(Stage(match[1]), int(match[2]))
            position = match.end()
        cut = data.rfind(b"\xff", -len(self._prefix) - 3)
        if cut < 0 or not self._prefix.startswith(data[cut : cut + len(self._prefix)]):
            cut = len(data)
        parts.append(data[position:cut])
        self._tail, self._released = data[cut:], max(position - cut, 0)
        return [part for part in parts if part]

    def release(self) -> bytes:
        """What is held back. If a mark does start there, it is still found."""
        data, self._released = self._tail[self._released :], len(self._tail)
        return data


def new_token() -> str:
    return secrets.token_hex(16)


def as_format(data: bytes) -> str:
    """The format, in printable ASCII, with which `printf` prints these bytes."""
    return data.decode("latin-1").translate(_ESCAPES)


def for_terminal(script: bytes) -> bytes:
    """A terminal acts on control characters and limits a line's length. An empty line ends it."""
    text = as_format(script)
    lines = (text[at : at + _TERMINAL_LINE] for at in range(0, len(text), _TERMINAL_LINE))
    return "\n".join([*lines, "\n"]).encode()


def odd_variables(environ: bytes) -> list[str]:
    """Those with names such as `a.b`, which some shells do not pass on."""
    entries = (entry for entry in environ.split(b"\0") if entry.find(b"=") > 0)
    return [
        entry.decode(errors="surrogateescape") for entry in entries if not _is_shell_name(entry)
    ]


def read_script(name: str) -> str:
    return (files(__package__) / name).read_text()
