"""Installs the working tree on a test cluster."""

from contextlib import suppress

from dev import tools
from dev.cluster import Cluster
from dev.shell import PATIENCE, REPOSITORY, Failure, run, say

NAMESPACE = "userruntime-system"


def deploy(cluster: Cluster, *helm_arguments: str) -> None:
    if not cluster.is_up():
        raise Failure(f"no cluster is running in {cluster.directory}: run `make cluster-up`")
    image_id = cluster.load_product()
    say("Installing the chart")
    try:
        run(
            *(tools.binary("helm"), f"--kubeconfig={cluster.kubeconfig}"),
            *("upgrade", "--install", "userruntime", REPOSITORY / "manifests/chart"),
            *(f"--namespace={NAMESPACE}", "--create-namespace", "--wait"),
            f"--timeout={3 * PATIENCE}m",
            f"--values={REPOSITORY / 'dev/values.yaml'}",
            # The tag stays the same, so this is what rolls the pods when the image changes.
            f"--set-string=podAnnotations.image-id={image_id}",
            *helm_arguments,
        )
    except Failure as error:
        pods = ""
        with suppress(Failure):  # it must not hide helm's error
            pods = cluster.kubectl("get", "pods", f"--namespace={NAMESPACE}", "--output=wide")
        raise Failure(f"{error}\n{pods}") from error
    say(f"The operator and the node agent are ready in {NAMESPACE}")
