"""An object that cannot be read ends up in the log as a traceback."""

import pytest
from pydantic import ValidationError

from userruntime.api.runtime import UserRuntime


def test_a_validation_error_does_not_quote_a_variables_value():
    spec = {"user": "7", "env": [{"value": "hush"}]}
    with pytest.raises(ValidationError, match=r"spec\.env\.0\.name") as error:
        UserRuntime.model_validate({"metadata": {"name": "user-7"}, "spec": spec})
    assert "hush" not in str(error.value)
