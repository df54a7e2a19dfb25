"""Builds a Pod manifest: the template, the planned mounts, the node pin and safe defaults."""

from userruntime.api import names
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import WORD_LIMIT, Json
from userruntime.pod.config import PodConfig
from userruntime.pod.desired import DesiredPod, Placement, copy_json
from userruntime.pod.fingerprints import FINGERPRINT_ANNOTATIONS
from userruntime.pod.placeholders import containers_of

DEFAULT_ID = 1000
DEFAULT_GRACE_SECONDS = 10
_OUTAGE_TAINTS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")


def build_pod(desired: DesiredPod, *, token: str) -> Json:
    """`token` makes the clearance file's name unique to this pod."""
    template = copy_json(desired.template)
    spec = template["spec"]
    add_defaults(spec)
    _add_mounts(spec, desired, f"{names.CLEARANCE_HOST_DIRECTORY}/{token}")
    _place(spec, desired.placement)
    metadata = _metadata(template.get("metadata", {}), desired)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def owner_reference(runtime: UserRuntime) -> Json:
    return {
        "apiVersion": runtime.api_version,
        "kind": runtime.kind,
        "name": runtime.metadata.name,
        "uid": runtime.metadata.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def restart_request(runtime: UserRuntime) -> str | None:
    """The restart annotation in a form that status can hold, still unique to its value."""
    value = runtime.metadata.annotations.get(names.RESTART_AT)
    return names.digest(value, 64) if value and len(value) > WORD_LIMIT else value or None


def restart_is_forced(runtime: UserRuntime) -> bool:
    """restart-now repeats the value of restart-at, so that it applies to no later request."""
    annotations = runtime.metadata.annotations
    return annotations.get(names.RESTART_NOW, "") == annotations.get(names.RESTART_AT)


def _metadata(inherited: Json, desired: DesiredPod) -> Json:
    runtime, placement = desired.runtime, desired.placement
    config = PodConfig(
        user=runtime.spec.user,
        agent=runtime.spec.agent,
        containers=[container["name"] for container in desired.template["spec"]["containers"]],
        mounts={mount.host_mount.name: mount.options for mount in desired.mounts},
        node=placement.node,
        avoided_nodes=placement.avoided_nodes or None,
        node_local=desired.profile.spec.storage == "NodeLocal",
        recreated=placement.recreated,
        expects_data=placement.expects_data,
    )
    annotations = {
        "kubectl.kubernetes.io/default-container": config.containers[0],
        **inherited.get("annotations", {}),
        **dict(zip(FINGERPRINT_ANNOTATIONS, desired.fingerprints, strict=True)),
        names.POD_CONFIG: config.model_dump_json(exclude_none=True),
    }
    if request := restart_request(runtime):
        annotations[names.RESTART_AT] = request
    return {
        "name": runtime.metadata.name,
        "namespace": runtime.metadata.namespace,
        # The runtime's own labels are not copied: a GitOps tool would prune a pod that had them.
        "labels": {
            **inherited.get("labels", {}),
            names.MANAGED_BY_LABEL: names.MANAGER,
            names.PROFILE_LABEL: desired.profile.name,
            names.HOME_LABEL: names.home_name(runtime.spec.user),
        },
        "annotations": annotations,
        "ownerReferences": [owner_reference(runtime)],
    }


def add_defaults(spec: Json) -> None:
    spec["restartPolicy"] = "Never"
    spec.setdefault("automountServiceAccountToken", False)
    spec.setdefault("enableServiceLinks", False)
    spec.setdefault("shareProcessNamespace", True)
    spec.setdefault("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS)
    security = spec.setdefault("securityContext", {})
    security.setdefault("runAsUser", DEFAULT_ID)
    security.setdefault("runAsGroup", DEFAULT_ID)
    security.setdefault("seccompProfile", {"type": "RuntimeDefault"})
    for container in containers_of(spec):
        container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
        security = container.setdefault("securityContext", {})
        security.setdefault("allowPrivilegeEscalation", False)
        security.setdefault("capabilities", {}).setdefault("drop", ["ALL"])


def _add_mounts(spec: Json, desired: DesiredPod, clearance_path: str) -> None:
    host_mounts = desired.host_mounts
    spec["volumes"] = [
        *(
            {"name": mount.name, "hostPath": {"path": mount.host_path, "type": "Directory"}}
            for mount in host_mounts
        ),
        {"name": names.CLEARANCE_VOLUME, "hostPath": {"path": clearance_path, "type": "File"}},
        *spec.get("volumes", ()),
    ]
    main = spec["containers"][0]
    main["volumeMounts"] = [
        *({"name": mount.name, "mountPath": mount.mount_path} for mount in host_mounts),
        *main.get("volumeMounts", ()),
    ]
    read_only = {mount.name for mount in host_mounts if mount.read_only}
    for container in containers_of(spec):
        mounts = container.setdefault("volumeMounts", [])
        for mount in mounts:
            if mount["name"] in read_only:
                mount["readOnly"] = True
                mount.setdefault("recursiveReadOnly", "IfPossible")
        # The kubelet ignores a volume that no container mounts.
        mounts.append(
            {
                "name": names.CLEARANCE_VOLUME,
                "mountPath": names.CLEARANCE_MOUNT_PATH,
                "readOnly": True,
            }
        )


def _place(spec: Json, placement: Placement) -> None:
    if placement.node_selector:
        spec["nodeSelector"] = {**spec.get("nodeSelector", {}), **placement.node_selector}

    # An eviction from a silent node would free the name while the old container may still write.
    tolerations = spec.setdefault("tolerations", [])
    chosen = [toleration.get("key") for toleration in tolerations]
    tolerations += [
        {"key": taint, "operator": "Exists", "effect": "NoExecute"}
        for taint in _OUTAGE_TAINTS
        if taint not in chosen
    ]

    if placement.preferred_node:
        affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
        field = {"key": "metadata.name", "operator": "In", "values": [placement.preferred_node]}
        preferences = affinity.setdefault("preferredDuringSchedulingIgnoredDuringExecution", [])
        preferences.append({"weight": 100, "preference": {"matchFields": [field]}})

    # A field requirement takes exactly one value.
    rules = [("In", placement.node)] if placement.node else []
    rules += [("NotIn", node) for node in placement.avoided_nodes]
    if rules:
        affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
        required = affinity.setdefault("requiredDuringSchedulingIgnoredDuringExecution", {})
        required["nodeSelectorTerms"] = required.get("nodeSelectorTerms") or [{}]
        fields = [{"key": "metadata.name", "operator": op, "values": [node]} for op, node in rules]
        for term in required["nodeSelectorTerms"]:  # terms are alternatives: each needs them
            term.setdefault("matchFields", []).extend(fields)
