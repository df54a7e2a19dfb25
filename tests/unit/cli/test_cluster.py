from types import SimpleNamespace

from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Flags


async def test_a_profile_from_a_newer_operator_can_be_read():
    template = {"spec": {"containers": [{"name": "main", "image": "busybox"}]}}

    async def request(*_):
        return {"metadata": {"name": "next"}, "spec": {"template": template, "addedLater": True}}

    client = SimpleNamespace(api=SimpleNamespace(request=request), namespace="userruntime")
    assert (await Cluster(Flags(), client).profile("next")).metadata.name == "next"
