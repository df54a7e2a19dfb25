"""Creates a runtime's pod, for real or as a dry run."""

import secrets
from collections.abc import Mapping

from userruntime.api import names
from userruntime.api.schema import Json
from userruntime.kube.api import Api, ApiError
from userruntime.kube.resources import PODS
from userruntime.pod import admission
from userruntime.pod.build import build_pod
from userruntime.pod.desired import DesiredPod

STRICT = {"fieldManager": names.MANAGER, "fieldValidation": "Strict"}


class PodRejected(Exception):
    """The API server will not take this pod. The message is in the server's own words."""


async def create_pod(api: Api, desired: DesiredPod) -> Json:
    return await _post(api, desired, build_pod(desired, token=secrets.token_hex(16)), STRICT)


async def dry_run_pod(api: Api, desired: DesiredPod, *, owned: bool = True) -> None:
    """Raises PodRejected unless the pod would be admitted, unaltered, in place of any old one.

    With `owned=False` it has no owner reference, which some clusters let only the operator set.
    """
    owner = desired.runtime.metadata
    pod = build_pod(desired, token=secrets.token_hex(16))
    # Under its real name the answer would be a conflict, with no pod in it to inspect.
    pod["metadata"]["name"] = f"{owner.name[:50].rstrip('.-')}-{owner.uid[:8]}"
    if not owned:
        del pod["metadata"]["ownerReferences"]
    try:
        admitted = await _post(api, desired, pod, {**STRICT, "dryRun": "All"})
    except PodRejected as rejected:
        if admission.exceeds_quota(str(rejected)):
            # Importing the library takes 0.15 s and 12 MiB, and only a full quota needs it.
            from kubernetes.utils import parse_quantity

            old = await api.find(PODS.path(owner.namespace, owner.name))
            if old and admission.fits_in_place(str(rejected), old, parse_quantity):
                return
        raise
    if alteration := admission.find_alteration(admitted, desired):
        raise PodRejected(alteration)


async def _post(api: Api, desired: DesiredPod, pod: Json, params: Mapping[str, str]) -> Json:
    owner = desired.runtime.metadata
    try:
        return await api.request("POST", PODS.path(owner.namespace), pod, params=params)
    except ApiError as error:
        if not admission.is_rejection(error.code, error.message):
            raise
        raise PodRejected(error.message.replace(pod["metadata"]["name"], owner.name)) from error
