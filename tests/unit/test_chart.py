"""What the chart renders and refuses, and the files that ship beside it."""

import itertools
import json
import re

import pytest
import yaml

from dev.shell import REPOSITORY, Failure, run
from tests.support.chart import CHART, alert_rules, render
from tests.support.prometheus import program
from userruntime.api.rbac import permissions
from userruntime.api.reasons import Cause, ClearanceReason, ProfileReason, Reason
from userruntime.api.settings import Settings

DOCS = REPOSITORY / "docs"
GITOPS = REPOSITORY / "examples/gitops"
BAD_VALUES = [
    {"nginx.uploadsRoot": "/opt/mao-data", "nginx.enabled": True},
    {"nginx.uploadsRoot": "/opt/mao-data/../elsewhere", "nginx.enabled": True},
    {"dataRoot": ["/srv"]},
    {"dataRoots": []},
    {"dataRoots": ["/"]},
    {"dataRoots": ["srv/data"]},
    {"dataRoots": ["/srv/../etc"]},
    {"readOnlyRoots": ["/srv/{user}"]},
    {"runtimeNamespaces": ["Team_A"]},
    {"runtimeNamespaces": ["userruntime-system"]},
    {"access": {"backend": [{"kind": "ServiceAccount", "name": "lacks-a-namespace"}]}},
    {"agent": {"usage": {"filesPerSecond": 0}}},
    {"logLevel": "loud"},
]


@pytest.mark.parametrize("values", BAD_VALUES, ids=json.dumps)
def test_a_bad_value_is_refused_by_name(values):
    with pytest.raises(Failure) as refusal:
        render(**values)
    _, complaint = str(refusal.value).split("\n", 1)  # after the command line
    assert next(iter(values)) in complaint


def test_no_role_reaches_secrets():
    rules = [rule for role in render("Role", "ClusterRole") for rule in role["rules"]]
    assert {"pods", "userruntimes"} < (resources := {one for r in rules for one in r["resources"]})
    assert not resources & {"secrets", "serviceaccounts/token", "*"}


def test_neither_argo_cd_nor_flux_may_prune_what_holds_or_guards_runtimes():
    kinds = ("CustomResourceDefinition", "Namespace", "NetworkPolicy", "ValidatingAdmissionPolicy")
    guards = ("userruntime-pods", "userruntime-runtimes")
    kept = [
        one["metadata"]
        for one in render(*kinds, "ValidatingAdmissionPolicyBinding")
        if one["kind"] in kinds[:2] or one["metadata"]["name"] in guards
    ]
    assert len(kept) == 8
    for annotations in (metadata["annotations"] for metadata in kept):
        assert annotations["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"
        assert annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled"


def test_the_network_policy_opens_neither_runtimes_nor_link_local_addresses():
    extra = {"ports": [{"port": 123, "protocol": "UDP"}]}
    policies = render("NetworkPolicy", networkPolicy={"extraEgress": [extra]})
    spec = next(one["spec"] for one in policies if one["metadata"]["namespace"] == "userruntime")
    ((key, value),) = spec["podSelector"]["matchLabels"].items()
    not_ours = {"key": key, "operator": "NotIn", "values": [value]}
    others = {"namespaceSelector": {}, "podSelector": {"matchExpressions": [not_ours]}}
    v4 = ["169.254.0.0/16", "168.63.129.16/32", "100.100.100.200/32"]
    v6 = ["fe80::/10", "fd00:ec2::254/128", "fd00:ec2::23/128", "fd20:ce::254/128"]
    blocks = [
        {"ipBlock": {"cidr": "0.0.0.0/0", "except": v4}},
        {"ipBlock": {"cidr": "::/0", "except": v6}},
    ]
    dns = {
        "to": [{"ipBlock": {"cidr": "169.254.0.0/16"}}],
        "ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}],
    }
    assert (key, value) == ("app.kubernetes.io/managed-by", "userruntime")
    assert spec["ingress"] == [{"from": [others]}]
    assert spec["egress"] == [{"to": [others, *blocks]}, dns, extra]


def test_the_monitoring_objects_carry_the_shipped_files():
    switches = {"podMonitor": True, "prometheusRule": True, "dashboard": True}
    kinds = ("PodMonitor", "PrometheusRule", "ConfigMap")
    rendered = render(*kinds, monitoring={**switches, "labels": {"release": "ours"}})
    chosen = {
        one["kind"]: one for one in rendered if "release" in one["metadata"].get("labels", {})
    }
    assert chosen.keys() == set(kinds)
    assert chosen["PrometheusRule"]["spec"]["groups"][0]["rules"] == alert_rules()
    dashboard = (CHART / "monitoring/dashboard.json").read_text()
    assert chosen["ConfigMap"]["data"] == {"userruntime.json": dashboard}


def test_the_gitops_examples_give_values_that_the_chart_takes():
    application = yaml.safe_load((GITOPS / "argocd/applications/operator.yaml").read_text())
    *_, release = yaml.safe_load_all((GITOPS / "flux/operator/release.yaml").read_text())
    for values in (
        application["spec"]["source"]["helm"]["valuesObject"],
        release["spec"]["values"],
    ):
        (agent,) = render("DaemonSet", **values)
        image = agent["spec"]["template"]["spec"]["containers"][0]["image"]
        assert image.startswith("registry.example.com/userruntime:")


def test_each_alert_fires_when_it_should():
    path = REPOSITORY / "tests/fixtures/alerts.yaml"
    run(program("promtool"), "test", "rules", path)
    cases = [
        one for test in yaml.safe_load(path.read_text())["tests"] for one in test["alert_rule_test"]
    ]
    fired = {case["alertname"] for case in cases if "exp_alerts" in case}
    assert fired == {rule["alert"] for rule in alert_rules()}


def first_cells(page, heading):
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return set(re.findall(r"^\| `([\w.]+)` \|", section, re.MULTILINE))


@pytest.mark.parametrize(
    ("page", "heading", "reasons"),
    [
        ("runbook.md", "Reasons on a UserRuntime", Reason),
        ("runtimes.md", "Causes of a replacement", Cause),
        ("runbook.md", "Reasons on a RuntimeProfile", [*ProfileReason, Reason.INVALID_PROFILE]),
        ("runbook.md", "Reasons on a Pod", ClearanceReason),
    ],
)
def test_troubleshooting_has_a_row_for_every_reason(page, heading, reasons):
    assert first_cells(page, heading) == set(reasons)


def test_monitoring_has_a_row_for_every_alert():
    assert first_cells("runbook.md", "Alerts") == {rule["alert"] for rule in alert_rules()}


@pytest.mark.parametrize("default_profile", [True, False])
def test_doctor_checks_exactly_the_permissions_that_the_chart_grants(default_profile):
    values = {"runtimeNamespaces": ["a", "b"], "defaultProfile.enabled": default_profile}
    granted = {
        (role["metadata"]["name"], role["metadata"].get("namespace", ""), resource, verb)
        for role in render("Role", "ClusterRole", **values)
        if role["metadata"]["name"] in ("userruntime-operator", "userruntime-agent")
        for rule in role["rules"]
        for resource, verb in itertools.product(rule["resources"], rule["verbs"])
    }
    (settings,) = render("ConfigMap", **values)
    checked = permissions(Settings.model_validate_json(settings["data"]["settings.json"]))
    assert granted == {
        (f"userruntime-{program}", p["namespace"], resource.rstrip("/"), p["verb"])
        for program, p in checked
        for resource in [f"{p['resource']}/{p['subresource']}"]
    }


def test_on_openshift_each_account_may_use_the_constraint_that_its_pods_need():
    def grants(*flags, **values):
        objects = render("Role", "RoleBinding", flags=flags, **values)
        constraints = {
            (role["metadata"]["namespace"], role["metadata"]["name"]): rule["resourceNames"]
            for role in objects
            for rule in role.get("rules") or ()
            if rule["resources"] == ["securitycontextconstraints"] and rule["verbs"] == ["use"]
        }
        return {
            (binding["metadata"]["namespace"], subject["name"], name)
            for binding in objects
            for subject in binding.get("subjects", ())
            for name in constraints.get(
                (binding["metadata"]["namespace"], binding["roleRef"]["name"]), ()
            )
        }

    openshift = "--api-versions=security.openshift.io/v1"
    assert grants() == set()
    assert (without_nginx := grants(openshift, runtimeNamespaces=["a", "b"])) == {
        ("userruntime-system", "userruntime-operator", "nonroot-v2"),
        ("userruntime-system", "userruntime-agent", "privileged"),
        ("a", "userruntime-operator", "privileged"),
        ("b", "userruntime-operator", "privileged"),
    }
    with_nginx = grants(openshift, runtimeNamespaces=["a", "b"], nginx={"enabled": True})
    assert with_nginx - without_nginx == {("userruntime-system", "default", "privileged")}
