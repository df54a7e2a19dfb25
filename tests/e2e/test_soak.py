"""The promises under random faults. A short run by default; `make soak` sets a long one."""

import os
import re
import time
from pathlib import Path

import pytest

from tests.soak.callers import Callers
from tests.soak.faults import SLOW_WEIGHTS, WEIGHTS, Faults
from tests.soak.judge import judge, judge_bad_edits, judge_calls
from tests.soak.stage import Stage
from tests.soak.witness import Witness
from tests.support.audit import Audit
from tests.support.kube import SYSTEM_NAMESPACE
from tests.support.operator import Operator
from tests.support.system import stopped, wait_for_our_pods

pytestmark = pytest.mark.disruptive

SEED = int(os.environ.get("SOAK_SEED", "1"))
RUNTIMES = int(os.environ.get("SOAK_RUNTIMES", "6"))
# "all", or some names of faults.
_ALL, _CHOSEN = WEIGHTS | SLOW_WEIGHTS, os.environ.get("SOAK_KINDS", " ".join(WEIGHTS))
KINDS = _ALL if _CHOSEN == "all" else {kind: _ALL[kind] for kind in _CHOSEN.split()}
FAULTS = int(os.environ.get("SOAK_FAULTS", len(KINDS)))
# The long run checks the stated bound. The short one shares its machine, and only has to end.
CONVERGENCE_SECONDS = int(os.environ.get("SOAK_CONVERGENCE_SECONDS", "240"))
FLAT_MIB = 10


@pytest.fixture
def operators(kube, local_cluster, proxy, tmp_path):
    """Two replicas outside the cluster, where their traffic can pass through the proxy."""
    with stopped(kube, "operator"):
        pair = [
            Operator(kube, tmp_path / name, server=proxy.url) for name in ("survivor", "victim")
        ]
        pair[0].start()
        pair[1].start(lead=False)
        yield pair
        for operator in pair:
            operator.kill()
        kube.delete("Lease", "userruntime-operator", SYSTEM_NAMESPACE)


def memory_mib(kube, survivor):
    selectors = {"labelSelector": "app.kubernetes.io/component=agent"}
    (agent,) = kube.list("Pod", SYSTEM_NAMESPACE, fieldSelector="spec.nodeName=node-1", **selectors)
    command = ("exec", "-n", SYSTEM_NAMESPACE, agent["metadata"]["name"], "--")
    reports = {
        "operator": Path(f"/proc/{survivor.pid}/status").read_text(),
        "agent": kube.kubectl(
            *command, "python3", "-c", "print(open('/proc/1/status').read())"
        ).stdout,
    }
    return {
        part: int(re.search(r"VmRSS:\s*(\d+)", text)[1]) / 1024 for part, text in reports.items()
    }


@pytest.fixture
def stage(world, local_cluster, operators):
    stage = Stage(world, local_cluster, RUNTIMES)
    stage.set_up()
    yield stage
    stage.tear_down()


def test_the_promises_hold_under_random_faults(stage, proxy, operators):
    witness, memory_before = Witness(stage), memory_mib(stage.kube, operators[0])
    faults, callers = Faults(stage, proxy, operators, SEED), Callers(stage, SEED)
    audit, began = Audit(stage.cluster.audit_log), time.monotonic()
    try:
        faults.run(FAULTS, KINDS)
        ended = time.monotonic()
    finally:
        callers.stop()
    stage.wait_until_converged()
    convergence = time.monotonic() - ended
    wait_for_our_pods(stage.kube)
    witness.stop()

    logs, memory_after = stage.files("log"), memory_mib(stage.kube, operators[0])
    tokens = "".join(stage.files("calls").values())
    breaches = judge(logs, witness.snapshots, witness.lives, faults.causes)
    breaches |= judge_calls(callers.calls, tokens, callers.jobs, faults.forced, audit.evictions())
    breaches |= judge_bad_edits(stage.names, faults.probes)
    print(f"\nseed {SEED}: {RUNTIMES} runtimes, {FAULTS} faults in {ended - began:.0f} s")
    print(f"faults: {dict(faults.done)}")
    lines = sum(len(text.splitlines()) for text in logs.values())
    print(f"{len(witness.lives)} pods wrote {lines} lines")
    print(f"{len(callers.calls)} calls were answered, and {len(callers.jobs)} jobs were held")
    print(", ".join(f"{len(found)} {kind}" for kind, found in breaches.items()))
    print(f"converged {convergence:.0f} s after the last fault")
    for part, before in memory_before.items():
        print(f"{part}: {before:.1f} MiB before, {memory_after[part]:.1f} MiB after")

    assert {user for _, user in logs} == set(stage.names)
    assert callers.calls
    assert callers.jobs
    assert breaches == {kind: [] for kind in breaches}
    assert convergence <= CONVERGENCE_SECONDS
    assert all(memory_after[part] - memory_before[part] < FLAT_MIB for part in memory_before)
    assert not any("cannot reconcile" in operator.log.read_text() for operator in operators)
