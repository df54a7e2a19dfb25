"""kopf's handlers and a real API server, as far as the cache."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.kube import SYSTEM_NAMESPACE
from userruntime.api.home import read_home
from userruntime.kube.api import Api
from userruntime.kube.credentials import Credentials
from userruntime.kube.resources import HOMES, PODS
from userruntime.manager.cache import Cache, Key
from userruntime.manager.informer import Informer
from userruntime.pod.observed import read_pod


@pytest.fixture
def inform(kube, proxy, tmp_path):
    """Runs an informer behind the proxy, and gives its cache and the cache's size at each sync."""
    kubeconfig = kube.kubeconfig_as("userruntime-operator", tmp_path / "config", server=proxy.url)

    @asynccontextmanager
    async def running(resource, read, **options):
        sizes = []
        cache = Cache(read, lambda *_: None, lambda: sizes.append(len(cache.records)))
        async with Api(await Credentials.load(str(kubeconfig))) as api:
            informer = Informer(api, resource, cache, **options)
            task = asyncio.create_task(informer.run(on_start=lambda: None))
            try:
                yield informer, cache, sizes
            finally:
                task.cancel()
                await asyncio.wait([task])

    return running


async def until(check):
    async with asyncio.timeout(60):
        while not check():
            await asyncio.sleep(0.05)


async def test_each_list_is_whole_when_it_counts_as_synced(world, proxy, inform, monkeypatch):
    monkeypatch.setattr("userruntime.manager.informer._PAGE_SIZE", 3)
    homes = [world.home(world.user(n), world.id)["metadata"]["name"] for n in range(10)]

    def relist():
        expiries = iter(["expire"])
        proxy.fault = lambda request: next(expiries, None) if "watch" in request.query else None
        proxy.stalled = False
        proxy.cut_watches()

    async with inform(HOMES, read_home, field_selector=f"spec.node={world.id}") as (
        _,
        cache,
        sizes,
    ):
        await until(lambda: sizes)
        for gone in (homes[:5], homes[5:]):  # the second leaves an empty list
            world.kube.patch("UserHome", gone[0], {"spec": {"node": "elsewhere"}})
            await until(lambda name=gone[0]: cache.get(Key("", name)) is None)  # it is watching
            proxy.stalled, count = True, len(sizes)
            for name in gone[1:]:
                world.kube.delete("UserHome", name)
            relist()
            await until(lambda count=count: len(sizes) > count)
    assert sizes == [10, 5, 0]


async def test_a_forbidden_namespace_is_ready_but_not_synced(inform):
    async with inform(PODS, read_pod, namespace=SYSTEM_NAMESPACE) as (informer, cache, _):
        await until(informer.ready.is_set)
        assert not cache.synced


async def test_a_resource_that_is_served_late_is_found(proxy, inform, monkeypatch):
    monkeypatch.setattr("userruntime.manager.informer._DISCOVERY_SECONDS", 1)
    not_yet = iter([404])
    proxy.fault = lambda request: next(not_yet, None) if request.path.endswith("v1alpha1") else None
    async with inform(HOMES, read_home) as (_, cache, _):
        await until(lambda: cache.synced)
    assert 404 in {fault for _, _, fault in proxy.seen}
