"""Answers one request of the plugin.

A request is one line of JSON on stdin, and each answer is one on stdout. No change relies on
stdin's end, which not every path through the API server can signal.
"""

import os
import sys
from typing import Any, BinaryIO

import orjson

from userruntime.agent.cgroups import cgroup_version
from userruntime.agent.roots import AgentVolumes, Roots
from userruntime.agent.rpc.disks import describe_roots, describe_usage
from userruntime.agent.rpc.relocation import Relocation, locked
from userruntime.agent.rpc.share import Entry, Share
from userruntime.agent.rpc.unwritable import find_unwritable
from userruntime.api.profile import MountLayout
from userruntime.api.reasons import Refusal
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.pod.identity import template_identity

_COMMIT = b"commit\n"


def handle_request(roots: Roots, source: BinaryIO, sink: BinaryIO) -> None:
    def answer(**fields: Any) -> None:
        sink.write(orjson.dumps(fields, default=list, option=orjson.OPT_APPEND_NEWLINE))
        sink.flush()

    try:
        match orjson.loads(source.readline()):
            case {"task": "ls", "share": path, "path": names, "recursive": recursive}:
                answer(result=Share(roots, path).list(names, recursive=recursive))
            case {"task": "rm", "share": path, "path": names, "recursive": recursive}:
                answer(result=Share(roots, path).remove(names, recursive=recursive))
            case {"task": "put", "share": path, "entries": entries, "create": create}:
                upload = [Entry(*entry) for entry in entries]
                with Share(roots, path).stage(upload, source, create=create) as staged:
                    answer(result=staged.sha256)
                    if source.readline() != _COMMIT:
                        raise ValueError("the upload was called off")
                    staged.commit()
                answer(result=True)
            case {"task": "usage", "layouts": layouts} as request:
                answer(result=describe_usage(roots, layouts, request.get("seconds")))
            case {"task": "roots"}:
                answer(result=describe_roots(roots))
            case {"task": "cgroup_version"}:
                answer(result=cgroup_version(AgentVolumes.cgroups))
            case {"task": "unwritable", "profiles": profiles}:
                answer(
                    result={
                        name: _unwritable(roots, **profile) for name, profile in profiles.items()
                    }
                )
            case {"task": "relocate", "lock": subjects}:
                with locked(AgentVolumes.state, subjects):
                    answer(result=True)
                    for line in source:  # until the plugin hangs up
                        step = orjson.loads(line)
                        answer(result=getattr(Relocation(roots), step.pop("step"))(**step))
            case _:
                raise ValueError("the plugin and the node agent differ in version; upgrade one")
    except OSError as error:
        answer(error=f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    except (Refusal, ValueError) as error:
        answer(error=str(error))


def _unwritable(roots: Roots, layout: Json, template: Json) -> Json:
    return find_unwritable(roots, MountLayout.model_validate(layout), template_identity(template))


def main() -> None:
    os.umask(0)
    os.nice(10)  # pods that wait for the agent come first
    handle_request(
        Roots(Settings.from_environment(), AgentVolumes.roots, AgentVolumes.state),
        sys.stdin.buffer,
        sys.stdout.buffer,
    )
