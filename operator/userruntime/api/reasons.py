"""Every reason that a condition or an Event can carry, and the error that carries one."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """The reasons of a UserRuntime's conditions."""

    RUNNING = "Running"
    CURRENT = "Current"

    # Stopped on purpose.
    IDLE = "Idle"
    SUSPENDED = "Suspended"

    # Stopped for what it wrote. It is woken as an idle one is.
    QUOTA_EXCEEDED = "QuotaExceeded"
    DISK_FULL = "DiskFull"

    # On the way.
    STARTING = "Starting"
    STOPPING = "Stopping"
    REPLACING = "Replacing"
    NOT_READY = "NotReady"
    PULLING_IMAGE = "PullingImage"
    SETUP_FAILED = "SetupFailed"
    UNSCHEDULABLE = "Unschedulable"
    WAITING_FOR_NODE_AGENT = "WaitingForNodeAgent"
    WAITING_FOR_PREVIOUS_POD = "WaitingForPreviousPod"
    WAITING_FOR_DATA_NODES = "WaitingForDataNodes"
    MOVING = "Moving"

    # Somebody has to fix something.
    PROFILE_NOT_FOUND = "ProfileNotFound"
    INVALID_PROFILE = "InvalidProfile"
    NAMESPACE_NOT_ALLOWED = "NamespaceNotAllowed"
    INVALID_MOUNTS = "InvalidMounts"
    INVALID_SPEC = "InvalidSpec"
    NAME_CONFLICT = "NameConflict"
    POD_REJECTED = "PodRejected"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    CONTAINER_NOT_STARTED = "ContainerNotStarted"
    CRASH_LOOP = "CrashLoop"
    UNSAFE_DIRECTORY = "UnsafeDirectory"
    DIRECTORY_NOT_WRITABLE = "DirectoryNotWritable"
    DATA_MISSING = "DataMissing"
    DATA_CONFLICT = "DataConflict"
    NODE_UNAVAILABLE = "NodeUnavailable"

    TEMPLATE_FAILED = "TemplateFailed"
    MALFORMED_TIME = "MalformedTime"
    NEAR_QUOTA = "NearQuota"
    OVER_QUOTA = "OverQuota"


# Waiting does not help with these: they set `Stalled`, and clients fail at once.
FINAL_REASONS = frozenset(
    {
        Reason.PROFILE_NOT_FOUND,
        Reason.INVALID_PROFILE,
        Reason.NAMESPACE_NOT_ALLOWED,
        Reason.INVALID_MOUNTS,
        Reason.INVALID_SPEC,
        Reason.NAME_CONFLICT,
        Reason.POD_REJECTED,
        Reason.IMAGE_PULL_FAILED,
        Reason.CONTAINER_NOT_STARTED,
        Reason.CRASH_LOOP,
        Reason.UNSAFE_DIRECTORY,
        Reason.DIRECTORY_NOT_WRITABLE,
        Reason.DATA_MISSING,
        Reason.DATA_CONFLICT,
        Reason.NODE_UNAVAILABLE,
    }
)


DISK_STOPS = (Reason.QUOTA_EXCEEDED, Reason.DISK_FULL)


class Cause(StrEnum):
    """Why a pod is replaced."""

    SPEC_CHANGED = "SpecChanged"
    POD_TAMPERED = "PodTampered"
    HOME_MOVED = "HomeMoved"
    CLEARED_LATE = "ClearedLate"
    ACCESS_REVOKED = "AccessRevoked"
    RESTART_REQUESTED = "RestartRequested"
    PROFILE_CHANGED = "ProfileChanged"
    LIFETIME_REACHED = "LifetimeReached"
    ROLLED_BACK = "RolledBack"
    POD_ENDED = "PodEnded"
    POD_DELETED = "PodDeleted"


class ProfileReason(StrEnum):
    """The reasons of a RuntimeProfile's conditions."""

    VALID = "Valid"
    COMPLETE = "Complete"
    PROGRESSING = "Progressing"
    PAUSED = "Paused"
    HELD = "Held"
    NODE_BLOCKED = "NodeBlocked"
    HALTED = "Halted"
    WAITING_FOR_DATA_NODES = "WaitingForDataNodes"


class ClearanceReason(StrEnum):
    """The node agent's reasons for a pod that passed its checks. Its refusals use `Reason`."""

    CLEARED = "Cleared"
    CLEARED_LATE = "ClearedLate"


class ConditionReason(NamedTuple):
    """The reason and message of a condition."""

    reason: str
    message: str


class Refusal(Exception):
    """Raised where a pod cannot be planned or started safely. It ends up in a condition."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message

    @property
    def condition(self) -> ConditionReason:
        return ConditionReason(self.reason, self.message)
