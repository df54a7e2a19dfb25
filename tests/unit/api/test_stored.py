"""Objects that a newer operator has written."""

import pytest
import yaml

from tests.support.manifests import container, profile, runtime
from userruntime.api.profile import RuntimeProfile
from userruntime.api.stored import read_stored
from userruntime.client.state import read_runtime
from userruntime.pod.identity import template_identity


def test_new_fields_are_left_out_and_the_template_stays_whole():
    body = yaml.safe_load(container("securityContext: {runAsUser: 5}"))
    mount = {"name": "a", "hostPath": "/opt/a/{user}", "quota": "1G"}
    body["spec"] |= {"new": 1, "mounts": [mount], "rollout": {"window": "night"}}
    found = read_stored(RuntimeProfile, body)
    assert template_identity(found.spec.template.as_json()).uid == 5
    assert found.spec.mounts[0].host_path == "/opt/a/{user}"
    assert body["spec"]["new"] == 1


def test_a_new_phase_does_not_hide_the_rest_of_status():
    text = runtime("user: a, new: 1", more="status: {phase: Hibernating, node: b, new: 1}")
    status = read_runtime(yaml.safe_load(text)).status
    assert (status.phase, status.node) == (None, "b")


def test_a_spec_that_we_would_misread_is_refused_by_name():
    with pytest.raises(ValueError, match=r"RuntimeProfile edge is of a newer .* spec\.storage"):
        read_stored(RuntimeProfile, yaml.safe_load(profile("storage: Replicated")))
