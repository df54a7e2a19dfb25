import os

import pytest

from dev.shell import Unavailable
from tests.support.proxy import FaultyProxy


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skips a test that needs what this machine cannot get, such as a Debian package."""
    try:
        return (yield)
    except Unavailable as reason:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(reason))


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture
def proxy(kube):
    proxy = FaultyProxy(kube)
    yield proxy
    proxy.close()
