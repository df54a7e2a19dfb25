"""An artifact's URL works whichever node has the file."""

import hashlib
import shlex
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.support.nginx import FRONT, NODES, Nginx, fetch
from tests.support.system import wait_for_our_pods
from tests.support.waiting import eventually
from tests.support.world import World

# The front picks the order of the nodes at random, so this many requests all but surely see both.
BOTH_ORDERS = range(12)


@pytest.fixture(scope="module")
def world(kube):
    world = World(kube)
    yield world
    world.clean_up()


@pytest.fixture(scope="module")
def nginx(world, cluster):
    with closing(Nginx(world, cluster)) as nginx:
        yield nginx


@pytest.fixture
def origin(nginx):
    with nginx.origin() as origin:
        yield origin


@pytest.fixture(scope="module")
def on_disk(world, disks, nginx):
    """Runs a script in a node's uploads root."""
    return lambda node, script: disks.run(node, f"cd {world.root}/uploads; {script}")


@pytest.fixture(scope="module")
def put(on_disk):
    """Writes files on a node. Each holds its own path."""

    def put(node, *paths):
        script = 'do mkdir -p "$(dirname "$path")"; printf %s "$path" >"$path"; done'
        on_disk(node, f"for path in {shlex.join(paths)}; {script}")

    return put


@pytest.fixture(scope="module")
def artifacts(disks, put):
    """The paths on each node: ten users' artifacts, and a file in the flat root."""
    paths = {
        node: [*(f"{node}-user-{number}/gen.png" for number in range(10)), f"avatar-{node}.png"]
        for node in disks.nodes
    }
    for node in paths:
        put(node, *paths[node])
    return paths


def assert_served(origin, *lists_of_paths):
    for paths in lists_of_paths:
        for path in paths:
            for root in ("uploads", "api/uploads"):
                response = fetch(f"{origin}/{root}/{quote(path)}")
                assert (response.status_code, response.content) == (200, path.encode())
    return True


def test_every_users_artifact_is_served(origin, artifacts):
    assert len(artifacts) == 2
    assert_served(origin, *artifacts.values())


def test_a_url_follows_its_user_to_another_node(origin, disks, put, on_disk):
    source, target = disks.nodes
    path, aside = "mover/gen.png", ".userruntime-aside"
    put(source, path)
    assert_served(origin, [path])

    put(target, path)
    on_disk(source, f"echo stale >{path}; mkdir {aside}; mv mover {aside}")
    assert_served(origin, [path for _ in BOTH_ORDERS])
    assert fetch(f"{origin}/uploads/{aside}/{path}").status_code == 404

    on_disk(target, "rm -r mover")
    assert fetch(f"{origin}/uploads/{path}").status_code == 404


def test_a_path_is_decoded_once(origin, disks, put):
    names = ["a b", "a?b", "a#b", "a+b", "100%", "%41", "%2e%2e%2fa", "图.png", "a\r\nb: c"]
    put(disks.nodes[0], "names/A", *(f"names/{name}" for name in names))
    assert_served(origin, [f"names/{name}" for name in names])
    assert fetch(f"{origin}/uploads/names/A?version=2").text == "names/A"


def test_ranges_and_conditions_pass_through_and_each_header_comes_once(origin, artifacts):
    for path, *_ in artifacts.values():
        url, body = f"{origin}/uploads/{path}", path.encode()
        head = fetch(url, "HEAD")
        assert (head.headers["Content-Length"], head.content) == (str(len(body)), b"")
        etag, modified = head.headers["ETag"], head.headers["Last-Modified"]
        answers = [head, fetch(f"{url}.missing"), fetch(url, "POST", data=bytes(4096))]
        assert [answer.status_code for answer in answers] == [200, 404, 405]
        for headers, status, content in (
            ({"Range": "bytes=2-5"}, 206, body[2:6]),
            ({"Range": "bytes=2-5", "If-Range": etag}, 206, body[2:6]),
            ({"Range": "bytes=2-5", "If-Range": '"old"'}, 200, body),
            ({"Range": "bytes=999-"}, 416, None),
            ({"If-None-Match": etag}, 304, b""),
            ({"If-None-Match": '"old"'}, 200, body),
            ({"If-Modified-Since": modified}, 304, b""),
            ({"If-Match": '"old"'}, 412, None),
            ({"If-Unmodified-Since": "Sat, 01 Jan 2000 00:00:00 GMT"}, 412, None),
        ):
            answers.append(answer := fetch(url, headers=headers))
            assert answer.status_code == status, headers
            assert content in (None, answer.content), headers
        for answer in answers:
            sent = answer.raw.headers.getlist
            (policy,) = sent("Content-Security-Policy")
            assert policy.startswith("sandbox; default-src 'none'")
            assert sent("X-Content-Type-Options") == ["nosniff"]
            assert sent("Cache-Control") == ["no-cache"]


def test_a_large_file_is_not_spooled(origin, nginx, disks, on_disk):
    script = "head -c 48000000 /dev/urandom >large; sha256sum large"
    digest, _ = on_disk(disks.nodes[0], script).split()
    response = fetch(f"{origin}/uploads/large", stream=True)
    # nginx unlinks a spool file at once, so only its descriptor shows it.
    descriptors = nginx.kubectl("exec", FRONT, "--", "sh", "-c", "ls -l /proc/[0-9]*/fd || true")
    assert "socket:" in descriptors
    assert "/tmp/" not in descriptors
    assert hashlib.sha256(response.content).hexdigest() == digest
    on_disk(disks.nodes[0], "rm large")


def test_it_listens_on_ipv6_too(nginx):
    for workload in (FRONT, NODES):
        if not nginx.kubectl("exec", workload, "--", "sh", "-c", "cat /proc/net/if_inet6 || true"):
            pytest.skip("pods have no IPv6 here")
        assert ":::8080" in nginx.kubectl("exec", workload, "--", "netstat", "-ltn")


def test_a_refused_file_is_not_named_in_a_log(origin, nginx, disks, put, on_disk):
    for node in disks.nodes:
        put(node, "secret/closed")
        on_disk(node, "chmod 600 secret/closed; ln -s closed secret/link")
    for name in ("closed", "link", "link/beneath", "missing"):
        assert fetch(f"{origin}/uploads/secret/{name}").status_code == 404
    assert "secret" not in nginx.kubectl("logs", NODES, "--all-pods") + nginx.kubectl("logs", FRONT)


@pytest.mark.disruptive
def test_a_drain_loses_no_url(kube, nginx, artifacts):
    drained = nginx.front_node()
    # Other tests' pods stay. A whole drain would leave the DaemonSet's pod too.
    ours = "--pod-selector=app.kubernetes.io/component in (nginx, nginx-node)"
    try:
        kube.kubectl("drain", drained, ours, "--ignore-daemonsets", "--delete-emptydir-data")
        nginx.wait_until_ready()
        assert nginx.front_node() != drained
        with nginx.origin() as origin:
            assert_served(origin, *artifacts.values())
    finally:
        kube.kubectl("uncordon", drained)


@pytest.mark.disruptive
def test_a_dead_node_takes_only_its_own_files_along(kube, origin, nginx, artifacts, local_cluster):
    alive = nginx.front_node()
    (dead,) = artifacts.keys() - {alive}
    local_cluster.stop_node(dead)
    try:
        # Kubernetes has not noticed yet, so the front still tries the dead node.
        assert fetch(f"{origin}/uploads/{artifacts[dead][0]}").status_code == 503
        assert_served(origin, artifacts[alive][:6])
        log = nginx.kubectl("logs", FRONT)
        assert "answered 503" in log
        assert "uploads" not in log
    finally:
        local_cluster.start_node(dead)
    eventually(lambda: assert_served(origin, *artifacts.values()), timeout=120)
    wait_for_our_pods(kube)
