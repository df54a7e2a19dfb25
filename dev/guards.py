"""Shows that the checks can fail: switches each guard off in a copy, and expects a test to fail."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from dev.shell import REPOSITORY, run, say


class Guard(NamedTuple):
    """A function that keeps a promise, a body for it that does not, and a test that notices."""

    name: str
    file: str
    function: str
    without: str
    tier: str
    test: str
    faults: str = ""
    """For the soak: a kind of fault and how many, as kind:number."""
    breach: str = ""
    """For the soak: what its judge must find."""
    runtimes: int = 6

    @property
    def path(self) -> Path:
        return Path("operator/userruntime", self.file)

    def switched_off(self) -> str:
        """The module's source, with the function's body replaced."""
        module = ast.parse((REPOSITORY / self.path).read_text())
        (function,) = (
            node
            for node in ast.walk(module)
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            and node.name == self.function
        )
        function.body = ast.parse(self.without).body
        return ast.unparse(module)


GUARDS = (
    Guard(
        "the UID precondition",
        "controller/executor.py",
        "_preconditions",
        'return {} if force else {"resourceVersion": str(pod.version)}',
        "integration",
        "a_late_stop_spares_a_newer_pod",
    ),
    Guard(
        "the symlink walk",
        "files/walk.py",
        "_open_directory",
        "return os.open(name, os.O_DIRECTORY, dir_fd=parent)",
        "unit",
        "a_symlink_is_named_and_never_followed",
    ),
    Guard(
        "the node pin",
        "reconcile/placement.py",
        "_pinned_node",
        "return profile.node",
        "simulation",
        "the_promises_hold",
    ),
    Guard(
        "the budget",
        "reconcile/pacing.py",
        "_has_slot",
        "return True",
        "simulation",
        "the_promises_hold",
    ),
    Guard(
        "the operator's wait for the old pod",
        "pod/observed.py",
        "finished",
        "return self.terminal",
        "simulation",
        "the_promises_hold",
    ),
    Guard(
        "the agent's wait for the old pod",
        "agent/reconciler.py",
        "_may_have_processes",
        "return False",
        "e2e",
        "starts_only_after_the_old_one_has_ended",
    ),
    Guard(
        "placing a user by the disks' reports",
        "mounts/inventory.py",
        "holders",
        "return []",
        "e2e",
        "random_faults",
        faults="rebuild:2",
        breach="starts on an empty or stale home",
        runtimes=20,  # a few may all be scheduled to their own nodes by chance
    ),
    Guard(
        "the wait for a hold",
        "reconcile/pacing.py",
        "_waits_for_hold",
        "return False",
        "e2e",
        "random_faults",
        faults="request_restart:20",
        breach="held jobs killed",
    ),
    Guard(
        "the check of a command that was killed",
        "client/interruptions.py",
        "raise_if_interrupted",
        "return",
        "e2e",
        "random_faults",
        faults="edit_runtime:50",
        breach="calls with a wrong result",
    ),
    Guard(
        "the way back from a bad edit",
        "pod/fallback.py",
        "fall_back",
        "return current",
        "e2e",
        "random_faults",
        faults="bad_edit:1",
        breach="users down for a bad edit",
    ),
)


def failing_test(guard: Guard) -> str | None:
    with tempfile.TemporaryDirectory(dir=REPOSITORY, prefix=".cluster-guards-") as scratch:
        copy = Path(scratch)
        for name in run("git", "ls-files", cwd=REPOSITORY).splitlines():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(REPOSITORY / name, copy / name)
        (copy / guard.path).write_text(guard.switched_off())
        command = ["pytest", f"tests/{guard.tier}"]
        if guard.tier == "e2e":
            command = ["dev", "test-e2e", "--provider=local"]
        environment = {name: value for name, value in os.environ.items() if "E2E_" not in name}
        environment["PYTHONPATH"] = str(copy / "operator")
        environment["PYTEST_ADDOPTS"] = f"--exitfirst -k {guard.test}"
        if guard.faults:
            environment["SOAK_KINDS"], environment["SOAK_FAULTS"] = guard.faults.split(":")
            environment["SOAK_RUNTIMES"] = str(guard.runtimes)
        output = subprocess.run(
            [sys.executable, "-m", *command],
            cwd=copy,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout
    if not re.search(r"\d+ (passed|failed)", output):
        sys.exit(f"{output}\nerror: no test ran for {guard.name}")
    if guard.breach and not re.search(rf"\b[1-9]\d* {guard.breach}", output):
        print(output)
        return None
    return next(
        (line.split()[1] for line in output.splitlines() if line.startswith("FAILED")), None
    )


def main() -> None:
    unnoticed = []
    for guard in GUARDS:
        if sys.argv[1:] and guard.function not in sys.argv[1:]:
            continue
        test = failing_test(guard)
        say(f"Without {guard.name}: {f'{test} fails' if test else 'NO TEST FAILS'}")
        unnoticed += [] if test else [guard.name]
    sys.exit(f"no test noticed the loss of {', '.join(unnoticed)}" if unnoticed else 0)


if __name__ == "__main__":
    main()
