"""The chart, through the real helm."""

import json

import yaml

from dev import tools
from dev.shell import REPOSITORY, run
from tests.support.kube import SYSTEM_NAMESPACE

CHART = REPOSITORY / "manifests/chart"


def _flags(values):
    return [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]


def render(*kinds, flags=(), **values):
    """The chart's objects of these kinds."""
    arguments = ("template", "userruntime", CHART, f"--namespace={SYSTEM_NAMESPACE}")
    documents = yaml.load_all(
        run(tools.binary("helm"), *arguments, *flags, *_flags(values)), yaml.CSafeLoader
    )
    return [one for one in documents if one and one["kind"] in kinds]


class Release:
    def __init__(self, kubeconfig, namespace=SYSTEM_NAMESPACE):
        self._helm = (tools.binary("helm"), f"--kubeconfig={kubeconfig}", "-n", namespace)

    def install(self, *flags, chart=CHART, **values):
        """Or upgrade."""
        arguments = ("upgrade", "--install", "userruntime", chart, "--create-namespace")
        run(*self._helm, *arguments, *flags, *_flags(values))

    def uninstall(self, *flags):
        run(*self._helm, "uninstall", "userruntime", *flags)


def alert_rules():
    (group,) = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())["groups"]
    return group["rules"]
