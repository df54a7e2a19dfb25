"""The pods on this node, as the agent caches them."""

import os.path
import time
from dataclasses import dataclass

from userruntime.api import names
from userruntime.api.schema import Json
from userruntime.api.times import format_time
from userruntime.kube.api import STRATEGIC_PATCH, Api
from userruntime.kube.resources import PODS
from userruntime.manager.cache import Key
from userruntime.pod.config import PodConfig, read_config
from userruntime.pod.identity import RunAs, read_identity
from userruntime.pod.observed import ObservedPod, main_container, read_pod
from userruntime.pod.subdirectories import Subdirectory, needed_subdirectories


@dataclass(frozen=True, slots=True, kw_only=True)
class LocalPod:
    """A pod on this node, with what the agent needs to clear it."""

    observed: ObservedPod
    config: PodConfig | None
    token: str | None
    """The clearance file's name. None if the operator did not build this pod."""
    identity: RunAs
    subdirectories: tuple[Subdirectory, ...]

    @property
    def uid(self) -> str:
        return self.observed.uid

    @property
    def version(self) -> int:
        return self.observed.version


def read_local_pod(pod: Json) -> LocalPod:
    config, observed = read_config(pod), read_pod(pod)
    return LocalPod(
        observed=observed,
        subdirectories=needed_subdirectories(pod["spec"], observed.host_mounts),
        config=config,
        token=_token(pod["spec"]),
        identity=read_identity(pod["spec"], main_container(pod, config)),
    )


def _token(spec: Json) -> str | None:
    for volume in spec.get("volumes", ()):
        if volume["name"] == names.CLEARANCE_VOLUME and "hostPath" in volume:
            directory, token = os.path.split(volume["hostPath"]["path"])
            if directory == names.CLEARANCE_HOST_DIRECTORY and token.isalnum():
                return str(token)
    return None


async def set_condition(
    api: Api, key: Key, uid: str, kind: str, is_true: bool, reason: str, message: str
) -> Json:
    """Returns the pod."""
    condition = {"type": kind, "status": str(is_true), "reason": reason, "message": message}
    condition["lastTransitionTime"] = format_time(time.time())
    patch = {"metadata": {"uid": uid}, "status": {"conditions": [condition]}}
    return await api.request(
        "PATCH", PODS.path(*key, "status"), patch, content_type=STRATEGIC_PATCH
    )
