"""The schemas for editors pass what the API server passes, and catch the common slips."""

import json

import pytest
from jsonschema import Draft7Validator

from dev.shell import REPOSITORY
from tests.support.manifests import GOOD, GOOD_PODS, profile, runtime
from userruntime.cli.manifests.sources import parse


def problems(text):
    for document in parse(text.encode(), "file"):
        if (body := document.body)["apiVersion"].startswith("userruntime.dev/"):
            path = REPOSITORY / f"schemas/{body['kind'].lower()}_v1alpha1.json"
            for error in Draft7Validator(json.loads(path.read_text())).iter_errors(body):
                yield f"{error.json_path}: {error.message}"


def test_each_is_a_schema_and_passes_good_manifests():
    for path in (REPOSITORY / "schemas").iterdir():
        Draft7Validator.check_schema(json.loads(path.read_text()))
    examples = [path.read_text() for path in REPOSITORY.glob("examples/*.yaml")]
    assert [problem for text in (*GOOD, *GOOD_PODS, *examples) for problem in problems(text)] == []


@pytest.mark.parametrize(
    ("text", "field"),
    [
        (runtime("user: 7"), "$.spec.user"),
        (runtime("user: ../8"), "$.spec.user"),
        (runtime("agent: a"), "$.spec"),
        (runtime("user: a, profile: b"), "$.spec"),
        (runtime("user: a, workspaces: [a/../b]"), "$.spec.workspaces[0]"),
        (runtime("user: a, resources: {limits: {memory: 2GB}}"), "$.spec.resources.limits.memory"),
        (profile("storage: shared"), "$.spec.storage"),
        (profile("lifecycle: {idleTimeout: 1 hour}"), "$.spec.lifecycle.idleTimeout"),
    ],
)
def test_a_slip_is_found(text, field):
    assert [problem.partition(":")[0] for problem in problems(text)] == [field]
