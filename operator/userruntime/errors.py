"""What the client library raises. Each message is one line that names the cause."""


class ClientError(Exception):
    """The base of them all."""


class InvalidArgument(ClientError, ValueError):
    """The call can never work as it is written."""


class ClusterError(ClientError):
    """The API server refused a request, or (with no `code`) could not be reached."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class RuntimeNotFound(ClientError):
    """There is no UserRuntime of that name."""


class RuntimeSuspended(ClientError):
    """Somebody set spec.suspend. The client never undoes that."""


class RuntimeFailed(ClientError):
    """Waiting will not help. `reason` is one of the API's final reasons."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(f"{reason}: {message}")
        self.reason = reason
        self.message = message


class Unfinished(ClientError):
    """`exec` and `collect` add what the command had printed."""

    stdout = b""
    stderr = b""


class TimedOut(Unfinished, TimeoutError):
    """The runtime was not ready, or the command had not ended, in the time given."""


class PodGone(ClientError):
    """The pod was stopped or replaced. Nothing was started: ensure the runtime and call again."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the pod of UserRuntime {name} was stopped or replaced")


class ExecFailed(ClientError):
    """There is no exit code: the command did not start, or the connection was lost."""


class Interrupted(Unfinished, ExecFailed):
    """The pod ended under the call. Part of the work may be done, so do not simply repeat it."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(f"the call was cut short: {reason}: {message}")
        self.reason = reason
        self.message = message


class HoldLost(ClientError):
    """The pod was stopped or replaced during a `hold` block."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(f"the hold was lost: {reason}: {message}")
        self.reason = reason
        self.message = message


class OutputTooLarge(Unfinished):
    """A command printed more than may be collected in memory."""


class NoSuchProcess(ClientError):
    """No background process of that name was started in this pod."""


class ProcessExists(ClientError):
    """A background process of that name is still running."""


class FileError(ClientError):
    """A file could not be read or written."""


class DataNotHere(FileError):
    """This machine does not have the user's directories."""


class OverQuota(FileError):
    """The user's directories take up more than their quota. Nothing was written."""

    def __init__(self, used: str, limit: str) -> None:
        super().__init__(f"the user has {used} on the disk, and a quota of {limit}; delete files")


class PathError(FileError):
    """Its message has the path as it was given, and nothing else of the disk."""

    problem = ""

    def __init__(self, path: str, detail: str = "") -> None:
        super().__init__(f"{path!r} {self.problem}{detail}")
        self.path = path


class OutsideDirectories(PathError):
    problem = "is outside your directories"


class NoSuchFile(PathError):
    problem = "does not exist"


class NotAFile(PathError):
    problem = "is not a regular file"


class NotADirectory(PathError):
    problem = "is not a directory, or has a file in place of one"


class DirectoryNotEmpty(PathError):
    problem = "is a directory that is not empty"


class AccessDenied(PathError):
    problem = "is read-only, or its permissions deny access"


class FileTooLarge(PathError):
    problem = "is too large"
