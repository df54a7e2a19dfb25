"""Artifacts: saved on the node's disk, served by the chart's nginx, and edited in the pod."""

import re
from contextlib import closing

import pytest

from tests.support.backend import accepted_profile, backend_kubeconfig, delete_runtimes
from tests.support.host import host_roots, template_for_our_uid
from tests.support.nginx import Nginx, fetch
from tests.support.world import World
from userruntime import BlockingClient, errors

NODE = "node-1"
PDF = ("application/pdf", "nosniff")
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


@pytest.fixture(scope="module")
def world(kube):
    world = World(kube)
    accepted_profile(world, node=NODE, template=template_for_our_uid())
    yield world
    delete_runtimes(world)
    world.clean_up()


@pytest.fixture(scope="module")
def origin(world, cluster):
    with closing(Nginx(world, cluster)) as nginx, nginx.origin() as origin:
        yield origin


@pytest.fixture(scope="module")
def backend(kube, world, cluster, tmp_path_factory):
    """Makes clients that run on the data node."""
    kubeconfig = backend_kubeconfig(kube, tmp_path_factory.mktemp("backend"))
    on_node = host_roots(cluster, world, NODE)
    return lambda base_url, roots=on_node: BlockingClient(
        kubeconfig=kubeconfig, base_url=base_url, host_roots=roots
    )


def test_an_artifact_is_one_file_to_the_backend_nginx_and_its_user_alone(world, origin, backend):
    user, other = world.user("7"), world.user("8")
    with backend(f"{origin}/api") as client:
        artifact = client.save_artifact(user, PNG, profile=world.id)
        assert re.fullmatch(rf"{world.uploads()}/gen-[0-9a-f-]{{36}}\.png", artifact.path)
        assert artifact.url == origin + artifact.path.removeprefix(world.root)
        response = fetch(artifact.url)
        assert (response.content, response.headers["Content-Type"]) == (PNG, "image/png")

        # With no runtime, the rules are applied on the host.
        assert client.read_file(user, artifact.path, profile=world.id) == PNG
        with pytest.raises(errors.OutsideDirectories):
            client.read_file(other, artifact.path, profile=world.id)

        client.prewarm(other, profile=world.id)
        runtime = client.ensure(user, profile=world.id)
        assert runtime.exec(["cat", artifact.path]).stdout == PNG
        assert runtime.exec(["sh", "-c", 'printf edit >>"$0"', artifact.path]) == (0, b"", b"")
        assert client.read_file(user, artifact.path) == PNG + b"edit"
        assert client.host_files(user).read_file(artifact.path) == PNG + b"edit"
        assert fetch(artifact.url).content == PNG + b"edit"

        theirs, link = client.ensure(other), f"{world.uploads('8')}/link.png"
        assert b"No such file" in theirs.exec(["cat", artifact.path]).stderr
        assert theirs.exec(["ln", "-s", artifact.path, link]).exit_code == 0
        for files in (theirs, client.host_files(other)):
            for path in (
                artifact.path,
                f"{world.uploads('8')}/../{user}/a",
                f"{world.root}/uploads",
            ):
                with pytest.raises(errors.OutsideDirectories):
                    files.read_file(path)
                with pytest.raises(errors.OutsideDirectories):
                    files.write_file(path, b"theirs")
            with pytest.raises(errors.OutsideDirectories):
                files.read_file(link)
            with pytest.raises(errors.OutsideDirectories):
                files.write_file(link, b"theirs")
        assert fetch(artifact.url).content == PNG + b"edit"


def test_a_planted_link_is_not_served_and_a_page_cannot_run_script(world, origin, backend):
    user = world.user("7")
    script = """mkdir planted; cd planted; echo plain >plain.txt; echo x >.hidden; mkfifo fifo
        ln -s /etc/passwd passwd; ln -s /etc etc; ln -s plain.txt near.txt
        echo x >closed; chmod 600 closed
        for name in a.html a.HTM a.svg a.xhtml a.js a a.pdf; do
            echo '<script>1</script>' >$name
        done"""
    with backend(origin) as client:
        runtime = client.ensure(user, profile=world.id)
        assert runtime.exec(["sh", "-ec", script], cwd=world.uploads()).exit_code == 0

    for root in (f"{origin}/uploads", f"{origin}/api/uploads"):
        planted = f"{root}/{user}/planted"
        assert fetch(f"{planted}/plain.txt").text == "plain\n"
        for name in ("passwd", "etc/passwd", "near.txt", ".hidden", "fifo", "closed", ""):
            assert fetch(f"{planted}/{name}").status_code == 404, name
        for directory in (root, f"{root}/", f"{root}/{user}", f"{root}/%2e%2e%2fetc/passwd"):
            assert fetch(directory).status_code == 404, directory
        for name in ("a.html", "a.HTM", "a.svg", "a.xhtml", "a.js", "a"):
            response = fetch(f"{planted}/{name}")
            policy = response.headers["Content-Security-Policy"].split("; ")
            assert response.status_code == 200
            assert {"sandbox", "default-src 'none'"} <= set(policy)
            assert response.headers["X-Content-Type-Options"] == "nosniff"
            assert "script" not in response.headers["Content-Type"]
        headers = fetch(f"{planted}/a.pdf").headers
        assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == PDF
        unchanged = fetch(f"{planted}/a.pdf", headers={"If-None-Match": headers["ETag"]})
        assert unchanged.status_code == 304
        assert "Content-Security-Policy" not in {*headers, *unchanged.headers}
        for method in ("PUT", "POST", "DELETE"):
            assert fetch(f"{planted}/plain.txt", method).status_code == 405


def test_every_form_of_the_base_url_fetches_the_same_bytes(world, origin, backend):
    for ending in ("/api", "/api/", "/", ""):
        with backend(origin + ending) as client:
            for user in (f"Ann+{world.id}@example.org", None):
                artifact = client.save_artifact(user, PNG, prefix="edit", profile=world.id)
                assert artifact.url.startswith(f"{origin}/uploads/")
                assert fetch(artifact.url).content == PNG
                assert fetch(artifact.url.replace("/uploads/", "/api/uploads/")).content == PNG
    assert re.fullmatch(rf"{world.root}/uploads/edit-[^/]+", artifact.path)


def test_a_backend_away_from_the_data_saves_through_the_pod(world, origin, backend, tmp_path):
    with backend(origin, {"/opt/mao-data": tmp_path}) as client:
        with pytest.raises(errors.DataNotHere):
            client.save_artifact(world.user("9"), PNG, profile=world.id)
        client.prewarm(world.user("7"), profile=world.id)
        assert fetch(client.save_artifact(world.user("7"), PNG).url).content == PNG
    assert not list(tmp_path.iterdir())
