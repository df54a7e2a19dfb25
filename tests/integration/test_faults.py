"""The operator behind a network and an API server that misbehave."""

import itertools

import pytest

from tests.support.kube import SYSTEM_NAMESPACE
from tests.support.operator import Operator
from tests.support.waiting import eventually
from tests.support.world import template


@pytest.fixture
def operator(kube, shared_operator, proxy, tmp_path):
    shared_operator.stop()
    operator = Operator(kube, tmp_path, server=proxy.url).start()
    yield operator
    proxy.fault, proxy.stalled = lambda _: None, False
    operator.stop()
    assert "Traceback" not in operator.log.read_text()


def test_a_pod_deleted_during_a_gap_in_the_watch_is_noticed(world, proxy):
    world.profile()
    name, uid = world.start()
    proxy.stalled = True
    world.kube.delete("Pod", name, gracePeriodSeconds=0)
    expired = set()

    def expire_once(request):
        if "watch" in request.query and request.path not in expired:
            expired.add(request.path)
            return "expire"
        return None

    proxy.fault, proxy.stalled = expire_once, False
    proxy.cut_watches()
    world.replaced_once(name, uid, "PodDeleted")
    assert "/api/v1/namespaces/userruntime/pods" in expired


@pytest.mark.slow
def test_a_silent_watch_is_given_up(world, proxy):
    world.profile()
    name, uid = world.start()
    proxy.stalled = True
    world.kube.delete("Pod", name, gracePeriodSeconds=0)
    with pytest.raises(AssertionError):
        world.ready(name, other_than=uid, timeout=2)
    proxy.stalled = False  # for new connections: the old one stays open and silent
    world.ready(name, other_than=uid, timeout=90)


@pytest.mark.parametrize("fault", [429, 500, "lose-reply"])
def test_a_replacement_happens_once_though_each_kind_of_write_fails_first(world, proxy, fault):
    world.profile()
    name, uid = world.start()
    tried = set()

    def first_attempts(request):
        write = (request.method, request.path_qs)
        if request.method == "GET" or "leases" in request.path or write in tried:
            return None
        tried.add(write)
        return fault

    proxy.fault = first_attempts
    world.edit(name, image="busybox:alt")
    eventually(lambda: world.events(name))
    world.replaced_once(name, uid, "SpecChanged")
    assert {method for method, _, done in proxy.seen if done} == {"POST", "PATCH", "DELETE"}


@pytest.mark.parametrize("stage", [1, 2], ids=["graceful", "final"])
def test_a_late_stop_spares_a_newer_pod_of_the_same_name(world, proxy, kubelet, stage):
    world.profile()
    name, _ = world.start()
    deletes, newer = itertools.count(1), []
    kubelet.frozen.add(name)

    def swap_the_pod_first(request):
        if request.method == "DELETE" and next(deletes) == stage:
            world.kube.delete("Pod", name, gracePeriodSeconds=0)
            body = {"kind": "Pod", "metadata": {"name": name}, **template()}
            newer.append(world.create(body)["metadata"]["uid"])

    proxy.fault = swap_the_pod_first
    world.edit_profile(lifecycle={"idleTimeout": "1s"})
    if stage == 2:
        eventually(lambda: "deletionTimestamp" in world.pod(name)["metadata"])
        kubelet.end(world.pod(name))
    eventually(lambda: newer)
    world.keeps_pod(name, newer[0])
    world.kube.delete("Pod", name)


def test_events_that_cannot_be_posted_hold_nothing_up(world, proxy):
    world.profile()
    name, uid = world.start()
    proxy.fault = lambda request: 500 if request.path.endswith("events") else None
    world.edit(name, image="busybox:alt")
    world.ready(name, other_than=uid)
    assert world.events(name) == []


def test_a_lasting_server_error_shows_in_status(world, proxy):
    world.profile()
    proxy.fault = lambda r: 500 if (r.method, r.path[-5:]) == ("POST", "/pods") else None
    name = world.runtime()
    assert world.reason(name, "PodRejected") == "injected"
    proxy.fault = lambda _: None
    world.ready(name)


def test_a_rotated_token_is_picked_up(world, operator, proxy, kube):
    world.profile()
    file = operator.kubeconfig.with_suffix(".token")
    old = file.read_text()
    new = kube.kubectl("create", "token", "userruntime-operator", "-n", SYSTEM_NAMESPACE).stdout
    file.write_text(new)
    proxy.fault = lambda request: 401 if old in request.headers["Authorization"] else None
    proxy.cut_watches()
    world.start()
    assert 401 in {fault for _, _, fault in proxy.seen}


def test_it_is_not_ready_until_it_has_listed(kube, operator, proxy):
    operator.stop()
    proxy.fault = lambda request: 500 if request.path.endswith("userhomes") else None
    operator.launch()
    eventually(lambda: operator.probe("/readyz") == 503)
    eventually(lambda: operator.get("/readyz").text == "no answer to the watch of userhomes\n")
    assert not operator.leads
    proxy.fault = lambda _: None
    eventually(lambda: operator.probe("/readyz") == 200 and operator.leads)


def test_a_namespace_deleted_while_it_is_down_goes_and_stops_nobody(world, operator):
    world.profile(namespaces=["userruntime", "doomed"])
    name = world.runtime("doomed", namespace="doomed")
    eventually(lambda: world.kube.get("Pod", name, "doomed"))
    operator.stop()
    world.kube.delete("Namespace", "doomed")
    eventually(lambda: world.kube.get("Namespace", "doomed") is None)
    operator.start()
    world.start()


def test_it_outlives_the_api_server(world, server):
    world.profile()
    name, uid = world.start()
    server.restart()
    world.start("later")
    assert world.ready(name) == uid
