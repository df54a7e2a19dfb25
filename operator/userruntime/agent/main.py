"""Wires the node agent together."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from prometheus_client import REGISTRY

from userruntime.agent.cgroups import has_cgroup
from userruntime.agent.data_node import DataNodeReconciler
from userruntime.agent.disk_guard import DiskGuard
from userruntime.agent.metrics import DiskMetrics
from userruntime.agent.reconciler import ClearanceReconciler
from userruntime.agent.roots import AgentVolumes
from userruntime.api.settings import Settings
from userruntime.kube.api import Api
from userruntime.kube.credentials import Credentials
from userruntime.kube.resources import DATA_NODES, PODS, PROFILES
from userruntime.manager.informer import Informer
from userruntime.manager.metrics import count_request
from userruntime.manager.serve import run, serve


def main() -> None:
    os.umask(0)  # files get exactly the mode that we name
    if not has_cgroup(AgentVolumes.cgroups, os.environ["POD_UID"]):
        raise SystemExit(
            "cannot find this pod's own cgroup under the node's /sys/fs/cgroup, so the agent"
            " could not tell when a force-deleted pod has ended"
        )
    run(_serve_node)


async def _serve_node() -> None:
    settings, node = Settings.from_environment(), os.environ["NODE_NAME"]
    credentials = await Credentials.load()
    async with Api(credentials, agent="userruntime-agent", middlewares=[count_request]) as api:
        agent = ClearanceReconciler(api, settings, node, AgentVolumes())
        reporter = DataNodeReconciler(api, settings, node, agent.roots)
        guard = DiskGuard(api, agent.roots, agent.pods, reporter.profiles)
        informers = [
            Informer(api, PROFILES, reporter.profiles),
            Informer(api, DATA_NODES, reporter.reports),
            *(
                Informer(api, PODS, pods, namespace=name, field_selector=f"spec.nodeName={node}")
                for name, pods in agent.pods.items()
            ),
        ]
        disks = DiskMetrics(api, agent.roots, node)
        REGISTRY.register(disks)
        await serve(informers, partial(_work, [agent.run, reporter.run, guard.run], disks))


async def _work(reconcilers: Iterable[Callable[[], Awaitable[None]]], disks: DiskMetrics) -> None:
    measuring = disks.run(
        interval=float(os.environ["USAGE_INTERVAL_SECONDS"]),
        files_per_second=int(os.environ["USAGE_FILES_PER_SECOND"]),
    )
    await asyncio.gather(*(run_one() for run_one in reconcilers), measuring)
