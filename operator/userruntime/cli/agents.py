"""Finds the node agents, and sends them requests."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

import orjson

from userruntime.api.node import read_node
from userruntime.api.schema import Json
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.errors import ExecFailed
from userruntime.kube.exec import Process, open_exec
from userruntime.kube.resources import NODES, PODS
from userruntime.pod.observed import read_pod

_RPC_COMMAND = ("userruntime-agent-rpc",)


class Agent(NamedTuple):
    """A ready node agent."""

    node: str
    pod: str


async def pods_of(cluster: Cluster, component: str) -> list[Json]:
    selector = f"app.kubernetes.io/name=userruntime,app.kubernetes.io/component={component}"
    path = PODS.path(cluster.flags.system_namespace)
    return [pod async for pod in cluster.api.list(path, labelSelector=selector)]


async def survey_agents(cluster: Cluster) -> dict[str, Agent | None]:
    """Each data node, with its agent if that is ready."""
    settings = await cluster.settings()
    labels = settings.data_node_selector
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    pods = [(read_pod(pod), pod["metadata"]["name"]) for pod in await pods_of(cluster, "agent")]
    ready = {pod.node: name for pod, name in pods if pod.is_ready and not pod.terminating}
    agents: dict[str, Agent | None] = {}
    async for node in cluster.api.list(NODES.path(), labelSelector=selector):
        name = node["metadata"]["name"]
        if (observed := read_node(node, settings)).is_data_node:
            usable = name in ready and observed.ready
            agents[name] = Agent(name, ready[name]) if usable else None
    return agents


async def require_agents(cluster: Cluster, nodes: Iterable[str]) -> list[Agent]:
    chosen = _choose(await survey_agents(cluster), nodes)
    if absent := [node for node, agent in chosen.items() if agent is None]:
        raise Problem(f"{absent[0]} has no ready agent")
    return list(filter(None, chosen.values()))


async def find_agents(
    cluster: Cluster, nodes: Sequence[str], *, just_one: bool = False
) -> list[Agent]:
    """For `--node`: those of the nodes given, or of every data node."""
    agents = await survey_agents(cluster)
    chosen = _choose(agents, nodes or agents)
    ready = list(filter(None, chosen.values()))
    if not ready:
        raise Problem("no node agent is ready; `kubectl userruntime doctor` may tell why")
    if not just_one and (absent := [node for node, agent in chosen.items() if agent is None]):
        raise Problem(f"{', '.join(absent)} has no ready agent; fix it, or pick others with --node")
    return ready[:1] if just_one else ready


def _choose(agents: dict[str, Agent | None], nodes: Iterable[str]) -> dict[str, Agent | None]:
    names = sorted(set(nodes))
    if unknown := [node for node in names if node not in agents]:
        raise Problem(f"{unknown[0]} is not a data node; they are: {', '.join(agents)}")
    return {node: agents[node] for node in names}


class RpcCall:
    """One request to one agent: the data that we send, and the answers."""

    def __init__(self, node: str, process: Process) -> None:
        self.name = node
        self._process = process
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._stderr = b""
        self.listener = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        pending = bytearray()
        try:
            async for stream, data in self._process:
                if stream == "stderr":
                    self._stderr += data
                    continue
                pending += data
                if b"\n" in data:
                    *lines, pending = pending.split(b"\n")
                    for line in lines:
                        self._lines.put_nowait(bytes(line))
                        if line.startswith(b'{"error"'):
                            return  # with input unread, the end of the stream may never come
        finally:
            self._lines.put_nowait(b"")

    async def send(self, data: bytes) -> None:
        """An agent that has failed stops reading, so its answer must also end the wait."""
        writing = asyncio.create_task(self._process.write(data))
        await asyncio.wait([writing, self.listener], return_when=asyncio.FIRST_COMPLETED)
        if writing.cancel() or writing.exception():
            await self.answer()
            raise Problem(f"{self.name}: the connection was lost")

    async def answer(self) -> Any:
        line = await self._lines.get()
        if not line:
            self._lines.put_nowait(line)
            last_words = self._stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Problem(f"{self.name}: {last_words or self.listener.exception() or 'no answer'}")
        match orjson.loads(line):
            case {"error": error}:
                raise Problem(f"{self.name}: {error}")
            case answer:
                return answer["result"]


@asynccontextmanager
async def open_calls(
    cluster: Cluster, agents: Sequence[Agent], request: Json
) -> AsyncIterator[list[RpcCall]]:
    namespace, line = cluster.flags.system_namespace, orjson.dumps(request) + b"\n"
    async with AsyncExitStack() as stack:
        started = []
        for node, pod in agents:  # all are reached before any is asked
            opening = open_exec(
                cluster.api, namespace, pod, _RPC_COMMAND, container="agent", stdin=True
            )
            try:
                started.append(RpcCall(node, await stack.enter_async_context(opening)))
            except ExecFailed as error:
                raise Problem(f"{node}: {error}") from error
            stack.callback(started[-1].listener.cancel)
        await asyncio.gather(*(call.send(line) for call in started))
        yield started


async def ask_all(cluster: Cluster, agents: Sequence[Agent], request: Json) -> Json:
    """Each node's answer. A failure is raised only when all have finished."""
    async with open_calls(cluster, agents, request) as nodes:
        answers = await asyncio.gather(*(node.answer() for node in nodes), return_exceptions=True)
    if failures := [str(answer) for answer in answers if isinstance(answer, BaseException)]:
        raise Problem("; ".join(failures))
    return {node.name: answer for node, answer in zip(nodes, answers, strict=True)}
