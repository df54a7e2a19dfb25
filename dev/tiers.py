"""Runs the checks that need more than Python, and says loudly when one cannot run."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from dev import tools
from dev.cluster import LocalCluster, cluster_in
from dev.cluster.standalone import require_linux
from dev.deploy import deploy
from dev.shell import REPOSITORY, Argument, Failure, Unavailable, run, say

_NOTHING_SELECTED = 5  # pytest's exit status


def run_tier(name: str, tier: Callable[[], None]) -> None:
    try:
        tier()
    except Unavailable as reason:
        if os.environ.get("CI") == "true" and platform.machine() == "x86_64":
            raise Failure(f"{name} must run in CI on x86-64, but {reason}") from reason
        rule = "!" * 78
        print(f"\n{rule}\nNOT RUN: {name}, because {reason}\n{rule}\n", file=sys.stderr)


def workflows() -> None:
    run(tools.binary("actionlint"), cwd=REPOSITORY, show=True)


def integration() -> None:
    require_linux()
    for program in ("kube-apiserver", "etcd", "kubectl", "helm"):
        tools.binary(program)
    _pytest("tests/integration", "-n", "4", "--dist=worksteal", env={})
    # TLS and subprocesses are where a new Python differs.
    _pytest("tests/integration/login", env={}, python=_newest_python())


def _newest_python() -> Path:
    """In an environment of its own, with the package installed."""
    environment = REPOSITORY / f".venv/python-{tools.NEWEST_PYTHON}"
    say(f"Installing the package for Python {tools.NEWEST_PYTHON} into {environment}")
    if not (environment / "bin/pip").exists():
        python = tools.conda(tools.python_spec(tools.NEWEST_PYTHON)) / "bin/python"
        run(python, "-m", "venv", "--clear", environment)
    wanted = ("--editable=.", "pytest", "pytest-asyncio")
    run(environment / "bin/pip", "install", "--constraint=constraints.txt", *wanted, cwd=REPOSITORY)
    return environment / "bin/python"


def end_to_end(directory: Path, provider: str | None) -> None:
    if kubeconfig := os.environ.get("E2E_KUBECONFIG"):
        _end_to_end_tests({"E2E_KUBECONFIG": str(Path(kubeconfig).resolve())})
        return
    cluster_in(directory, provider).down()  # a run that was killed may have left one
    cluster = cluster_in(directory, provider)
    try:
        cluster.up(nodes=2)
        deploy(cluster)
        name = "E2E_LOCAL_CLUSTER" if isinstance(cluster, LocalCluster) else "E2E_KIND_CLUSTER"
        _end_to_end_tests({"E2E_KUBECONFIG": str(cluster.kubeconfig), name: str(cluster.directory)})
    finally:
        cluster.down()


def _end_to_end_tests(env: Mapping[str, str]) -> None:
    # The first run keeps two cores busy. Disruptive tests mostly wait, which leaves room.
    apart = "disruptive or own_cluster"
    _pytest("tests/e2e", "-m", f"not ({apart})", "-n", "4", "--dist=worksteal", env=env)
    _pytest("tests/e2e", "-m", apart, "-n", "2", "--dist=loadgroup", env=env)


def _pytest(*arguments: str, env: Mapping[str, str], python: Argument = sys.executable) -> None:
    status = subprocess.call(
        [python, "-m", "pytest", *arguments], cwd=REPOSITORY, env={**os.environ, **env}
    )
    # A filter such as PYTEST_ADDOPTS="-k drift" may leave one of the runs with no test.
    if status == _NOTHING_SELECTED and os.environ.get("PYTEST_ADDOPTS"):
        return
    if status != 0:
        raise Failure(f"pytest {' '.join(arguments)} ended with status {status}")
