"""Tables, sizes, JSON and YAML on stdout; progress and remarks on stderr."""

import os
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO, Self, TextIO

import click
import orjson

from userruntime.cli.flags import Flags

_REDRAW_SECONDS = 0.2
_NARROWEST_PROSE = 30
_ERASE_LINE = "\r\x1b[K"


def show(flags: Flags, data: Any, lines: Iterable[str]) -> None:
    """Prints `data` if a format was asked for, else `lines`."""
    if flags.output == "json":
        click.echo(orjson.dumps(data, option=orjson.OPT_INDENT_2))
    elif flags.output == "yaml":
        from userruntime.cli import yaml_dialect

        click.echo(yaml_dialect.dump([orjson.loads(orjson.dumps(data))]), nl=False)
    else:
        click.echo("".join(f"{printable(line)}\n" for line in lines), nl=False)


def write_through(sink: BinaryIO, data: bytes) -> None:
    sink.write(data)
    sink.flush()


def remark(text: str) -> None:
    """On a terminal it takes the place of the progress line."""
    lines = _wrap(printable(text), _columns(sys.stderr), "", "  ")
    click.echo(_ERASE_LINE * sys.stderr.isatty() + "\n".join(lines), err=True)


def printable(text: str) -> str:
    """Users name files, and a name can hold a line break or a terminal's control sequence."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "   ".join(map(str.ljust, row, widths, strict=True)).rstrip()
        for row in cells
        if len(cells) > 1
    ]


def prose_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The last column has sentences. On a terminal they wrap in it, or else go beneath the row."""
    lines, columns = table(header, rows), _columns(sys.stdout)
    start = lines[0].rindex(header[-1]) if lines else 0
    for line in map(printable, lines):
        if not columns or len(line) <= columns:
            yield line
        elif columns - start >= _NARROWEST_PROSE:
            yield from _wrap(line[start:], columns, line[:start], " " * start)
        else:
            yield from (line[:start].rstrip(), *_wrap(line[start:], columns, "  ", "  "))


def _wrap(text: str, columns: int, first: str, indent: str) -> list[str]:
    """Only between words, so that a path or a flag can still be copied."""
    if not columns:
        return [first + text]
    wrapper = textwrap.TextWrapper(
        columns, first, indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.wrap(text)


def _columns(stream: TextIO) -> int:
    """0 if it is no terminal."""
    return os.get_terminal_size(stream.fileno()).columns if stream.isatty() else 0


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str]) -> str:
    shown, rest = names[:3], names[3:]
    return ", ".join(shown) + (f" and {len(rest)} more" if rest else "")


def duration(seconds: float) -> str:
    """In one unit, and never just 1 of it: 119s, 2m, 47h, 2d."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{int(seconds // length)}{unit}"
    return f"{max(int(seconds), 0)}s"


class Progress:
    """One line on a terminal, which quick work never shows and which leaves no trace."""

    def __init__(self, label: str, total_bytes: int | None = None) -> None:
        self._label = label
        self._total = f" of {size(total_bytes)}" if total_bytes else ""
        self._done = 0
        self._state = ""
        self._finished = threading.Event()
        # A thread, so that the clock runs both while we wait and while we compute.
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._painter.is_alive():
            self._painter.join()

    def advance(self, count: int) -> None:
        self._done += count
        self.say(size(self._done) + self._total)

    def say(self, state: str) -> None:
        self._state = state

    def _paint(self) -> None:
        started, shown = time.monotonic(), False
        while not self._finished.wait(_REDRAW_SECONDS):
            if self._state:
                clock = f" ({duration(time.monotonic() - started)})"
                # A line that wraps could not be erased.
                room = (_columns(sys.stderr) or 80) - len(clock) - 1
                line = printable(f"{self._label}: {self._state}")[:room]
                click.echo(_ERASE_LINE + line + clock, err=True, nl=False)
                shown = True
        if shown:
            click.echo(_ERASE_LINE, err=True, nl=False)
