"""A kubeconfig means to us what it means to kubectl."""

import json

import pytest
import yaml

from tests.support.kube import Kube
from userruntime.kube.api import Api, ApiError
from userruntime.kube.credentials import Credentials
from userruntime.kube.resources import NODES


async def test_impersonation_is_honoured(kube, tmp_path):
    document = yaml.safe_load(kube.kubeconfig.read_text())
    document["users"][0]["user"] |= {"as": "nobody", "as-groups": ["a", "b"]}
    (tmp_path / "config").write_text(yaml.safe_dump(document))
    async with Api(await Credentials.load(str(tmp_path / "config"))) as api:
        review = await api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        assert review["status"]["userInfo"]["groups"] == ["a", "b", "system:authenticated"]
        with pytest.raises(ApiError, match='User "nobody" cannot list'):
            await api.request("GET", NODES.path())


async def test_a_uid_and_extras_are_impersonated_as_by_kubectl(kube, tmp_path):
    document = yaml.safe_load(kube.kubeconfig.read_text())
    extra = {"example.test/scope": ["a", "b"]}
    document["users"][0]["user"] |= {"as": "nobody", "as-uid": "7", "as-user-extra": extra}
    (tmp_path / "config").write_text(yaml.safe_dump(document))
    async with Api(await Credentials.load(str(tmp_path / "config"))) as api:
        review = await api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    whoami = Kube(tmp_path / "config").kubectl("auth", "whoami", "--output=json")
    assert review["status"] == json.loads(whoami.stdout)["status"]
    assert review["status"]["userInfo"]["extra"] == extra
