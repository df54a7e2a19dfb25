import logging

import pytest

from tests.simulation.replica import Replica


@pytest.fixture(autouse=True)
def _no_unexpected_errors(caplog):
    """The loop survives any error, so one would show only in the log."""
    yield
    for replica in list(Replica.alive):
        replica.kill()
    errors = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not errors, errors[0].exc_info
