import sys

import pytest

from dev.shell import run


@pytest.mark.parametrize("program", ["agent", "controller"])
def test_the_typed_client_is_not_loaded_until_it_is_needed(program):
    script = f"import sys, userruntime.{program}.main; print('kubernetes' in sys.modules)"
    assert run(sys.executable, "-c", f"{script}; import kubernetes.utils") == "False\n"
