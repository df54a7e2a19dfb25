"""Fixtures for tests of the client's calls, each of which runs on busybox and on a GNU image."""

import asyncio

import pytest

from dev.images.stock import from_debian
from tests.support.backend import accepted_profile, backend_kubeconfig, delete_runtimes
from tests.support.world import IMAGE, World, template
from userruntime import Client

HOME = "/work"
on_one_image = pytest.mark.parametrize("world", ["busybox"], indirect=True)


@pytest.fixture(scope="module")
def kubeconfig(kube, tmp_path_factory):
    return backend_kubeconfig(kube, tmp_path_factory.mktemp("backend"))


@pytest.fixture(scope="module", params=["busybox", "gnu"])
def world(kube, request):
    image = IMAGE
    if request.param == "gnu":
        image = "localhost/gnu:test"
        built = from_debian("dash", "coreutils", "tar", command=["sh"])
        request.getfixturevalue("cluster").load(built, [image])
    world = World(kube)
    pod = template(
        image=image,
        env=[{"name": "odd.name", "value": "a 'b'\nc"}, {"name": "path", "value": "kept"}],
        volumeMounts=[{"name": "uploads", "mountPath": "/home/pasted"}],
    )
    mounts = world.mounts(world.own_mount("workspace", mountPath=HOME))
    accepted_profile(world, mounts=mounts, template=pod)
    yield world
    delete_runtimes(world)
    world.clean_up()


@pytest.fixture
async def client(kubeconfig):
    async with Client(kubeconfig=kubeconfig) as client:
        yield client


@pytest.fixture
async def runtime(world, client):
    return await client.ensure(world.user(), profile=world.id)


async def shell(runtime, script):
    result = await runtime.exec(["sh", "-ec", script], cwd=HOME, timeout=60)
    assert result.exit_code == 0, result
    return result.stdout.decode()


async def count(runtime, pattern):
    """Of the processes whose command line matches."""
    return int(await shell(runtime, f"ps -o args | grep -c '^{pattern}' || true"))


async def until(check):
    async with asyncio.timeout(60):
        while not (result := await check()):
            await asyncio.sleep(0.05)
    return result


async def until_none(runtime, pattern):
    async def is_gone():
        return not await count(runtime, pattern)

    await until(is_gone)
