"""Says in one reason and one message how a pod is doing, with the real cause of any trouble."""

from userruntime.api.meta import READY, find_condition
from userruntime.api.reasons import ConditionReason, Reason
from userruntime.pod.observed import ObservedPod
from userruntime.reconcile.placement import node_outage
from userruntime.reconcile.state import ObservedState

_AGENT_OVERDUE_SECONDS = 10

RUNNING = ConditionReason(Reason.RUNNING, "the pod is ready")
STARTING = ConditionReason(Reason.STARTING, "the pod is starting; if this lasts, see its Events")


def pod_health(state: ObservedState, pod: ObservedPod) -> ConditionReason:
    if outage := node_outage(state, pod.node or pod.pinned_to):
        return ConditionReason(Reason.NODE_UNAVAILABLE, outage)
    if pod.cleared and not pod.cleared.is_true:
        return ConditionReason(pod.cleared.reason, pod.cleared.message)
    if pod.is_ready:
        return RUNNING
    if pod.scheduled and not pod.scheduled.is_true:
        return ConditionReason(Reason.UNSCHEDULABLE, pod.scheduled.message)
    if pod.stuck:
        return first_words(state, READY, pod.stuck, pod)
    if (failure := state.setup_failure) and not pod.started:
        return first_words(state, READY, ConditionReason(Reason.SETUP_FAILED, failure), pod)
    if (overdue_at := agent_overdue_at(pod)) and state.now >= overdue_at:
        message = f"no node agent has cleared the pod; check that one runs on {pod.node}"
        return ConditionReason(Reason.WAITING_FOR_NODE_AGENT, message)
    status = state.runtime.status
    if pod.ready and status.pod_uid == pod.uid and status.first_ready_at:
        return ConditionReason(Reason.NOT_READY, pod.ready.message or "the pod is not ready")
    return STARTING


def agent_overdue_at(pod: ObservedPod) -> float | None:
    if pod.scheduled and pod.node and not pod.cleared and not pod.started:
        return pod.scheduled.since + _AGENT_OVERDUE_SECONDS
    return None


def first_words(
    state: ObservedState, kind: str, problem: ConditionReason, pod: ObservedPod
) -> ConditionReason:
    """The kubelet rewords a problem at each retry, and every change would cost a status write."""
    status = state.runtime.status
    last = find_condition(status.conditions, kind)
    is_known = last and last.reason == problem.reason and status.pod_uid == pod.uid
    if last and is_known and problem.reason != Reason.CONTAINER_NOT_STARTED:
        return ConditionReason(last.reason, last.message)
    return problem
