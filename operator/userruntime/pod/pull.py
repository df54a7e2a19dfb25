"""The pod that brings new images onto a node, so that no user waits for the pull."""

from collections.abc import Mapping
from typing import NamedTuple

import orjson

from userruntime.api import names
from userruntime.api.schema import Json
from userruntime.pod.build import add_defaults
from userruntime.pod.desired import DesiredPod
from userruntime.pod.placeholders import containers_of

# What the kubelet needs to pull as it would for the real pod, and to sandbox it alike.
_INHERITED = ("imagePullSecrets", "serviceAccountName", "runtimeClassName")
# No requests, so that it fits a full node. A quota may insist on limits.
_RESOURCES = {
    "requests": {"cpu": "0", "memory": "0"},
    "limits": {"cpu": "100m", "memory": "32Mi"},
}


class Pull(NamedTuple):
    """Every runtime that needs these images on this node shares one."""

    namespace: str
    name: str
    node: str
    images: Mapping[str, str | None]
    """With the pull policy of each."""
    profile_name: str
    inherited: Json


def find_pull(desired: DesiredPod, node: str, present: tuple[str, ...]) -> Pull | None:
    """None if the pod needs no image but those that are `present`."""
    spec, profile = desired.template["spec"], desired.profile.name
    images = {
        container["image"]: container.get("imagePullPolicy")
        for container in containers_of(spec)
        if container.get("image") not in (None, *present)
    }
    if not images:
        return None
    inherited = {key: spec[key] for key in _INHERITED if key in spec}
    identity = orjson.dumps([node, images, profile, inherited], option=orjson.OPT_SORT_KEYS)
    name = f"userruntime-pull-{names.digest(identity.decode())}"
    return Pull(desired.runtime.metadata.namespace, name, node, images, profile, inherited)


def build_pull_pod(pull: Pull, profile_uid: str) -> Json:
    """It has no volume. In an image without `true` it fails, but the image is there by then."""
    containers = [
        {"name": f"{names.PULL_CONTAINER_PREFIX}{number}", "image": image}
        | {"imagePullPolicy": policy, "command": ["true"], "resources": _RESOURCES}
        for number, (image, policy) in enumerate(pull.images.items())
    ]
    spec = {
        **pull.inherited,
        "nodeName": pull.node,
        "containers": containers,
        "tolerations": [{"operator": "Exists"}],
        "terminationGracePeriodSeconds": 1,
    }
    add_defaults(spec)
    owner = {"apiVersion": names.API_VERSION, "kind": "RuntimeProfile", "name": pull.profile_name}
    metadata = {
        "name": pull.name,
        "namespace": pull.namespace,
        "labels": {names.MANAGED_BY_LABEL: names.MANAGER, names.PULL_LABEL: pull.profile_name},
        # `kubectl drain` gives up at a pod that has no controller.
        "ownerReferences": [{**owner, "uid": profile_uid, "controller": True}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
