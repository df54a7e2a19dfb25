"""Runs docs/getting-started.md as a reader would, and expects the output that it shows.

Every `console` block is run. The `sh` blocks start and stop the cluster, which `make test-e2e`
does for us. The page has its own profile, users and directories, so it can run beside other tests.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from dev import tools
from dev.shell import REPOSITORY, run
from tests.support.kube import NAMESPACE

PAGE = REPOSITORY / "docs/getting-started.md"
PROFILE, USERS, DIRECTORY = "tutorial", ("ada", "grace"), "/opt/mao-data/tutorial"
NODES_ON_THE_PAGE = ("node-1", "node-2")

# A command is one line, or goes on to the end of its here-document.
COMMAND = re.compile(r"^\$ (.*<<'END'\n(?:.*\n)*?END\n|.*\n)", re.MULTILINE)


class Step(NamedTuple):
    command: str
    output: str

    @property
    def exit_code(self):
        shown = re.search(r"^command terminated with exit code (\d+)$", self.output, re.MULTILINE)
        return int(shown[1]) if shown else 0


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL)


def steps():
    for block in blocks("console"):
        before, *parts = COMMAND.split(block)
        assert not before, f"output with no command: {before}"
        yield from map(Step, parts[::2], parts[1::2], strict=True)


def comparable(output, nodes):
    """The words of each line, without what differs from run to run: ages and node names."""

    def stable(word):
        if word in nodes:
            return "<node>"
        return "<age>" if re.fullmatch(r"(\d+[ms])+", word) else word

    return [" ".join(map(stable, line.split())) for line in output.splitlines()]


@pytest.fixture
def clean_slate(kube, disks):
    """Removes what the page creates, before and after: a failed or killed run stops half-way."""

    def remove():
        names = [f"user-{user}" for user in USERS]
        delete = ("delete", f"--namespace={NAMESPACE}", "--ignore-not-found")
        kube.kubectl(*delete, "userruntimes", *names, "--cascade=foreground")
        kube.delete("RuntimeProfile", PROFILE)
        for user, name in zip(USERS, names, strict=True):
            for kind, selector in (
                ("UserHome", f"spec.user={user}"),
                ("Event", f"involvedObject.name={name}"),
            ):
                for body in kube.list(kind, fieldSelector=selector):
                    kube.delete(kind, body["metadata"]["name"])
        for node in disks.nodes:
            disks.run(node, f"rm -rf {DIRECTORY}")

    remove()
    yield
    remove()


@pytest.mark.usefixtures("clean_slate")
def test_each_command_prints_what_the_page_shows(kube, tmp_path):
    programs = (tools.binary("kubectl").parent, Path(sys.executable).parent, os.environ["PATH"])
    environment = {
        **os.environ,
        "PATH": os.pathsep.join(map(str, programs)),
        "KUBECONFIG": str(kube.kubeconfig.resolve()),
        "KUBECACHEDIR": str(tmp_path / "kubectl-cache"),
    }
    nodes = [node["metadata"]["name"] for node in kube.list("Node")]
    found = list(steps())
    assert len(found) == len(re.findall(r"^\$ ", PAGE.read_text(), re.MULTILINE)) > 0

    for step in found:
        result = subprocess.run(
            ["sh", "-c", step.command],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=180,
        )
        transcript = f"$ {step.command}{result.stdout}"
        shown = comparable(step.output, NODES_ON_THE_PAGE)
        assert comparable(result.stdout, nodes) == shown, transcript
        assert result.returncode == step.exit_code, transcript


def test_the_make_targets_on_the_page_exist():
    commands = re.findall(r"^make (.+)", "".join(blocks("sh")), re.MULTILINE)
    assert commands
    for arguments in commands:
        run("make", "--dry-run", *arguments.split(), cwd=REPOSITORY)
