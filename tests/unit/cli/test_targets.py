"""Which agent and profile a command gets when it names only a user."""

import pytest

from userruntime.cli.flags import Problem
from userruntime.cli.runtime.targets import Who, meant_by


def own(*runtimes):
    return [
        {
            "metadata": {"name": f"user-7-{agent}"},
            "spec": {"user": "7", "profileName": profile} | ({"agent": agent} if agent else {}),
        }
        for agent, profile in runtimes
    ]


@pytest.mark.parametrize(
    ("asked", "runtimes", "meant"),
    [
        ((None, None), [], (None, None)),
        ((None, None), [("coder", "mao")], ("coder", None)),
        ((None, None), [("coder", "mao"), (None, "mao")], (None, None)),
        ((None, "b"), [("x", "a"), ("y", "b")], ("y", "b")),
        ((None, "other"), [("coder", "mao")], (None, "other")),
        (("", None), [("coder", "mao")], (None, "mao")),
        (("new", None), [("x", "mao"), ("y", "mao")], ("new", "mao")),
        (("x", None), [("x", "a"), ("y", "b")], ("x", None)),
    ],
)
def test_what_is_left_open_comes_from_the_users_runtimes(asked, runtimes, meant):
    assert meant_by(Who("7", *asked), own(*runtimes)) == Who("7", *meant)


@pytest.mark.parametrize(("agent", "words"), [(None, "7/x.*7/y"), ("new", "uses a and b")])
def test_nothing_is_guessed(agent, words):
    with pytest.raises(Problem, match=words):
        meant_by(Who("7", agent, None), own(("x", "a"), ("y", "b")))
