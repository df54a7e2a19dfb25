"""Plays scheduler and kubelet on an API server that has no nodes, by writing pod status."""

import contextlib
import threading
import time
from datetime import UTC, datetime

import requests

from tests.support.kube import NAMESPACE, Refused
from tests.support.world import API_VERSION

NODE = "node-1"
MISSING_IMAGE = "missing:1"


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def add_node(kube, name):
    """Ready, and with its agent's report of an empty disk."""
    conditions = [{"type": "Ready", "status": "True"}]
    body = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}
    kube.create({**body, "status": {"conditions": conditions}})
    kube.create(
        {"apiVersion": API_VERSION, "kind": "DataNode", "metadata": {"name": name}, "spec": {}}
    )
    kube.patch("DataNode", name, {"status": {"observedGeneration": 1}}, sub="status")


class Kubelet:
    """Starts every pod at once, unless its image is MISSING_IMAGE, and stops it when asked."""

    def __init__(self, kube, namespace=NAMESPACE):
        self._kube = kube
        self._namespace = namespace
        self._stopped = False
        self.frozen = set()
        """Names of pods to leave as they are."""
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self):
        self._stopped = True

    def _run(self):
        while not self._stopped:
            with contextlib.suppress(requests.RequestException):
                # With no version and an old etcd, the watch fails until some pod changes.
                for event in self._kube.watch("Pod", self._namespace, resourceVersion="0"):
                    if event["type"] in ("ADDED", "MODIFIED"):
                        self._try(event["object"])
            time.sleep(0.2)

    def _try(self, pod):
        """A refused request changes nothing, so no event would bring us back to this pod."""
        try:
            self._advance(pod)
        except Refused as refused:
            retry = threading.Timer(0.5, self._retry, [pod["metadata"], refused])
            retry.daemon = True
            retry.start()

    def _retry(self, old, refused):
        with contextlib.suppress(Refused, requests.RequestException):
            pod = None if self._stopped else self._kube.get("Pod", old["name"], self._namespace)
            if pod and pod["metadata"]["resourceVersion"] == old["resourceVersion"]:
                print(f"the fake kubelet tries {old['name']} again after {refused}")
                self._try(pod)

    def _advance(self, pod):
        metadata, status = pod["metadata"], pod["status"]
        if metadata["name"] in self.frozen:
            return
        if "nodeName" not in pod["spec"]:
            binding = {"metadata": {key: metadata[key] for key in ("name", "uid")}}
            path = self._kube.path("Pod", metadata["name"], self._namespace)
            self._kube.request("POST", f"{path}/binding", {**binding, "target": {"name": NODE}})
        elif "deletionTimestamp" in metadata:
            if status["phase"] in ("Pending", "Running"):
                self.end(pod)
            else:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
                self._kube.delete("Pod", metadata["name"], self._namespace, **options)
        elif "containerStatuses" not in status and status["phase"] == "Pending":
            if pod["spec"]["containers"][0]["image"] == MISSING_IMAGE:
                waiting = {"reason": "ErrImagePull", "message": f"{MISSING_IMAGE}: not found"}
                self.report(pod, "Pending", {"waiting": waiting})
            else:
                self.report(pod, "Running", {"running": {"startedAt": _now()}})

    def end(self, pod, **status):
        self.report(pod, "Failed", {"terminated": {"exitCode": 143, "reason": "Error"}}, **status)

    def report(self, pod, phase, state, **more):
        running = "running" in state
        containers = [
            {"name": one["name"], "image": one["image"], "imageID": "", "restartCount": 0}
            | {"ready": running, "state": state}
            for one in pod["spec"]["containers"]
        ]
        ready = {"type": "Ready", "status": str(running), "lastTransitionTime": _now()}
        status = {"phase": phase, "containerStatuses": containers, "conditions": [ready], **more}
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        self._kube.patch("Pod", pod["metadata"]["name"], patch, self._namespace, sub="status")
