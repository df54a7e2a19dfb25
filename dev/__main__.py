"""The commands behind the Makefile."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from dev import newcomer, tiers
from dev.cluster import cluster_in
from dev.deploy import deploy
from dev.generate import generate
from dev.shell import Failure


def main() -> None:
    commands: dict[str, Callable[[], object]] = {
        "cluster-up": lambda: cluster_in(options.directory, options.provider).up(options.nodes),
        "cluster-down": lambda: cluster_in(options.directory, "local").down(),
        "deploy": lambda: deploy(cluster_in(options.directory, "local")),
        "generate": lambda: generate(checking=False),
        "lint-generated": lambda: generate(checking=True),
        "lint-workflows": lambda: tiers.run_tier("actionlint", tiers.workflows),
        "test-integration": lambda: tiers.run_tier("the integration tests", tiers.integration),
        "test-kind": lambda: newcomer.make(*options.goals),
        "test-e2e": lambda: tiers.run_tier(
            "the end-to-end tests", lambda: tiers.end_to_end(options.directory, options.provider)
        ),
    }
    parser = argparse.ArgumentParser(prog="python -m dev", description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("goals", nargs="*")
    parser.add_argument("--directory", type=Path, default=Path(".cluster"))
    parser.add_argument("--provider", choices=["kind", "local"])
    parser.add_argument("--nodes", type=int, default=2)
    options = parser.parse_args()

    # Unwind as for Ctrl-C, so that a test cluster is stopped.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        commands[options.command]()
    except Failure as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
