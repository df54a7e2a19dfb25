"""Each service account and role, logged in with a real token: what it may do, and what not."""

import pytest

from tests.support.chart import render
from tests.support.kube import SYSTEM_NAMESPACE, Kube, Refused
from tests.support.kubelet import NODE
from tests.support.waiting import eventually
from tests.support.world import API_VERSION, template

ROLES = ("admin", "backend", "viewer")
EVERYBODY = {*ROLES, "operator", "agent"}
OURS = f"/apis/{API_VERSION}"
RUNTIMES = f"{OURS}/namespaces/userruntime/userruntimes"
PODS = "/api/v1/namespaces/userruntime/pods"
SYSTEM = f"/api/v1/namespaces/{SYSTEM_NAMESPACE}"
ELSEWHERE = "/api/v1/namespaces/default"

# No object is named "none" and no request has a body, so an allowed one changes nothing.
ALLOWED_TO = {
    f"GET {RUNTIMES}": {"operator", *ROLES},
    f"POST {RUNTIMES}": {"admin", "backend"},
    f"PATCH {RUNTIMES}/none": {"admin", "backend"},
    f"DELETE {RUNTIMES}/none": {"admin"},
    f"PATCH {RUNTIMES}/none/status": {"operator"},
    f"POST {OURS}/namespaces/default/userruntimes": set(),
    f"GET {OURS}/runtimeprofiles/none": {*ROLES},
    f"GET {OURS}/runtimeprofiles": {"operator", "agent", "admin", "viewer"},
    f"PATCH {OURS}/runtimeprofiles/none": {"admin"},
    f"DELETE {OURS}/runtimeprofiles/none": {"admin"},
    f"GET {OURS}/userhomes": EVERYBODY,
    f"GET {OURS}/userhomes/none": EVERYBODY,
    f"POST {OURS}/userhomes": {"operator", "admin", "backend"},
    f"GET {OURS}/datanodes": EVERYBODY,
    f"POST {OURS}/datanodes": {"agent", "admin"},
    f"PATCH {OURS}/datanodes/none/status": {"agent"},
    f"DELETE {OURS}/datanodes/none": {"admin"},
    f"PATCH {OURS}/userhomes/none": {"admin"},
    f"DELETE {OURS}/userhomes/none": {"admin"},
    f"GET {PODS}/none": {"operator", *ROLES},
    f"POST {PODS}": {"operator"},
    f"PATCH {PODS}/none": {"operator"},
    f"DELETE {PODS}/none": {"operator", "admin"},
    f"PATCH {PODS}/none/status": {"agent"},
    f"PATCH {PODS}/none/ephemeralcontainers": set(),
    f"GET {PODS}/none/exec": {"admin", "backend"},
    f"POST {PODS}/none/exec": {"admin", "backend"},
    f"GET {PODS}/none/portforward": {"admin", "backend"},
    f"POST {PODS}/none/portforward": {"admin", "backend"},
    f"POST {SYSTEM}/pods/none/portforward": set(),
    f"GET {PODS}/none/log": {"admin"},
    f"POST {SYSTEM}/pods": set(),
    f"POST {SYSTEM}/pods/none/exec": {"admin"},
    f"GET {SYSTEM}/configmaps/userruntime-settings": {"admin", "viewer"},
    f"PATCH {SYSTEM}/configmaps/userruntime-settings": set(),
    f"GET {ELSEWHERE}/pods": set(),
    f"POST {ELSEWHERE}/pods": set(),
    f"POST {ELSEWHERE}/pods/none/exec": set(),
    "GET /api/v1/secrets": set(),
    "GET /api/v1/namespaces/userruntime/secrets/none": set(),
    f"GET {SYSTEM}/secrets/none": set(),
    f"POST {SYSTEM}/serviceaccounts/none/token": set(),
    "PATCH /api/v1/nodes/none": set(),
    "POST /apis/rbac.authorization.k8s.io/v1/clusterrolebindings": set(),
    "DELETE /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/none": set(),
}


@pytest.fixture(scope="module")
def accounts(kube, tmp_path_factory):
    subjects = {
        role: [{"kind": "ServiceAccount", "name": f"userruntime-{role}", "namespace": "default"}]
        for role in ROLES
    }
    for role in ROLES:
        kube.request(
            "POST", f"{ELSEWHERE}/serviceaccounts", {"metadata": {"name": f"userruntime-{role}"}}
        )
    bindings = render("RoleBinding", "ClusterRoleBinding", access=subjects)
    kube.apply(*(one for one in bindings if one["subjects"][0]["namespace"] == "default"))
    directory = tmp_path_factory.mktemp("accounts")
    homes = {name: "default" if name in ROLES else SYSTEM_NAMESPACE for name in EVERYBODY}
    return {
        name: Kube(kube.kubeconfig_as(f"userruntime-{name}", directory / name, namespace))
        for name, namespace in homes.items()
    }


@pytest.mark.parametrize(("call", "expected"), ALLOWED_TO.items(), ids=ALLOWED_TO)
def test_who_may(accounts, call, expected):
    method, path = call.split()
    codes = {
        name: client.http.request(method, client.server + path, timeout=60).status_code
        for name, client in accounts.items()
    }
    assert 401 not in codes.values()
    assert {name for name, code in codes.items() if code != 403} == expected


def test_the_operator_may_create_only_the_default_profile(accounts):
    def answer(name):
        body = {"apiVersion": API_VERSION, "kind": "RuntimeProfile", "metadata": {"name": name}}
        try:
            accounts["operator"].create({**body, "spec": {"template": template()}}, dryRun="All")
        except Refused as refused:
            return refused.message
        return "created"

    eventually(lambda: 'no RuntimeProfile but "default"' in answer("another"))
    assert answer("default").endswith(("created", "already exists"))


def agent_on(kube, node):
    """Logged in as the kubelet would log in an agent's pod there."""
    spec = template({"nodeName": node, "serviceAccountName": "userruntime-agent"})
    metadata = {"generateName": "agent-", "namespace": SYSTEM_NAMESPACE}
    name = kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, **spec})[
        "metadata"
    ]["name"]
    request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name}}}
    token = kube.request("POST", f"{SYSTEM}/serviceaccounts/userruntime-agent/token", request)
    agent = Kube(kube.kubeconfig)
    agent.http.cert = None
    agent.http.headers["Authorization"] = f"Bearer {token['status']['token']}"
    return agent


def test_an_agent_writes_only_the_status_of_pods_on_its_node(world, accounts):
    world.profile()
    name, _ = world.start()

    def answer(agent, patch):
        try:
            agent.patch("Pod", name, patch, sub="status")
        except Refused as refused:
            return refused.message
        return "written"

    note = {"status": {"message": "seen"}}
    eventually(lambda: "its own node" in answer(accounts["agent"], note))  # bound to no pod
    assert "its own node" in answer(agent_on(world.kube, "another-node"), note)
    local = agent_on(world.kube, NODE)
    assert answer(local, note) == "written"
    for field in ("labels", "annotations"):
        assert "labels or annotations" in answer(local, {"metadata": {field: {"a": "b"}}})


def test_an_agent_reports_only_for_its_own_node_and_retires_nothing(kube):
    def answer(request, *arguments, **options):
        try:
            request(*arguments, **options)
        except Refused as refused:
            return refused.message
        return "written"

    def data_node(name, **spec):
        return {
            "apiVersion": API_VERSION,
            "kind": "DataNode",
            "metadata": {"name": name},
            "spec": spec,
        }

    agent, retired = agent_on(kube, "own"), {"retiredDisks": ["a"]}
    eventually(lambda: "its own node" in answer(agent.create, data_node("other"), dryRun="All"))
    report = {"status": {"userCount": 1}}
    assert "its own node" in answer(agent.patch, "DataNode", NODE, report, sub="status")
    assert "retire nothing" in answer(agent.create, data_node("own", **retired))
    assert answer(agent.create, data_node("own")) == "written"
    try:
        assert answer(agent.patch, "DataNode", "own", report, sub="status") == "written"
        assert "retire nothing" in answer(agent.patch, "DataNode", "own", {"spec": retired})
        kube.patch("DataNode", "own", {"spec": {"retiredAt": "2030-01-01T00:00:00Z", **retired}})
        later = {"spec": {"retiredAt": "2031-01-01T00:00:00Z"}}
        assert "retire nothing" in answer(agent.patch, "DataNode", "own", later)
        withdrawn = {"spec": {"retiredAt": None, "retiredDisks": None}}
        assert answer(agent.patch, "DataNode", "own", withdrawn) == "written"
    finally:
        kube.delete("DataNode", "own")
