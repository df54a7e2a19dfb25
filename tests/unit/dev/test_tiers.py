import platform

import pytest

from dev.shell import Failure, Unavailable
from dev.tiers import run_tier


def needs_root():
    raise Unavailable("it needs root")


@pytest.mark.parametrize(("ci", "machine"), [("", "x86_64"), ("true", "aarch64")])
def test_a_tier_that_cannot_run_says_so(monkeypatch, capsys, ci, machine):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    run_tier("the tests", needs_root)
    assert "NOT RUN: the tests, because it needs root" in capsys.readouterr().err


def test_in_ci_on_x86_64_it_is_a_failure(monkeypatch):
    monkeypatch.setenv("CI", "true")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    with pytest.raises(Failure, match="must run in CI"):
        run_tier("the tests", needs_root)
