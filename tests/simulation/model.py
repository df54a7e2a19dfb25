"""A cluster in memory, on a clock that the test moves.

It is a model for timing and interleaving only. What the API server and the kubelet really do is
tested against them.
"""

import copy
import itertools
import json
import re
from typing import NamedTuple

from tests.support.objects import DATA, profile_body
from userruntime.api.home import read_home
from userruntime.api.names import DISK_CONDITION, home_name
from userruntime.api.times import format_time
from userruntime.kube.api import ApiError
from userruntime.pod.config import read_config

KINDS = ("runtimes", "profiles", "pods", "homes", "nodes", "datanodes")
NODES = ("node-1", "node-2")
START = 1_900_000_000.0
_PATH = re.compile(
    r"/api(/v1|s/[^/]+/[^/]+)(/namespaces/[^/]+)?/(?P<plural>\w+)(/(?P<name>[^/]+))?(/status)?"
)
_PLURALS = {"userruntimes": "runtimes", "runtimeprofiles": "profiles", "userhomes": "homes"}
_PLURALS |= {"pods": "pods", "events": "events", "datanodes": "datanodes"}
BAD_IMAGE, REJECTED_IMAGE, CRASHING_IMAGE = "bad", "rejected", "crashing"


def is_pull(pod):
    return "userruntime.dev/pulls-for" in pod["metadata"]["labels"]


class Request(NamedTuple):
    method: str
    path: str
    body: object
    params: dict
    runtime_version: int | None
    """That of the runtime in the sender's cache, for a pod that it creates."""

    @property
    def kind(self):
        return _PLURALS[self._parts["plural"]]

    @property
    def name(self):
        return self._parts["name"] or (self.body and self.body["metadata"]["name"])

    @property
    def _parts(self):
        return _PATH.fullmatch(self.path)


class Model:
    def __init__(self, **profile):
        self.now = START
        self.objects = {kind: {} for kind in KINDS}
        self.history = {kind: [] for kind in KINDS}
        self.processes = {}
        """The UIDs of the pods whose container runs, with their names."""
        self.events = {}
        self.refuses_pulls = False
        self.missing_images = {BAD_IMAGE}
        self.writes = 0
        self._versions = itertools.count(1)
        for node in NODES:
            ready = [{"type": "Ready", "status": "True"}]
            self.create("nodes", {"metadata": {"name": node}, "status": {"conditions": ready}})
        self.disks = {node: set() for node in NODES}
        """The users who have a directory on each node."""
        self.create("profiles", profile_body(**profile))
        for node in NODES:
            self.report_disk(node)

    def create(self, kind, body):
        if body["metadata"]["name"] in self.objects[kind]:
            raise ApiError(409, "it exists")
        return self._store(kind, {**body, "metadata": body["metadata"] | self._new_metadata()})

    def _new_metadata(self):
        uid = f"uid-{self.new_version()}"
        return {"uid": uid, "creationTimestamp": format_time(self.now), "generation": 1}

    def new_version(self):
        return next(self._versions)

    def update(self, kind, name, patch):
        old = self.objects[kind][name]
        new = _merge(old, patch)
        if new.get("spec") != old.get("spec"):
            new = _merge(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return old if new == old else self._store(kind, new)

    def remove(self, kind, name):
        self._store(kind, self.objects[kind][name], "DELETED")
        return self.objects[kind].pop(name)

    def _store(self, kind, body, event="MODIFIED"):
        body = _merge(copy.deepcopy(body), {"metadata": {"resourceVersion": next(self._versions)}})
        body["metadata"]["resourceVersion"] = str(body["metadata"]["resourceVersion"])
        self.objects[kind][body["metadata"]["name"]] = body
        self.history[kind].append((event, body))
        return body

    # What people do.

    def add_runtime(self, name, user=None, **spec):
        spec = {"user": user or name, "profileName": "default", **spec}
        self.create(
            "runtimes", {"metadata": {"name": name, "namespace": "userruntime"}, "spec": spec}
        )

    def edit(self, name, **spec):
        self.update("runtimes", name, {"spec": spec})

    def edit_profile(self, **spec):
        self.update("profiles", "default", {"spec": spec})

    def annotate(self, name, key, value):
        value = format_time(value) if isinstance(value, float) else value
        self.update(
            "runtimes", name, {"metadata": {"annotations": {f"userruntime.dev/{key}": value}}}
        )

    def annotate_home(self, user, **values):
        annotations = {f"userruntime.dev/{k.replace('_', '-')}": v for k, v in values.items()}
        self.update("homes", home_name(user), {"metadata": {"annotations": annotations}})

    def hold(self, name, holder="client", seconds=30, **more):
        """Places or renews a hold."""
        pod_uid = self.objects["runtimes"][name]["status"]["podUID"]
        hold = {"podUID": pod_uid, "seconds": seconds, "renewal": self.new_version(), **more}
        self._set_hold(name, holder, json.dumps(hold))

    def release(self, name, holder="client"):
        self._set_hold(name, holder, None)

    def _set_hold(self, name, holder, value):
        annotations = {f"hold.userruntime.dev/{holder}": value}
        self.update("runtimes", name, {"metadata": {"annotations": annotations}})

    def set_node(self, name, ready=True, cordoned=False):
        conditions = [{"type": "Ready", "status": "True" if ready else "Unknown"}]
        conditions[0]["lastTransitionTime"] = format_time(self.now)
        patch = {"spec": {"unschedulable": cordoned}, "status": {"conditions": conditions}}
        self.update("nodes", name, patch)

    def delete_pod(self, name, grace=10):
        pod = self.objects["pods"][name]
        if "nodeName" not in pod["spec"] or pod["status"]["phase"] == "Failed":
            grace = 0
        marked = self.update("pods", name, {"metadata": {"deletionGracePeriodSeconds": grace}})
        return marked if grace else self.remove("pods", name)

    # What the scheduler, the node agent and the kubelet do.

    def report_disk(self, node, **more):
        if node not in self.objects["datanodes"]:
            self.create("datanodes", {"metadata": {"name": node}, "spec": {}})
        accepted = self.objects["profiles"]["default"]["status"].get("accepted", {})
        users, scanned = sorted(self.disks[node]), [p["path"] for p in accepted.get("paths", ())]
        disk = {"root": DATA, "id": f"disk-{node}", "scanned": scanned, "users": users}
        generation = self.objects["datanodes"][node]["metadata"]["generation"]
        status = {"observedGeneration": generation, "disks": [disk], **more}
        self.update("datanodes", node, {"status": status})

    def report_disk_use(self, name, reason, message):
        condition = {"type": DISK_CONDITION, "status": str(reason == "Measured")}
        old = self.objects["pods"][name]["status"]["conditions"]
        conditions = [
            *(c for c in old if c["type"] == "Ready"),
            {**condition, "reason": reason, "message": message},
        ]
        self.update("pods", name, {"status": {"conditions": conditions}})

    def node_is_ready(self, name):
        return self.objects["nodes"][name]["status"]["conditions"][0]["status"] == "True"

    def advance_pod(self, name, node=NODES[0]):
        """Takes the pod one stage on, and says whether there was one."""
        pod = self.objects["pods"][name]
        spec, uid = pod["spec"], pod["metadata"]["uid"]
        if "nodeName" not in spec:
            affinity = spec.get("affinity", {}).get("nodeAffinity", {})
            if required := affinity.get("requiredDuringSchedulingIgnoredDuringExecution"):
                rules = required["nodeSelectorTerms"][0]["matchFields"]
                node = next(
                    candidate
                    for candidate in (node, *NODES)
                    if all((candidate in r["values"]) == (r["operator"] == "In") for r in rules)
                )
            self.update("pods", name, {"spec": {"nodeName": node}})
        elif not self.node_is_ready(spec["nodeName"]):
            return False
        elif "deletionGracePeriodSeconds" in pod["metadata"]:
            if pod["status"]["phase"] == "Failed" and uid not in self.processes:
                self.remove("pods", name)
            elif pod["status"]["phase"] == "Pending":
                never_ran = {"exitCode": 137, "reason": "ContainerStatusUnknown"}
                self.report(name, "Failed", {"terminated": never_ran})
            else:
                self.crash(name)
        elif "containerStatuses" in pod["status"] or not self._is_cleared(pod):
            return False
        else:
            self._start(pod)
        return True

    def _start(self, pod):
        name, image = pod["metadata"]["name"], pod["spec"]["containers"][0]["image"]
        if self.is_node_local() and not is_pull(pod):
            self.prepare_directories(self._home_of(pod).user, pod["spec"]["nodeName"])
        if image in self.missing_images:
            self.report(name, "Pending", {"waiting": {"reason": "ErrImagePull", "message": "no"}})
        elif is_pull(pod):
            self.report(name, "Succeeded", {"terminated": {"exitCode": 0}})
        elif image == CRASHING_IMAGE:
            self.crash(name)
        else:
            self.processes[pod["metadata"]["uid"]] = name
            self.report(name, "Running", {"running": {}})

    def prepare_directories(self, user, node):
        self.disks[node].add(user)
        self.report_disk(node)

    def _is_cleared(self, pod):
        if is_pull(pod) or not self.is_node_local():
            return True
        home, node = self._home_of(pod), pod["spec"]["nodeName"]
        if home is None or home.node != node or home.moving_to:
            return False
        return home.user in self.disks[node] or not read_config(pod).expects_data

    def _home_of(self, pod):
        home = self.objects["homes"].get(pod["metadata"]["labels"]["userruntime.dev/home"])
        return home and read_home(home)

    def is_node_local(self):
        return self.objects["profiles"]["default"]["spec"].get("storage") != "Shared"

    def crash(self, name):
        self.processes.pop(self.objects["pods"][name]["metadata"]["uid"], None)
        self.report(name, "Failed", {"terminated": {"exitCode": 1, "message": "last words"}})

    def report(self, name, phase, state, ready=None):
        ready = "running" in state if ready is None else ready
        condition = {
            "type": "Ready",
            "status": str(ready),
            "lastTransitionTime": format_time(self.now),
        }
        containers = [
            {"name": self.objects["pods"][name]["spec"]["containers"][0]["name"], "state": state}
        ]
        status = {"phase": phase, "conditions": [condition], "containerStatuses": containers}
        self.update("pods", name, {"status": status})

    # What the operator asks for.

    def handle(self, request):
        """The API server's reply to one of the operator's requests."""
        kind, name, body = request.kind, request.name, request.body
        self.writes += request.method != "GET"
        match request.method, kind:
            case "GET", _ if not name:
                return self._list(kind, request.params.get("fieldSelector"))
            case "GET", _:
                return self._get(kind, name)
            case "POST", "pods":
                image = body["spec"]["containers"][0]["image"]
                if image == REJECTED_IMAGE or (self.refuses_pulls and is_pull(body)):
                    raise ApiError(403, "refused")
                if "dryRun" in request.params:
                    return _merge(body, {"metadata": self._new_metadata()})
                return self.create("pods", {**body, "status": {"phase": "Pending"}})
            case "POST", "homes":
                return self.create("homes", body)
            case "POST", "events":
                runtime, _, pod_uid = name.rpartition(".")
                self.events.setdefault(pod_uid, (runtime, body["reason"]))
                return body
            case "DELETE", "pods":
                self._require(self._get(kind, name), body["preconditions"])
                pod = self.delete_pod(name, body.get("gracePeriodSeconds", 10))
                has_gone = name not in self.objects[kind]
                return _merge(pod, {"metadata": {"resourceVersion": None}}) if has_gone else pod
            case "PATCH", "pods":
                self._require(self._get(kind, name), {"uid": body["metadata"]["uid"]})
                return self.update(kind, name, body)
            case "PATCH", "runtimes" | "profiles":
                present, (version, status) = self._get(kind, name), (op["value"] for op in body)
                self._require(present, {"resourceVersion": version})
                if present.get("status") != status:
                    present = self._store(kind, {**present, "status": status})
                for node in list(self.objects["datanodes"]) if kind == "profiles" else ():
                    self.report_disk(node)  # the agents search each path that is accepted
                return present
        raise AssertionError(f"the model knows no {request.method} {request.path}")

    def _get(self, kind, name):
        if name not in self.objects[kind]:
            raise ApiError(404, "not found")
        return self.objects[kind][name]

    def _list(self, kind, selector):
        assert selector in (None, "status.replacement.holdsSlot=true")
        items = [
            body
            for body in self.objects[kind].values()
            if not selector or body.get("status", {}).get("replacement", {}).get("holdsSlot")
        ]
        return {"metadata": {}, "items": items}

    def _require(self, body, preconditions):
        if not preconditions.items() <= body["metadata"].items():
            raise ApiError(409, "a precondition failed")


def _merge(old, patch):
    if not isinstance(patch, dict):
        return patch
    merged = {**old} if isinstance(old, dict) else {}
    for key, value in patch.items():
        merged[key] = _merge(merged.get(key), value)
    return {key: value for key, value in merged.items() if value is not None}
