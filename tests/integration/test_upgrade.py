"""Upgrades and uninstalls, on an API server whose etcd holds what earlier releases stored."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from dev import tools
from dev.cluster import api_server
from dev.shell import run
from tests.support.audit import Audit
from tests.support.chart import CHART, Release, render
from tests.support.kube import Kube, Refused
from tests.support.kubelet import NODE, add_node
from tests.support.operator import Operator
from tests.support.waiting import consistently, eventually
from userruntime.api.names import PROFILE_LABEL

RELEASES = sorted((Path(__file__).parents[1] / "fixtures/stored").glob("*.yaml"))
KINDS = ("RuntimeProfile", "UserHome", "UserRuntime", "Pod")


def put_in_etcd(server, body):
    """Past the API server, which would give the object a new UID and drop its status."""
    group = "" if body["kind"] == "Pod" else "userruntime.dev"
    place = (body["metadata"].get("namespace"), body["metadata"]["name"])
    key = "/".join(filter(None, ("/registry", group, f"{body['kind'].lower()}s", *place)))
    run(tools.binary("etcdctl"), f"--endpoints={server.etcd_url}", "put", key, json.dumps(body))


def chart_without_short_names(directory):
    chart = shutil.copytree(CHART, directory / "older-chart")
    path = chart / "definitions/userruntimes.yaml"
    definition = yaml.safe_load(path.read_text())
    del definition["spec"]["names"]["shortNames"]
    path.write_text(yaml.safe_dump(definition))
    return chart


def objects(kube):
    """With a limit, a list is answered even while the server's cache is starting."""
    listed = ((kind, one) for kind in KINDS for one in kube.list(kind, limit=500))
    return {(kind, one["metadata"]["name"]): one for kind, one in listed}


def assert_nothing_lost(stored, read, where):
    """A later release may add defaults."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_nothing_lost(value, read.get(key), f"{where}.{key}")
    elif isinstance(stored, list):
        for index, pair in enumerate(zip(stored, read, strict=True)):
            assert_nothing_lost(*pair, f"{where}[{index}]")
    else:
        assert read == stored, where


@pytest.mark.parametrize("fixture", RELEASES, ids=lambda path: path.stem)
def test_stored_objects_outlive_an_upgrade_and_an_uninstall(fixture, tmp_path):
    stored = list(yaml.safe_load_all(fixture.read_text()))
    assert {body["kind"] for body in stored} == set(KINDS)
    with api_server(tmp_path / "server") as server:
        kube, release = Kube(server.kubeconfig), Release(server.kubeconfig)
        definition = (
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/userruntimes.userruntime.dev"
        )
        release.install(chart=chart_without_short_names(tmp_path))
        assert "shortNames" not in kube.request("GET", definition)["spec"]["names"]
        add_node(kube, NODE)
        for body in stored:
            put_in_etcd(server, body)

        release.install()
        assert kube.request("GET", definition)["spec"]["names"]["shortNames"] == ["ur"]
        before = objects(kube)
        for body in stored:
            key = body["kind"], body["metadata"]["name"]
            for part in body.keys() & {"spec", "status"}:
                assert_nothing_lost(body[part], before[key][part], f"{key} {part}")
            if body["kind"] != "Pod":  # today's validation still takes it as a new object
                copy = {**body, "metadata": {"name": "copy"}}
                kube.create(copy, dryRun="All")

        audit, operator = Audit(server.audit_log), Operator(kube, tmp_path / "operator").start()
        try:
            eventually(lambda: "userruntime_rollout_status{" in operator.get("/metrics").text)
            eventually(lambda: "userruntime_queue_depth 0.0" in operator.get("/metrics").text)
            # The one thing that it adds: a running pod shows that its profile's template works.
            proven = {b["metadata"]["labels"][PROFILE_LABEL] for b in stored if b["kind"] == "Pod"}
            expected = ["patch runtimeprofiles/status"] * len(proven)
            eventually(lambda: audit.writes() == expected)
            consistently(lambda: audit.writes() == expected, seconds=3)
        finally:
            operator.stop()
        assert '"ERROR"' not in operator.log.read_text()
        for name in proven:
            old, new = before["RuntimeProfile", name], kube.get("RuntimeProfile", name)
            status = old["status"] | {"workingTemplate": old["spec"]["template"]}
            assert (new["spec"], new["status"]) == (old["spec"], status)
            before["RuntimeProfile", name] = objects(kube)["RuntimeProfile", name]

        release.uninstall()
        with pytest.raises(Refused, match="404"):
            kube.request(
                "GET",
                "/apis/apps/v1/namespaces/userruntime-system/deployments/userruntime-operator",
            )
        assert objects(kube) == before
        kept = render(
            "CustomResourceDefinition",
            "Namespace",
            "ValidatingAdmissionPolicyBinding",
            "NetworkPolicy",
        )
        listing = ("get", "--ignore-not-found", "--output=json", "--filename=-")
        left = json.loads(kube.kubectl(*listing, stdin=yaml.safe_dump_all(kept)).stdout)["items"]
        assert not any("deletionTimestamp" in one["metadata"] for one in left)
        assert {one["metadata"]["name"] for one in left} == {
            *(f"{kind.lower()}s.userruntime.dev" for kind in (*KINDS[:3], "DataNode")),
            *("userruntime", "userruntime-pods", "userruntime-runtimes"),
        }

        release.install()  # takes over what was kept
        assert objects(kube) == before
