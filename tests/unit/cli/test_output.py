"""The progress line, on a pseudo-terminal."""

import os
import pty
import sys
import termios

from userruntime.cli.output import Progress


def test_progress_ticks_unasked_fits_the_terminal_and_is_erased(monkeypatch):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 30))
    shown = b""
    with open(theirs, "w") as terminal, open(ours, "rb", buffering=0):
        monkeypatch.setattr(sys, "stderr", terminal)
        with Progress("work") as progress:
            progress.say("a\nb" + "c" * 100)
            while shown.count(b"work") < 2:
                shown += os.read(ours, 1000)
        while not shown.endswith(b"\r\x1b[K"):
            shown += os.read(ours, 1000)
        monkeypatch.undo()
    lines = shown.split(b"\r\x1b[K")[1:-1]
    assert all(line.startswith(b"work: a\\nbc") and len(line) < 30 for line in lines)
