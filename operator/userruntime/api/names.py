"""Names that live in users' clusters. Changing one breaks stored objects."""

import hashlib
import re

GROUP = "userruntime.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
MANAGER = "userruntime"
LEASE_NAME = "userruntime-operator"

# Annotations that clients set on a UserRuntime.
LAST_ACTIVE = f"{GROUP}/last-active"
BUSY_UNTIL = f"{GROUP}/busy-until"
RESTART_AT = f"{GROUP}/restart-at"
RESTART_NOW = f"{GROUP}/restart-now"
RELEASE_HOLDS = f"{GROUP}/release-holds"
HOLD_PREFIX = f"hold.{GROUP}/"

# Annotations that `move` sets on a UserHome, or on a RuntimeProfile that names a node.
MOVING_TO = f"{GROUP}/moving-to"
MOVED_TO = f"{GROUP}/moved-to"
MOVED_FROM = f"{GROUP}/moved-from"
MOVE_ANNOTATIONS = (MOVING_TO, MOVED_TO, MOVED_FROM)

# Annotations that the operator sets on a Pod.
MOUNT_FINGERPRINT = f"{GROUP}/mount-fingerprint"
RUNTIME_FINGERPRINT = f"{GROUP}/runtime-fingerprint"
PROFILE_FINGERPRINT = f"{GROUP}/profile-fingerprint"
POD_CONFIG = f"{GROUP}/brief"  # running pods carry this name

# Labels that the operator sets on a Pod.
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
PROFILE_LABEL = f"{GROUP}/profile"
HOME_LABEL = f"{GROUP}/home"
HELD_LABEL = f"{GROUP}/held"  # the chart's PodDisruptionBudget selects it
PULL_LABEL = f"{GROUP}/pulls-for"  # on a pod that only pulls a profile's images

# The Pod condition in which the node agent says whether the pod may start.
CLEARED_CONDITION = f"{GROUP}/Cleared"

# The Pod condition in which it reports disk use, or asks for the pod to be stopped.
DISK_CONDITION = f"{GROUP}/Disk"

PULL_CONTAINER_PREFIX = "pull-"

VOLUME_PREFIX = "userruntime-"
WORKSPACE_VOLUME_PREFIX = f"{VOLUME_PREFIX}workspace-"
CLEARANCE_VOLUME = f"{VOLUME_PREFIX}clearance"
CLEARANCE_HOST_DIRECTORY = "/run/userruntime"
CLEARANCE_MOUNT_PATH = "/.userruntime-clearance"

# The node agent leaves this file in each data root. A root without it is a disk that is not there.
DATA_ROOT_MARKER = ".userruntime-data-root"
DISK_RECORD = ".userruntime-disk.json"
OUR_FILE_PREFIX = ".userruntime-"
# Beside users' directories: copies that were set aside, and those that `move` is receiving.
ASIDE_DIRECTORY = ".userruntime-aside"
INCOMING_DIRECTORY = ".userruntime-incoming"

IDENTITY_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._@+-]*"

# What docker gives a container, and what the chart allows by default.
DOCKER_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_RAW"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}


def digest(text: str, length: int = 12) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def slug(text: str, length: int = 40) -> str:
    """The part of the text that an object name can hold. Not unique: add a digest."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:length].strip("-")


def home_name(user: str) -> str:
    return f"{slug(user)}-{digest(user)}"
