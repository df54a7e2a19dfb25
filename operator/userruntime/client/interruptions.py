"""Tells a command that died with its pod from one that failed by itself."""

import asyncio
from contextlib import suppress

from userruntime.api.reasons import Cause, ConditionReason
from userruntime.client.failures import as_client_errors
from userruntime.client.pod import Pod
from userruntime.errors import ClientError, ClusterError, ExecFailed, Interrupted, PodGone
from userruntime.pod.observed import read_pod

KILLED = 137
_BY_SIGNAL = 128
# The kubelet reports a container's end within a second or two, and the operator then says why.
_REPORT_SECONDS = 5
_PROBE_SECONDS = 2
_POLL_SECONDS = 0.1


async def raise_if_interrupted(pod: Pod, exit_code: int | None) -> None:
    """For a command that has ended. It has no exit code if its connection was lost."""
    if exit_code is not None and exit_code < _BY_SIGNAL:
        return
    try:
        why = await _find_cause(pod, was_killed=exit_code in (None, KILLED))
    except ClusterError as error:
        why = pod.holds.why_gone
        if not why and exit_code == KILLED:
            raise ExecFailed(f"the command was killed, perhaps with its pod; {error}") from error
    if why:
        raise Interrupted(*why)


async def _find_cause(pod: Pod, *, was_killed: bool) -> ConditionReason | None:
    """The operator's word for it if that comes in time, and else what the pod shows."""
    shown = await _ending_of(pod)
    if not (shown or pod.holds.why_gone) and (not was_killed or await _runs_commands(pod)):
        return None
    with suppress(TimeoutError):
        async with asyncio.timeout(_REPORT_SECONDS):
            while not pod.holds.why_gone:
                await asyncio.sleep(_POLL_SECONDS)
                with as_client_errors():
                    await pod.holds.refresh()
    return pod.holds.why_gone or shown or await _ending_of(pod)


async def _ending_of(pod: Pod) -> ConditionReason | None:
    try:
        observed = read_pod(await pod.check())
    except PodGone:
        return ConditionReason(Cause.POD_DELETED, "the pod was deleted")
    has_ended = observed.exit or observed.terminal
    return ConditionReason(Cause.POD_ENDED, "the pod has ended") if has_ended else None


async def _runs_commands(pod: Pod) -> bool:
    """Proof that the container lives. False also for an image that has no shell."""
    with suppress(ClientError, TimeoutError):
        async with asyncio.timeout(_PROBE_SECONDS):
            pod.background.finish((await pod.open_shell(forks=False)).close())
            return True
    return False
