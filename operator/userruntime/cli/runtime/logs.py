"""`logs`: finds a runtime's pod, and leaves the reading to `kubectl logs`."""

import os
from collections.abc import Mapping
from typing import NoReturn

from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Flags, Problem
from userruntime.cli.runtime.targets import resolve
from userruntime.client import state
from userruntime.kube.resources import PODS


async def find_pod(cluster: Cluster, target: str) -> tuple[str, str]:
    """Its namespace and name."""
    runtime = state.read_runtime(await resolve(cluster, target))
    name = runtime.metadata.name
    pod = await cluster.api.find(PODS.path(cluster.namespace, name))
    owners = pod["metadata"].get("ownerReferences", ()) if pod else ()
    if not any(owner["uid"] == runtime.metadata.uid for owner in owners):
        hint = "; --previous shows how its last one ended" if runtime.status.last_exit else ""
        raise Problem(f"{name} has no pod, and so no log ({state.progress(runtime)}){hint}")
    return cluster.namespace, name


def hand_to_kubectl(flags: Flags, pod: tuple[str, str], options: Mapping[str, object]) -> NoReturn:
    namespace, name = pod
    where = {"namespace": namespace, "context": flags.context, "kubeconfig": flags.kubeconfig}
    given = [f"--{key}={value}" for key, value in {**where, **options}.items() if value is not None]
    try:
        os.execvp("kubectl", ["kubectl", "logs", name, *given])
    except FileNotFoundError:
        raise Problem("this command needs kubectl on your PATH") from None


async def last_words(cluster: Cluster, target: str) -> int:
    """A pod is replaced and never restarted, so only status has anything of the one before."""
    runtime = state.read_runtime(await resolve(cluster, target))
    if (ended := runtime.status.last_exit) is None:
        raise Problem(f"no container of {runtime.metadata.name} has ended by itself")
    reason = f" ({ended.reason})" if ended.reason else ""
    output.remark(f"container {ended.container} ended with code {ended.exit_code}{reason}")
    output.show(cluster.flags, ended.as_json(), ended.message.splitlines())
    return 0
