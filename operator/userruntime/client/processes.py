"""Named background processes. All that is known of them is in the pod, so any client finds them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from userruntime.api.names import digest
from userruntime.client import launch
from userruntime.client.deadline import Deadline
from userruntime.client.pod import Pod
from userruntime.errors import ExecFailed, InvalidArgument, NoSuchProcess, ProcessExists

_NAME = "[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_MISSING, _RUNNING = 82, 85


class ProcessOutput(NamedTuple):
    data: bytes
    """Stdout and stderr, as they were printed."""
    offset: int
    """Where the next read starts."""
    exit_code: int | None
    """Set when the process has ended and this is the last of its output."""


async def start(pod: Pod, deadline: Deadline, name: str, words: Sequence[str]) -> None:
    await _call(pod, deadline, "start", name, digest(f"{pod.namespace}/{pod.name}"), *words)


async def list_all(pod: Pod, deadline: Deadline) -> dict[str, int | None]:
    answer = (await _call(pod, deadline, "list", "all")).decode(errors="replace")
    rows = re.findall(rf"^({_NAME}) (\d{{0,3}})$", answer, re.MULTILINE)
    return {name: int(code) if code else None for name, code in rows}


async def read(pod: Pod, deadline: Deadline, name: str, offset: int, limit: int) -> ProcessOutput:
    if offset < 0 or limit < 1:
        raise InvalidArgument("the offset is 0 or more, and the limit 1 or more")
    answer = await _call(pod, deadline, "read", name, f"{offset:d}", f"{limit:d}")
    code, _, data = answer.partition(b"\n")
    is_last = code and len(data) < limit
    return ProcessOutput(data, offset + len(data), _exit_code(name, code) if is_last else None)


async def stop(pod: Pod, deadline: Deadline, name: str, grace: float) -> int:
    return _exit_code(name, await _call(pod, deadline, "stop", name, str(round(grace * 10))))


def _exit_code(name: str, text: bytes) -> int:
    if not re.fullmatch(rb"\d{1,3}\n?", text):
        raise ExecFailed(f"the pod's record of process {name!r} is damaged")
    return int(text)


async def _call(pod: Pod, deadline: Deadline, verb: str, name: str, *arguments: str) -> bytes:
    if not isinstance(name, str) or not re.fullmatch(_NAME, name):
        raise InvalidArgument(f"{name!r} is not a process name: use 1 to 64 of A-Z a-z 0-9 _ . -")
    # /tmp may be a mount that outlives the pod, or that the user's other pods have too.
    words = ["ur_process", f"/tmp/.userruntime-processes/{pod.uid}", verb, name, *arguments]
    result = await launch.run(pod, words, deadline, kill=verb != "start")
    if result.exit_code == _MISSING:
        raise NoSuchProcess(f"no process named {name!r} was started in this pod")
    if result.exit_code == _RUNNING:
        raise ProcessExists(f"a process named {name!r} is running")
    if result.exit_code:
        cause = " ".join(result.stderr[-500:].decode(errors="replace").split())
        raise ExecFailed(f"cannot {verb} process {name!r}: {cause}")
    return result.stdout
