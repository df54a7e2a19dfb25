"""An exec fails alike whether the kubelet refuses before the upgrade or after it."""

import pytest

from tests.support.kube import NAMESPACE
from tests.support.waiting import eventually
from tests.support.world import IMAGE, template
from userruntime.errors import ExecFailed
from userruntime.kube.api import Api
from userruntime.kube.credentials import Credentials
from userruntime.kube.exec import open_exec


async def test_a_container_that_has_not_started_is_exec_failed_in_both_protocols(world, kube):
    first = {"name": "first", "image": IMAGE, "command": ["sleep", "infinity"]}
    world.profile(template=template({"initContainers": [first]}))
    name = world.runtime()
    eventually(lambda: world.pod(name) and world.pod(name)["status"].get("initContainerStatuses"))
    async with Api(await Credentials.load(str(kube.kubeconfig), None)) as api:
        # v4 is refused before the upgrade, as v5 is from Kubernetes 1.36.
        for closable in (True, False):
            options = {"container": "runtime", "stdin": True, "closable": closable}
            with pytest.raises(ExecFailed, match="container not found"):
                async with open_exec(api, NAMESPACE, name, ["true"], **options) as process:
                    await process.wait()
