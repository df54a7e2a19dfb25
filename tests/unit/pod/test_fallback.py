"""Going back restores what runs, and never access."""

import pytest

from tests.support.world import template
from userruntime.pod.fallback import fall_back

SECRET = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "t"}}}
VOLUME = {"name": "keys", "secret": {"secretName": "keys"}}
SIDECAR = {"name": "proxy", "image": "proxy", "restartPolicy": "Always"}
RICH = template(
    {"volumes": [VOLUME], "initContainers": [SIDECAR], "serviceAccountName": "reader"},
    env=[{"name": "A", "value": "1"}, SECRET],
    envFrom=[],
    volumeMounts=[{"name": "keys", "mountPath": "/keys"}, {"name": "uploads", "mountPath": "/u"}],
    securityContext={"capabilities": {"add": ["CHOWN"]}},
    resources={"limits": {"memory": "1Gi", "example.org/gpu": 1}},
)


def edited(pod=None, **container):
    spec = RICH["spec"]
    return {"spec": {**spec, "containers": [{**spec["containers"][0], **container}], **(pod or {})}}


@pytest.mark.parametrize(
    "edit",
    [
        edited(image="typo"),
        edited(name="renamed", command=["false"], args=["x"]),
        edited(resorces={}),
        edited(readinessProbe={"exec": {"command": ["false"]}}),
        edited(resources={"limits": {"memory": "1Mi", "example.org/gpu": 1}}),
        edited(env=[{"name": "A", "value": "2"}, SECRET, {**SECRET, "name": "NEW"}]),
        edited(envFrom=[{"secretRef": {"name": "missing"}}]),
        edited(securityContext={"privileged": True, "capabilities": {"add": ["CHOWN", "BPF"]}}),
        edited({"nodeSelector": {"no": "such"}, "hostNetwork": True}),
        edited({"volumes": [VOLUME, {"name": "new", "configMap": {"name": "missing"}}]}),
        edited({"initContainers": [{**SIDECAR, "image": "typo"}, {**SIDECAR, "name": "new"}]}),
    ],
)
def test_an_edit_that_took_nothing_away_is_undone_in_full(edit):
    assert fall_back(RICH, edit, ["uploads"]) == RICH


@pytest.mark.parametrize(
    "access",
    [
        {"env": [SECRET, {"name": "API_KEY", "value": "in clear"}]},
        {"envFrom": [{"secretRef": {"name": "token"}}]},
        {"securityContext": {"runAsUser": 0, "capabilities": {"add": ["CHOWN"]}}},
        {"volumeMounts": [{"name": "uploads", "mountPath": "/again"}]},
        {"pod": {"volumes": [VOLUME]}, "volumeMounts": [{"name": "keys", "mountPath": "/keys"}]},
        {"pod": {"initContainers": [SIDECAR]}},
        {"pod": {"serviceAccountName": "admin", "automountServiceAccountToken": True}},
        {"pod": {"imagePullSecrets": [{"name": "registry"}], "priorityClassName": "high"}},
        {"pod": {"tolerations": [{"operator": "Exists"}], "aFieldOfTheFuture": True}},
    ],
)
def test_what_was_removed_stays_removed(access):
    assert fall_back(template(**access), template(image="typo"), ["uploads"]) == template()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"securityContext": {"readOnlyRootFilesystem": True}}),
        ({}, {"pod": {"runtimeClassName": "gvisor", "hostUsers": False}}),
        ({"pod": {"serviceAccountName": "admin"}}, {"pod": {"serviceAccountName": "nobody"}}),
        (
            {"volumeMounts": [{"name": "uploads", "mountPath": "/u"}]},
            {"volumeMounts": [{"name": "uploads", "mountPath": "/u", "readOnly": True}]},
        ),
        (
            {"pod": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "a"}}]}},
            {"pod": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "b"}}]}},
        ),
        (
            {"resources": {"limits": {"cpu": 1, "example.org/gpu": 1}}},
            {"resources": {"limits": {"cpu": 1}}},
        ),
    ],
)
def test_what_was_tightened_stays_tight(before, after):
    current = template(image="typo", **after)
    assert fall_back(template(**before), current, ["uploads"]) == template(**after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"env": [{"name": "TOKEN", "value": "in clear"}]}, {"env": [SECRET]}),
        ({"pod": {"volumes": [VOLUME]}}, {"pod": {"volumes": [{**VOLUME, "secret": {}}]}}),
    ],
)
def test_a_secret_that_was_swapped_is_left_out(before, after):
    assert fall_back(template(**before), template(**after), []) == template()


def test_the_labels_that_network_policies_select_are_the_present_ones():
    working = {"metadata": {"labels": {"egress": "open"}}, **template()}
    assert fall_back(working, template(image="typo"), []) == template()
