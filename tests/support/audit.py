"""Counts writes where they land: in the API server's audit log."""

import json
from datetime import datetime


class Audit:
    """The write requests of the operator and the agent from now on, Lease renewals aside."""

    def __init__(self, path):
        self._path = path
        self._start = path.stat().st_size

    def _entries(self):
        with self._path.open("rb") as log:
            log.seek(self._start)
            return [json.loads(line) for line in log if line.endswith(b"\n") and line[:2] == b'{"']

    def evictions(self):
        """Anybody's that succeeded: the pod's name, when the request came, and when it was done."""
        times = ("requestReceivedTimestamp", "stageTimestamp")
        return [
            (
                entry["objectRef"]["name"],
                *(datetime.fromisoformat(entry[key]).timestamp() for key in times),
            )
            for entry in self._entries()
            if entry.get("objectRef", {}).get("subresource") == "eviction"
            and entry["responseStatus"]["code"] == 201
        ]

    def writes(self, containing=""):
        return [
            _describe(entry)
            for entry in self._entries()
            if entry["user"]["username"].endswith(("userruntime-operator", "userruntime-agent"))
            and entry["objectRef"]["resource"] != "leases"
            and containing in entry["objectRef"].get("name", "")
        ]


def _describe(entry):
    target = entry["objectRef"]
    resource = "/".join(filter(None, (target["resource"], target.get("subresource"))))
    dry_run = " (dry run)" if "dryRun" in entry["requestURI"] else ""
    return f"{entry['verb']} {resource}{dry_run}"
