"""The few facts about a Pod that decisions need, small enough to cache ten thousand."""

from dataclasses import dataclass
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from userruntime.api import names
from userruntime.api.reasons import ConditionReason, Reason
from userruntime.api.runtime import Exit
from userruntime.api.schema import MESSAGE_LIMIT, WORD_LIMIT, Json
from userruntime.api.times import parse_time
from userruntime.mounts.planner import HostMount
from userruntime.pod.config import PodConfig, read_config
from userruntime.pod.fingerprints import Fingerprints
from userruntime.pod.placeholders import containers_of

_STATUS_LISTS = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
# What containerd reports for a container that it finds gone when it starts.
LOST_WITH_NODE = (255, "Unknown")
_ROUTINE_WAITS = ("ContainerCreating", "PodInitializing")
_PULL_FAILURES = (
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
_NO_ROOM = ("Insufficient", "Too many pods")
_SIDECAR_WORDS = 200
# Every pod of a profile has the same shared mounts, so keep one copy of each.
_host_mount = lru_cache(maxsize=256)(HostMount)
_images = lru_cache(maxsize=256)(lambda *images: images)


class PodCondition(NamedTuple):
    """One of a Pod's conditions."""

    is_true: bool
    reason: str
    message: str
    since: float


class OwnerReference(NamedTuple):
    """A Pod's controlling owner reference."""

    kind: str
    uid: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ObservedPod:
    """A Pod as it is in the cluster."""

    uid: str
    version: int
    created_at: float
    owner: OwnerReference | None
    labelled: bool
    """Whether it has our managed-by label."""
    held: bool
    """Whether it has the label that puts off an eviction."""
    profile_name: str | None
    pulls_for: str | None
    """The profile's name, if this is no runtime's pod but one that pulls images."""
    user: str | None
    """None if the pod's config annotation is missing or unreadable."""
    agent: str | None

    host_mounts: tuple[HostMount, ...]
    fingerprints: Fingerprints
    restart_at: str | None
    images: tuple[str, ...]
    image_edited: bool
    node_local: bool
    pinned_to: str | None
    avoided_nodes: tuple[str, ...]
    node: str | None
    ip: str | None
    grace_seconds: int

    deletion_grace: int | None
    """None unless the pod is being deleted."""
    terminal: bool
    """Whether its phase is Succeeded or Failed."""
    running: bool
    """Whether any container of any kind is running."""
    started: bool
    exit: Exit | None
    disruption: str | None
    stuck: ConditionReason | None
    """Why the kubelet cannot start a container, or keep a sidecar running."""
    has_pulled: bool
    """For a pod that pulls images: whether it has nothing left to wait for."""
    scheduled: PodCondition | None
    cleared: PodCondition | None
    disk: PodCondition | None
    """Its message is the user's disk use or, if it is not true, why the pod must stop."""
    ready: PodCondition | None

    @property
    def terminating(self) -> bool:
        return self.deletion_grace is not None

    @property
    def finished(self) -> bool:
        """The phase alone is no proof: pod GC sets it while containers may still be running."""
        return self.terminal and not self.running

    @property
    def is_ready(self) -> bool:
        return self.ready is not None and self.ready.is_true

    @property
    def waits_for_room(self) -> bool:
        refusal = self.scheduled.message if self.scheduled and self.node is None else ""
        return any(words in refusal for words in _NO_ROOM)


def main_container(pod: Json, config: PodConfig | None) -> Json:
    containers: list[Json] = pod["spec"]["containers"]
    name = config and config.containers[0]
    return next((c for c in containers if c["name"] == name), containers[0])


def read_host_mounts(pod: Json, config: PodConfig | None) -> tuple[HostMount, ...]:
    """Our hostPath volumes as the live pod has them. Those that admission added are not ours."""
    mounts: dict[str, Json] = {}
    for mount in main_container(pod, config).get("volumeMounts", ()):
        mounts.setdefault(mount["name"], mount)
    host_mounts = []
    for volume in pod["spec"].get("volumes", ()):
        name = volume["name"]
        ours = name in config.mounts if config else name != names.CLEARANCE_VOLUME
        if ours and "hostPath" in volume and (mount := mounts.get(name)):
            host_path, mount_path = volume["hostPath"]["path"], mount["mountPath"]
            mount_path = host_path if mount_path == host_path else mount_path  # saves memory
            if sub_path := mount.get("subPath") or mount.get("subPathExpr"):
                host_path = f"{host_path}/{sub_path}"
            read_only = mount.get("readOnly", False)
            host_mounts.append(_host_mount(intern(name), host_path, mount_path, read_only))
    return tuple(sorted(host_mounts))


def read_pod(pod: Json) -> ObservedPod:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    config = read_config(pod)
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    containers = [container for key in _STATUS_LISTS for container in status.get(key, ())]
    owners = [owner for owner in metadata.get("ownerReferences", ()) if owner.get("controller")]
    running = any("running" in container["state"] for container in containers)
    return ObservedPod(
        uid=metadata["uid"],
        version=int(metadata.get("resourceVersion") or 0),
        created_at=parse_time(metadata["creationTimestamp"]),
        owner=OwnerReference(intern(owners[0]["kind"]), owners[0]["uid"]) if owners else None,
        labelled=labels.get(names.MANAGED_BY_LABEL) == names.MANAGER,
        held=names.HELD_LABEL in labels,
        profile_name=_interned(labels.get(names.PROFILE_LABEL)),
        pulls_for=labels.get(names.PULL_LABEL),
        user=config.user if config else None,
        agent=config.agent if config else None,
        host_mounts=read_host_mounts(pod, config),
        fingerprints=Fingerprints(
            mounts=_truncated(annotations.get(names.MOUNT_FINGERPRINT)),
            runtime=annotations.get(names.RUNTIME_FINGERPRINT),
            profile=_interned(annotations.get(names.PROFILE_FINGERPRINT)),
        ),
        restart_at=_truncated(annotations.get(names.RESTART_AT)),
        images=_images(*(container["image"] for container in containers_of(spec))),
        image_edited=_image_edited(metadata.get("managedFields", [])),
        node_local=config is None or config.node_local,
        pinned_to=_interned(config.node if config else None),
        avoided_nodes=(config and config.avoided_nodes) or (),
        node=_interned(spec.get("nodeName")),
        ip=status.get("podIP"),
        grace_seconds=spec.get("terminationGracePeriodSeconds", 0),
        deletion_grace=metadata.get("deletionGracePeriodSeconds"),
        terminal=status.get("phase") in ("Succeeded", "Failed"),
        running=running,
        started=running or any("containerID" in container for container in containers),
        exit=_exit(status, config) or _lost_start(status, containers, conditions),
        disruption=_disruption(status, conditions.get("DisruptionTarget")),
        stuck=_crashing_sidecar(status) or _stuck(containers),
        has_pulled=names.PULL_LABEL in labels and _has_pulled(status),
        scheduled=_condition(conditions.get("PodScheduled")),
        cleared=_condition(conditions.get(names.CLEARED_CONDITION)),
        disk=_condition(conditions.get(names.DISK_CONDITION)),
        ready=_condition(conditions.get("Ready")),
    )


def _truncated(text: str | None) -> str | None:
    """Anybody may have edited the annotation, and its value must still fit in status."""
    return text and text[:WORD_LIMIT]


def _interned(text: str | None) -> str | None:
    return intern(text) if text else None


def _condition(condition: Json | None) -> PodCondition | None:
    if condition is None:
        return None
    since = condition.get("lastTransitionTime")
    return PodCondition(
        condition["status"] == "True",
        intern(condition.get("reason", "")[:WORD_LIMIT]),
        intern(condition.get("message", "")),
        parse_time(since) if since else 0,
    )


def _image_edited(managed_fields: list[Json]) -> bool:
    """An edit moves the image field to another manager. A rewrite at admission does not."""
    ours: set[str] = set()
    theirs: set[str] = set()
    for entry in managed_fields:
        spec = entry.get("fieldsV1", {}).get("f:spec", {})
        for kind in ("f:containers", "f:initContainers"):
            images = (key for key, fields in spec.get(kind, {}).items() if "f:image" in fields)
            (ours if entry.get("manager") == names.MANAGER else theirs).update(images)
    return not theirs <= ours


def _exit(status: Json, config: PodConfig | None) -> Exit | None:
    ended = [
        container
        for container in status.get("containerStatuses", ())
        if config is None or container["name"] in config.containers
    ]
    if status.get("phase") == "Failed":
        init = status.get("initContainerStatuses", ())
        ended += [c for c in init if c["state"].get("terminated", {}).get("exitCode")]
    for container in ended:
        state = container["state"].get("terminated")
        if state and state.get("reason") != "ContainerStatusUnknown":  # that one never ran
            return Exit(
                container=container["name"],
                exit_code=state["exitCode"],
                reason=state.get("reason", ""),
                message=state.get("message", "").strip()[-MESSAGE_LIMIT // 2 :],
            )
    return None


def _lost_start(status: Json, containers: list[Json], conditions: Json) -> Exit | None:
    """The kubelet makes no second sandbox for a pod that has a container, and leaves it Pending."""
    has_sandbox = conditions.get("PodReadyToStartContainers", {}).get("status") != "False"
    made = [container["name"] for container in containers if "containerID" in container]
    if has_sandbox or not made or status.get("phase") != "Pending":
        return None
    code, reason = LOST_WITH_NODE
    return Exit(container=made[0], exit_code=code, reason=reason, message="")


def _disruption(status: Json, target: Json | None) -> str | None:
    source = status if status.get("phase") == "Failed" and "reason" in status else target
    return f"{source.get('reason')}: {source.get('message', '')}" if source else None


def _stuck(containers: list[Json]) -> ConditionReason | None:
    for container in containers:
        waiting = container["state"].get("waiting", {})
        if (reason := waiting.get("reason")) and reason not in _ROUTINE_WAITS:
            is_pull = reason in _PULL_FAILURES
            return ConditionReason(
                Reason.IMAGE_PULL_FAILED if is_pull else Reason.CONTAINER_NOT_STARTED,
                f"{reason}: {waiting.get('message', '')}",
            )
    return None


def _crashing_sidecar(status: Json) -> ConditionReason | None:
    """Only sidecars restart. One crash may be chance, so it takes two."""
    for sidecar in status.get("initContainerStatuses", ()):
        state = sidecar["state"]
        end = state.get("terminated") or sidecar.get("lastState", {}).get("terminated")
        crashes = sidecar.get("restartCount", 0) + ("running" not in state)
        # Once the pod has started, the count may be of crashes long ago.
        backs_off = state.get("waiting", {}).get("reason") == "CrashLoopBackOff"
        holds_up_start = status["phase"] == "Pending" and not sidecar.get("ready")
        if end and crashes >= 2 and (backs_off or holds_up_start):
            message = f"sidecar {sidecar['name']} keeps exiting with code {end['exitCode']}"
            words = end.get("message", "").strip()[-_SIDECAR_WORDS:] or end.get("reason", "")
            return ConditionReason(Reason.CRASH_LOOP, f"{message}\n{words}")
    return None


def _has_pulled(status: Json) -> bool:
    """A pod that the kubelet turned away never will, so that ends the wait too."""
    states = [
        container["state"]
        for container in status.get("containerStatuses", ())
        if container["name"].startswith(names.PULL_CONTAINER_PREFIX)
    ]
    # Any other wait, such as CreateContainerError, comes after the pull.
    waits = (state.get("waiting", {}).get("reason") for state in states)
    pulling = any(wait in (*_ROUTINE_WAITS, *_PULL_FAILURES) for wait in waits)
    return status.get("phase") == "Failed" or (bool(states) and not pulling)
