"""One test's own profile, users and directories, on a cluster that other tests share."""

import secrets
from datetime import UTC, datetime, timedelta

from tests.support.kube import NAMESPACE, condition
from tests.support.waiting import consistently, eventually

API_VERSION = "userruntime.dev/v1alpha1"
IMAGE = "busybox:stable"


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def template(pod=None, **container):
    main = {"name": "runtime", "image": IMAGE, "command": ["sleep", "infinity"], **container}
    return {"spec": {"containers": [main], **(pod or {})}}


class World:
    def __init__(self, kube):
        self.kube = kube
        self.id = f"t{secrets.token_hex(4)}"
        self.root = f"/opt/mao-data/{self.id}"
        self._created = []

    def mounts(self, *more):
        return [
            {"name": "uploads", "hostPath": f"{self.root}/uploads/{{user}}"},
            {"name": "share", "hostPath": f"{self.root}/share", "readOnly": True},
            *more,
        ]

    def own_mount(self, name, **fields):
        return {"name": name, "hostPath": f"{self.root}/{name}/{{user}}", **fields}

    def user(self, label="7"):
        """User names are cluster-wide, so each test has its own."""
        return f"{self.id}-{label}"

    def uploads(self, label="7"):
        return f"{self.root}/uploads/{self.user(label)}"

    def create(self, body):
        created = self.kube.create(body)
        metadata = created["metadata"]
        self._created.append((body["kind"], metadata["name"], metadata.get("namespace")))
        return created

    def profile(self, name=None, **spec):
        """Creates the profile that this world's runtimes use."""
        rollout = {"minReadySeconds": 0, **spec.pop("rollout", {})}
        spec = {"mounts": self.mounts(), "template": template(), "rollout": rollout, **spec}
        metadata = {"name": name or self.id}
        body = {"apiVersion": API_VERSION, "kind": "RuntimeProfile", "metadata": metadata}
        return self.create({**body, "spec": spec})

    def edit_profile(self, **spec):
        return self.kube.patch("RuntimeProfile", self.id, {"spec": spec})

    def runtime(self, label="7", namespace=NAMESPACE, annotations=None, **spec):
        """Creates a runtime, named after its user unless `user` is given, and returns its name."""
        name = self.user(label)
        metadata = {"name": name, "namespace": namespace, "annotations": annotations or {}}
        spec = {"user": name, "profileName": self.id, **spec}
        self.create(
            {"apiVersion": API_VERSION, "kind": "UserRuntime", "metadata": metadata, "spec": spec}
        )
        return name

    def home(self, user, node):
        spec = {"user": user, "node": node}
        metadata = {"name": f"home-{secrets.token_hex(4)}"}
        body = {"apiVersion": API_VERSION, "kind": "UserHome", "metadata": metadata, "spec": spec}
        return self.create(body)

    def homes(self, user):
        return self.kube.list("UserHome", fieldSelector=f"spec.user={user}")

    def holders(self, user):
        """The nodes whose agents report a directory of this user."""
        return [
            node["metadata"]["name"]
            for node in self.kube.list("DataNode")
            if any(user in disk["users"] for disk in node["status"].get("disks", ()))
        ]

    def edit(self, name, **spec):
        return self.kube.patch("UserRuntime", name, {"spec": spec})

    def annotate(self, name, key, value):
        annotations = {f"userruntime.dev/{key}": value}
        return self.kube.patch("UserRuntime", name, {"metadata": {"annotations": annotations}})

    def status(self, name):
        return self.kube.get("UserRuntime", name)["status"]

    def pod(self, name):
        return self.kube.get("Pod", name)

    def pod_uid(self, name):
        pod = self.pod(name)
        return pod and pod["metadata"]["uid"]

    def reason(self, name, reason, kind="Ready", timeout=60, of="UserRuntime", namespace=NAMESPACE):
        """Waits for a condition of the current generation, and returns its message."""

        def check():
            body = self.kube.get(of, name, namespace)
            found = condition(body, kind)
            assert found, body["status"]
            assert found["observedGeneration"] == body["metadata"]["generation"]
            assert found["reason"] == reason, body["status"]
            return found

        return eventually(check, timeout)["message"]

    def rollout(self, reason, timeout=60):
        return self.reason(self.id, reason, "UpToDate", timeout, of="RuntimeProfile")

    def ready(self, name, other_than=None, timeout=60):
        """Waits until the runtime is Ready, and returns its pod's UID."""

        def check():
            body = self.kube.get("UserRuntime", name)
            status, ready = body["status"], condition(body, "Ready")
            assert ready, status
            assert ready["status"] == "True", status
            assert status["observedGeneration"] == body["metadata"]["generation"]
            assert status["podUID"] != other_than, status
            return status["podUID"]

        return eventually(check, timeout)

    def start(self, label="7", **spec):
        """A runtime's name and its ready pod's UID."""
        name = self.runtime(label, **spec)
        return name, self.ready(name)

    def events(self, name):
        """The reason and message of each Event that the operator posted for a runtime."""
        selector = f"involvedObject.kind=UserRuntime,involvedObject.name={name}"
        events = self.kube.list("Event", fieldSelector=selector)
        events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return [(event["reason"], event["message"]) for event in events]

    def keeps_pod(self, name, uid, seconds=2):
        def untouched():
            metadata = self.pod(name)["metadata"]
            return metadata["uid"] == uid and "deletionTimestamp" not in metadata

        consistently(untouched, seconds)

    def replaced_once(self, name, old_uid, cause):
        """Returns the message of the one Event."""
        self.keeps_pod(name, self.ready(name, other_than=old_uid), seconds=1.5)
        events = self.events(name)
        assert [reason for reason, _ in events] == [cause], events
        return events[0][1]

    def exec(self, name, script, check=True):
        arguments = ("exec", "-n", NAMESPACE, name, "--", "sh", "-ec", script)
        return self.kube.kubectl(*arguments, check=check)

    def clean_up(self):
        for kind, name, namespace in reversed(self._created):
            self.kube.delete(kind, name, namespace)
