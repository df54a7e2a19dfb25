"""The ways to run one user's pod, behind one interface. All run the same container."""

import asyncio
import json
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from dev import tools
from dev.shell import run, say
from userruntime.api import names
from userruntime.api.schema import Json
from userruntime.kube.api import MERGE_PATCH, Api
from userruntime.kube.resources import PODS, PROFILES, RUNTIMES, Resource

PEER_NAMESPACE = "default"
IMAGE = "busybox:stable"
DATA = "/opt/mao-data/bench"
_STATEFUL_SETS = Resource("apps", "v1", "statefulsets")
_KUBESPAWNER = "jupyterhub-kubespawner==7.1.0"


def container(user: str) -> Json:
    """The file's time tells when the process began."""
    script = f"touch {DATA}/uploads/{user}/started; exec sleep infinity"
    return {"name": "runtime", "image": IMAGE, "command": ["sh", "-c", script]}


def pod_spec(user: str, *, chown: bool, extra: Json) -> Json:
    """What we build for a user, as nearly as one can without the node agent."""
    paths = {"uploads": f"{DATA}/uploads/{user}", "share": f"{DATA}/share"}
    mounts = [{"name": n, "mountPath": p, "readOnly": n == "share"} for n, p in paths.items()]
    security = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    prepare = {
        "name": "chown",
        "image": IMAGE,
        "command": ["chown", "1000:1000", paths["uploads"]],
        "securityContext": {"runAsUser": 0},
        "volumeMounts": mounts[:1],
    }
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "shareProcessNamespace": True,
        "terminationGracePeriodSeconds": 10,
        "securityContext": {
            "runAsUser": 1000 if chown else 0,
            "runAsGroup": 1000,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "initContainers": [prepare] if chown else [],
        "containers": [{**container(user), "securityContext": security, "volumeMounts": mounts}],
        "volumes": [
            {"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
            for name, path in paths.items()
        ],
        **extra,
    }


class Peer(ABC):
    label: str
    namespace = PEER_NAMESPACE

    def __init__(self, api: Api, *, scheduled: bool) -> None:
        self.api = api
        self.extra: Json = {} if scheduled else {"schedulerName": "nobody"}

    def pod_name(self, name: str) -> str:
        return name

    @abstractmethod
    async def create(self, name: str) -> None: ...

    async def stop(self, name: str) -> None:
        await self.api.request("DELETE", PODS.path(self.namespace, name))

    async def wake(self, name: str) -> None:
        await self.create(name)

    async def patch(self, resource: Resource, name: str, patch: Json) -> None:
        path = resource.path(None if resource is PROFILES else self.namespace, name)
        await self.api.request("PATCH", path, patch, content_type=MERGE_PATCH)


class BarePod(Peer):
    label = "Bare pod"

    async def create(self, name: str) -> None:
        body = {"metadata": {"name": name}, "spec": pod_spec(name, chown=False, extra=self.extra)}
        await self.api.request("POST", PODS.path(self.namespace), body)


class StatefulSet(Peer):
    label = "StatefulSet"

    def pod_name(self, name: str) -> str:
        return f"{name}-0"

    async def create(self, name: str) -> None:
        pod = pod_spec(name, chown=True, extra=self.extra)
        spec = {
            "selector": {"matchLabels": {"user": name}},
            "template": {"metadata": {"labels": {"user": name}}, "spec": pod},
        }
        body = {"metadata": {"name": name}, "spec": spec}
        await self.api.request("POST", _STATEFUL_SETS.path(self.namespace), body)

    async def drift(self, name: str) -> None:
        template = {"spec": {"hostAliases": [{"ip": "127.0.0.2", "hostnames": ["backend"]}]}}
        await self.patch(_STATEFUL_SETS, name, {"spec": {"template": template}})

    async def stop(self, name: str) -> None:
        await self.patch(_STATEFUL_SETS, name, {"spec": {"replicas": 0}})

    async def wake(self, name: str) -> None:
        await self.patch(_STATEFUL_SETS, name, {"spec": {"replicas": 1}})


class KubeSpawner(Peer):
    label = "KubeSpawner"
    process: asyncio.subprocess.Process

    @asynccontextmanager
    async def running(self, kubeconfig: Path) -> AsyncIterator[None]:
        self._answer = asyncio.Lock()
        self.process = await asyncio.create_subprocess_exec(
            *(_kubespawner_python(), "-P", Path(__file__).with_name("spawner.py")),
            env={**os.environ, "KUBECONFIG": str(kubeconfig)},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            await self.create("warm-up")
            await self.stop("warm-up")
            yield
        finally:
            self.process.kill()
            await self.process.wait()

    async def create(self, name: str) -> None:
        assert self.process.stdin
        assert self.process.stdout
        pod = pod_spec(name, chown=True, extra=self.extra)
        command = {"name": name, "namespace": self.namespace, "pod": pod}
        self.process.stdin.write(f"{json.dumps(command)}\n".encode())
        async with self._answer:
            await self.process.stdout.readline()


def _kubespawner_python() -> Path:
    def fill(directory: Path) -> None:
        say(f"Installing {_KUBESPAWNER} into {directory}")
        run(sys.executable, "-m", "venv", directory)
        run(directory / "bin/pip", "install", _KUBESPAWNER)

    return tools.cached("venv", (_KUBESPAWNER,), fill) / "bin/python"


class UserRuntime(Peer):
    label = "UserRuntime"
    namespace = "userruntime"

    async def add_profile(self, name: str = "bench", **spec: object) -> None:
        mounts = [
            {"name": "uploads", "hostPath": f"{DATA}/uploads/{{user}}"},
            {"name": "share", "hostPath": f"{DATA}/share", "readOnly": True},
        ]
        template = {"spec": {"containers": [container("{user}")], **self.extra}}
        body = _object("RuntimeProfile", name, {"mounts": mounts, "template": template, **spec})
        await self.api.request("POST", PROFILES.path(), body)

    async def create(self, name: str, profile: str = "bench") -> None:
        body = _object("UserRuntime", name, {"user": name, "profileName": profile})
        await self.api.request("POST", RUNTIMES.path(self.namespace), body)

    async def drift(self, name: str) -> None:
        aliases = [{"ip": "127.0.0.2", "hostnames": ["backend"]}]
        await self.patch(RUNTIMES, name, {"spec": {"hostAliases": aliases}})

    async def stop(self, name: str, *others: str) -> None:
        """A real idle stop: the time-out is short for just long enough."""
        await self.patch(PROFILES, "bench", {"spec": {"lifecycle": {"idleTimeout": "1s"}}})
        for runtime in (name, *others):
            await self.until_idle(runtime)
        await self.patch(PROFILES, "bench", {"spec": {"lifecycle": None}})

    async def until_idle(self, name: str) -> None:
        path = RUNTIMES.path(self.namespace, name)
        while (await self.api.request("GET", path))["status"].get("phase") != "Idle":
            await asyncio.sleep(0.1)

    async def wake(self, name: str) -> None:
        now = datetime.fromtimestamp(time.time(), UTC).isoformat()
        await self.patch(RUNTIMES, name, {"metadata": {"annotations": {names.LAST_ACTIVE: now}}})


class WithoutPolicy(UserRuntime):
    """On the same terms as the others, whose namespace has no admission policy."""

    label = "UserRuntime, no pod policy"


def _object(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": names.API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
