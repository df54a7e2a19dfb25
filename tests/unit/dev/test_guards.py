import subprocess
import sys

import pytest

from dev.guards import GUARDS


@pytest.mark.parametrize("guard", GUARDS, ids=lambda guard: guard.name)
def test_each_guard_is_found_and_its_stand_in_uses_only_names_that_exist(guard):
    """A test that failed on a NameError would prove nothing about the guard."""
    check = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", "-"]
    result = subprocess.run(check, input=guard.switched_off(), text=True, capture_output=True)
    assert result.returncode == 0, result.stdout
