"""Progress, tables and remarks, on a pseudo-terminal."""

import os
import pty
import sys
import termios
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from userruntime.cli.output import Progress, prose_table, remark


@contextmanager
def on_terminal(stream, columns):
    """Yields the unbuffered other end. With no columns it is a pipe."""
    ours, theirs = pty.openpty() if columns else os.pipe()
    if columns:
        termios.tcsetwinsize(theirs, (24, columns))
    with open(theirs, "w") as file, open(ours, "rb", 0) as screen, patch.object(sys, stream, file):
        yield screen


def test_progress_ticks_unasked_fits_the_terminal_and_is_erased():
    shown = b""
    with on_terminal("stderr", 30) as screen:
        with Progress("work") as progress:
            progress.say("a\nb" + "c" * 100)
            while shown.count(b"work") < 2:
                shown += screen.read(1000)
        while not shown.endswith(b"\r\x1b[K"):
            shown += screen.read(1000)
    lines = shown.split(b"\r\x1b[K")[1:-1]
    assert all(line.startswith(b"work: a\\nbc") and len(line) < 30 for line in lines)


SENTENCE = "one user can fill a node; see /a/path-that/is/never/cut-in-two"


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (0, [f"some-check   {SENTENCE}"]),
        (80, [f"some-check   {SENTENCE}"]),
        (50, ["some-check   one user can fill a node; see", " " * 13 + SENTENCE.split()[-1]]),
        (30, ["some-check", "  one user can fill a node;", "  see", "  " + SENTENCE.split()[-1]]),
    ],
)
def test_sentences_in_a_table_fit_the_terminal_and_stay_whole_in_a_pipe(columns, expected):
    with on_terminal("stdout", columns):
        lines = list(prose_table(["CHECK", "DETAIL"], [("some-check", SENTENCE)]))
    assert lines == ["CHECK        DETAIL", *expected]


def test_a_remark_breaks_between_words_on_a_terminal():
    shown = b""
    with on_terminal("stderr", 40) as screen:
        remark(SENTENCE)
        while not shown.endswith(b"two\r\n"):
            shown += screen.read(1000)
    assert shown.endswith(
        b"one user can fill a node; see\r\n  /a/path-that/is/never/cut-in-two\r\n"
    )
