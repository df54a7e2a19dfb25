"""Marks are found however a stream is cut, and everything else passes unchanged."""

import subprocess

from hypothesis import given
from hypothesis import strategies as st

from userruntime.client.framing import Mark, Splitter, Stage, as_format, odd_variables

TOKEN = "c0ffee"
NEAR_MISSES = st.lists(
    st.sampled_from([b"\xff", b"\xffc0", b"\xffc0ffee", b"\xffc0ffeeE00", b"\xffc0ffefE000", b"x"])
).map(b"".join)


@given(NEAR_MISSES, NEAR_MISSES, st.integers(1, 30))
def test_marks_are_cut_out_however_the_stream_is_split(before, after, size):
    stream, splitter = before + b"\xffc0ffeeE137" + after + b"\xffc0ffeeC000", Splitter(TOKEN)
    parts = [p for at in range(0, len(stream), size) for p in splitter.feed(stream[at : at + size])]
    end = parts.index(Mark(Stage.ENDED, 137))
    assert (b"".join(parts[:end]), b"".join(parts[end + 1 : -1])) == (before, after)
    assert (parts[-1], splitter.holds_back) == (Mark(Stage.CLOSED, 0), False)


def test_what_was_released_is_not_repeated_and_may_still_start_a_mark():
    splitter = Splitter(TOKEN)
    assert (splitter.feed(b"a\xff"), splitter.release()) == ([b"a"], b"\xff")
    assert (splitter.feed(b"b\xffc"), splitter.release()) == ([b"b"], b"\xffc")
    assert splitter.feed(b"0f") == []
    assert splitter.feed(b"feeE002") == [Mark(Stage.ENDED, 2)]


def test_printf_gives_every_byte_back():
    data = b"-v" + bytes(range(256)) + b"\x001\\n%s"
    assert subprocess.check_output(["sh", "-c", f"printf '{as_format(data)}'"]) == data


def test_only_variables_that_a_shell_may_drop_are_passed_again():
    assert odd_variables(b"A=1\0a.b=c=d\0_x=\0001=2\0=\0junk\0") == ["a.b=c=d", "1=2"]
