"""`status`: all that is known about one user."""

import time
from collections.abc import Iterator, Sequence

from userruntime.api.home import Home
from userruntime.api.meta import READY, find_condition
from userruntime.api.profile import RuntimeProfile
from userruntime.api.reasons import Refusal
from userruntime.api.runtime import UserRuntime
from userruntime.api.schema import Json
from userruntime.api.stored import read_stored
from userruntime.api.times import format_time
from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.nodes.usage import disk_use
from userruntime.cli.runtime import targets
from userruntime.cli.runtime.summary import relative, summarize
from userruntime.client import state
from userruntime.kube.homes import find_home
from userruntime.kube.resources import PODS, PROFILES
from userruntime.mounts.paths import is_identity
from userruntime.mounts.planner import HostMount, plan_mounts
from userruntime.mounts.profiles import assume_valid
from userruntime.pod.observed import read_pod

_EXIT_LINES_SHOWN = 3


async def status(cluster: Cluster, target: str, with_disk: bool, disk_seconds: float | None) -> int:
    now, problems = time.time(), []
    with output.Progress(f"user {target}") as progress:
        user, bodies, home = await _find_user(cluster, target)
        runtimes = [await _details(cluster, state.read_runtime(body), now) for body in bodies]
        data: Json = {
            "user": user,
            "home": home and {"name": home.name, "node": home.node},
            "diskBytes": None,
            "runtimes": runtimes,
        }
        if with_disk:
            progress.say("measuring disk use")
            node = home.node if home else None
            use = await disk_use(cluster, [node], disk_seconds, user)
            data["diskBytes"], problems = use.of(user, node), use.problems
    output.show(cluster.flags, data, _lines(data, now))
    for problem in problems:
        output.remark(f"warning: disk use is missing: {problem}")
    return 0


async def _find_user(cluster: Cluster, target: str) -> tuple[str, list[Json], Home | None]:
    """A user comes before a runtime of that name. One with no runtime may still have a home."""
    bodies, home = await targets.runtimes_of(cluster, target), await _home(cluster, target)
    if bodies or home:
        return target, bodies, home
    user = (await targets.resolve(cluster, target))["spec"]["user"]
    return user, await targets.runtimes_of(cluster, user), await _home(cluster, user)


async def _home(cluster: Cluster, user: str) -> Home | None:
    return await find_home(cluster.api, user) if is_identity(user) else None


async def _details(cluster: Cluster, runtime: UserRuntime, now: float) -> Json:
    mounts = [
        {"name": "workspace" if mount.is_workspace else mount.name, "hostPath": mount.host_path}
        | {"mountPath": mount.mount_path, "readOnly": mount.read_only}
        for mount in await _mounts(cluster, runtime)
    ]
    last_exit = runtime.status.last_exit
    return summarize(runtime, now) | {
        "quota": runtime.status.disk and runtime.status.disk.as_json(),
        "mounts": mounts,
        "replacements": _replacements(runtime),
        "lastExit": last_exit and last_exit.as_json(),
    }


async def _mounts(cluster: Cluster, runtime: UserRuntime) -> Sequence[HostMount]:
    """Those that its pod has or, with no pod, those that the next one would get."""
    pod = await cluster.api.find(PODS.path(cluster.namespace, runtime.metadata.name))
    if pod and pod["metadata"]["uid"] == runtime.status.pod_uid:
        return read_pod(pod).host_mounts
    body = await cluster.api.find(PROFILES.path(name=runtime.spec.profile_name))
    profile = body and read_stored(RuntimeProfile, body)
    ready = profile and find_condition(profile.status.conditions, READY)
    if not (profile and ready and ready.status == "True"):
        return []
    try:
        return [mount.host_mount for mount in plan_mounts(assume_valid(profile), runtime.spec)]
    except Refusal:
        return []


def _replacements(runtime: UserRuntime) -> list[Json]:
    """Newest first."""
    last = runtime.status.replacement
    found = [(last.started_at, last.cause, last.message)] if last else []
    found += ((past.at, past.cause, past.message) for past in runtime.status.history or ())
    return [{"at": format_time(at), "cause": cause, "message": text} for at, cause, text in found]


def _lines(data: Json, now: float) -> Iterator[str]:
    home, disk = data["home"], data["diskBytes"]
    yield from _field("User", [data["user"]])
    yield from _field("Home", [f"{home['node']} (userhome/{home['name']})" if home else "none"])
    yield from _field("Disk", [] if disk is None else [output.size(disk)])
    yield from _field("Runtimes", [] if data["runtimes"] else ["none"])
    for runtime in data["runtimes"]:
        yield ""
        for title, values in _runtime_fields(runtime, now).items():
            yield from _field(title, [value for value in values if value])


def _runtime_fields(runtime: Json, now: float) -> dict[str, Sequence[str | None]]:
    held, active, waiting = runtime["heldUntil"], runtime["lastActive"], runtime["waiting"]
    hold = "until its work ends" if runtime["held"] else "none"
    mounts = [
        (
            mount["name"],
            "ro" if mount["readOnly"] else "rw",
            " at ".join(dict.fromkeys([mount["hostPath"], mount["mountPath"]])),
        )
        for mount in runtime["mounts"]
    ]
    replacements = [
        (relative(replacement["at"], now), replacement["cause"], replacement["message"])
        for replacement in runtime["replacements"]
    ]
    return {
        "Runtime": [runtime["name"]],
        "Agent": [runtime["agent"]],
        "Profile": [runtime["profile"]],
        "State": [f"{runtime['state']}: {runtime['message']}"],
        "Node": [runtime["node"]],
        "Hold": [f"ends {relative(held, now)}, at {held}" if held else hold],
        "Quota": [runtime["quota"] and "{used} of {limit}".format(**runtime["quota"])],
        "Active": [active and relative(active, now)],
        "Waiting": [waiting and f"{waiting['cause']}: {waiting['message']}"],
        "Mounts": _aligned(mounts),
        "Replaced": _aligned(replacements),
        "Last exit": _exit_lines(runtime["lastExit"]) if runtime["lastExit"] else [],
    }


def _exit_lines(ended: Json) -> list[str]:
    reason = f" ({ended['reason']})" if ended["reason"] else ""
    first = f"container {ended['container']}, code {ended['exitCode']}{reason}"
    return [first, *ended["message"].splitlines()[-_EXIT_LINES_SHOWN:]]


def _aligned(rows: Sequence[tuple[str, str, str]]) -> list[str]:
    return output.table(["", "", ""], rows)[1:]


def _field(title: str, values: Sequence[str]) -> Iterator[str]:
    for index, value in enumerate(values):
        yield f"{'' if index else f'{title}:':<12}{value}"
