"""Shows the main job on the test cluster, with the commands that a user would type."""

import json
import os
import shlex
import subprocess
import sys

from dev.cluster import Cluster, cluster_in
from dev.shell import PATIENCE, REPOSITORY, Failure, wait_for

DATA = "/opt/mao-data"
NOTES = {"name": "notes", "hostPath": f"{DATA}/notes/{{user}}"}
RUNTIMES = ("user-7", "user-8")
TIMEOUT = f"--timeout={3 * PATIENCE}m"


class Demo:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def quietly(self, *arguments: str) -> str:
        return self._cluster.kubectl("--namespace=userruntime", *arguments).strip()

    def kubectl(self, *arguments: str, expect: str = "", fails: bool = False) -> None:
        """Shows a command and its output, and stops the demo if that is not as announced."""
        print(f"$ kubectl -n userruntime {shlex.join(arguments)}")
        result = subprocess.run(
            [*self._cluster.kubectl_command, "--namespace=userruntime", *arguments],
            cwd=REPOSITORY,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(result.stdout, end="", flush=True)
        require(bool(result.returncode) == fails and expect in result.stdout, "the command above")

    def on_host(self, script: str, expect: str = "") -> None:
        """Runs it on the node that user 7 lives on, since only root can reach that disk."""
        node = self.quietly("get", "ur/user-7", "--output=jsonpath={.status.node}")
        print(f"{node}# {script}")
        print(output := self._cluster.run_on_node(node, ["sh", "-ec", script]), end="")
        require(expect in output, "the command above")

    def pods(self) -> list[str]:
        return self.quietly("get", "ur", *RUNTIMES, "-ojsonpath={.items[*].status.podUID}").split()

    def reset(self) -> None:
        """Undoes an earlier run."""
        self.quietly("delete", "ur", *RUNTIMES, "--ignore-not-found", "--cascade=foreground")
        self.quietly("delete", "events", "--field-selector=involvedObject.kind=UserRuntime")
        wait_for("the default profile", lambda: "/default" in self.quietly("get", "rp", "-oname"))
        mounts = json.loads(self.quietly("get", "rp/default", "-ojsonpath={.spec.mounts}"))
        kept = [mount for mount in mounts if mount["name"] != NOTES["name"]]
        patch = json.dumps({"spec": {"mounts": kept}})
        self.quietly("patch", "rp/default", "--type=merge", f"--patch={patch}")


def require(holds: bool, what: str) -> None:
    if not holds:
        raise Failure(f"{what} did not go as it should")


def heading(text: str) -> None:
    print(f"\n# {text}", flush=True)


def show_isolation(demo: Demo) -> None:
    heading("Users 7 and 8 start")
    demo.kubectl("apply", "-f", "examples/user-7.yaml", "-f", "examples/user-8.yaml")
    demo.kubectl("wait", "--for=condition=Ready", TIMEOUT, "ur", *RUNTIMES)
    demo.kubectl("get", "ur")

    heading("7 writes to its uploads as non-root, and the file is at the same path on the host")
    script = f"id; echo hello > {DATA}/uploads/7/hello.txt"
    demo.kubectl("exec", "user-7", "--", "sh", "-c", script, expect="uid=1000")
    demo.on_host(f"cat {DATA}/uploads/7/hello.txt", expect="hello")

    heading("7 cannot see 8's uploads")
    demo.kubectl("exec", "user-8", "--", "touch", f"{DATA}/uploads/8/private.txt")
    demo.kubectl(
        "exec", "user-7", "--", "ls", f"{DATA}/uploads/8", expect="No such file", fails=True
    )


def show_share(demo: Demo) -> None:
    heading("A write to the share fails with EROFS")
    command = ("exec", "user-7", "--", "touch", f"{DATA}/share/mine.txt")
    demo.kubectl(*command, expect="Read-only file system", fails=True)

    heading("A file dropped in the share shows at once, in the same pod")
    before = demo.pods()
    demo.on_host(f"echo welcome > {DATA}/share/notice.txt")
    demo.kubectl("exec", "user-7", "--", "cat", f"{DATA}/share/notice.txt", expect="welcome")
    require(demo.pods() == before, "keeping the pods")
    print(f"The pods are unchanged: {' '.join(before)}")


def show_drift(demo: Demo) -> None:
    heading("A mount is added to the profile: each pod is replaced once, one at a time")
    before = set(demo.pods())
    patch = json.dumps([{"op": "add", "path": "/spec/mounts/-", "value": NOTES}])
    demo.kubectl("patch", "runtimeprofile", "default", "--type=json", "-p", patch)
    demo.kubectl("wait", "--for=condition=UpToDate", TIMEOUT, "runtimeprofile/default")
    require(before.isdisjoint(demo.pods()), "replacing the pods")
    # By reason: on a slow machine, a pod that was cleared too late has an Event as well.
    selector = "involvedObject.kind=UserRuntime,reason=ProfileChanged"
    events = ("get", "events", f"--field-selector={selector}")
    demo.kubectl(*events, expect="mount notes added")
    require(len(demo.quietly(*events, "-oname").split()) == len(RUNTIMES), "one Event each")

    heading("The file is still there, beside the new mount")
    script = f"cat {DATA}/uploads/7/hello.txt; ls -d {DATA}/notes/7"
    demo.kubectl("exec", "user-7", "--", "sh", "-c", script, expect="hello")


def main() -> None:
    cluster = cluster_in(os.environ.get("CLUSTER_DIR", ".cluster"))
    demo = Demo(cluster)
    try:
        demo.reset()
        show_isolation(demo)
        show_share(demo)
        show_drift(demo)
    except Failure as failure:
        sys.exit(f"error: {failure}")
    heading("The cluster is still running. To explore it:")
    programs = os.pathsep.join(map(str, (cluster.directory / "bin", REPOSITORY / ".venv/bin")))
    print(f"export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}")
    print(f'export PATH={shlex.quote(programs)}:"$PATH"')
    print("kubectl get userruntimes,runtimeprofiles,userhomes -A")
    print("kubectl explain userruntime.spec")
    print("kubectl -n userruntime exec -it user-7 -- sh")
    heading("To stop it and delete its disks:")
    print("make cluster-down")


if __name__ == "__main__":
    main()
