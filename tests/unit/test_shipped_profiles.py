"""A profile that we ship keeps one user from taking a node's memory, CPU or disk."""

import pytest
import yaml

from dev.shell import REPOSITORY
from tests.support.chart import render
from userruntime.api.settings import SETTINGS_KEY, Settings

FILES = sorted(REPOSITORY.glob("examples/**/*.yaml"))
PROFILES = [
    pytest.param(document["spec"], id=file.name)
    for file in FILES
    if "node_modules" not in file.parts
    for document in yaml.load_all(file.read_text(), yaml.CSafeLoader)
    if document and document.get("kind") == "RuntimeProfile"
]


def check(spec):
    resources = spec["template"]["spec"]["containers"][0]["resources"]
    limits, requests = resources["limits"], resources["requests"]
    assert limits.keys() == requests.keys() == {"memory", "cpu", "ephemeral-storage"}
    # A request that is left out is as large as its limit, and would be reserved for each user.
    assert all(requests[name] != limits[name] for name in limits)
    return limits


def test_the_default_profile_has_the_limits_of_the_docker_system():
    (stored,) = [found for found in render("ConfigMap") if SETTINGS_KEY in found["data"]]
    limits = check(Settings.model_validate_json(stored["data"][SETTINGS_KEY]).default_profile)
    assert (limits["memory"], str(limits["cpu"])) == ("2Gi", "2")


@pytest.mark.parametrize("spec", PROFILES)
def test_each_profile_in_the_examples_has_limits(spec):
    check(spec)
