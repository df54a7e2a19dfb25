"""Whatever the text, a path gets the one right directory or a refusal."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.support.objects import DATA, desired
from userruntime.api.reasons import Refusal

seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)
NAMES = ["a", "é", " ", "a b", "...", ".a", "a..", "$(x)", "-", "\\"]
VALUES = {"{user}": "7", "{agent}": "x"}
BAD = [".", "..", "a\n", "\0", "\x7f"]
names = st.lists(st.sampled_from(NAMES), min_size=1, max_size=4)


@st.composite
def spellings(draw, segments):
    """The segments, and one way to write them with extra slashes."""
    chosen = draw(segments)
    slashes = st.sampled_from(["/", "/", "//"])
    text = "".join(name + draw(slashes) for name in chosen)
    return chosen, text.rstrip("/") if draw(st.booleans()) else text


@st.composite
def with_one_of(draw, bad):
    return draw(st.permutations([*draw(names), draw(st.sampled_from(bad))]))


def mounted(host_path):
    mounts = [{"name": "m", "hostPath": f"{DATA}/{host_path}", "readOnly": True}]
    (mount,) = desired({"mounts": mounts}, agent="x").host_mounts
    return mount.host_path


def workspace(pattern, path):
    rules = {"root": DATA, "allow": [{"path": pattern, "sharedWritable": True}]}
    profile = {"node": "n", "mounts": [], "workspaces": rules}
    (mount,) = desired(profile, workspaces=[path]).host_mounts
    return mount.host_path


@seeded
@given(spellings(st.lists(st.sampled_from([*NAMES, *VALUES]), min_size=1, max_size=4)))
def test_a_mount_is_the_same_directory_however_it_is_spelled(spelling):
    segments, text = spelling
    assert mounted(text) == "/".join([DATA, *(VALUES.get(name, name) for name in segments)])


@seeded
@given(spellings(with_one_of([*BAD, "*", "{", "}", "a{user}", "{User}"])))
def test_a_mount_with_one_bad_segment_is_refused(spelling):
    with pytest.raises(ValidationError, match="hostPath"):
        mounted(spelling[1])


@seeded
@given(spellings(st.lists(st.sampled_from([*NAMES, "{user}", "*"]), min_size=1, max_size=4)))
def test_a_workspace_is_taken_literally_however_it_is_spelled(spelling):
    segments, text = spelling
    assert workspace("/".join("*" * len(segments)), text) == "/".join([DATA, *segments])


@seeded
@given(spellings(with_one_of(BAD)))
def test_a_workspace_with_one_bad_segment_is_refused(spelling):
    segments, text = spelling
    with pytest.raises(ValidationError, match="workspaces"):
        workspace("/".join("*" * len(segments)), text)


@seeded
@given(spellings(names), st.sampled_from([-1, 1]))
def test_a_workspace_above_or_beneath_an_allowed_one_is_refused(spelling, levels):
    segments, text = spelling
    with pytest.raises(Refusal, match="is not allowed"):
        workspace("/".join(["w", *"*" * (len(segments) + levels)]), f"w/{text}")
