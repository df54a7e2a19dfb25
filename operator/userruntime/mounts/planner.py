"""The mount planner. Nothing else builds a host path."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from userruntime.api.names import WORKSPACE_VOLUME_PREFIX, digest
from userruntime.api.reasons import Reason, Refusal
from userruntime.api.runtime import RuntimeSpec
from userruntime.mounts import paths

if TYPE_CHECKING:  # the plugin starts sooner without them
    from userruntime.api.profile import Mount, RuntimeProfile
    from userruntime.mounts.profiles import ValidatedProfiles, ValidProfile


class HostMount(NamedTuple):
    """One host directory as a container sees it: all that the mount fingerprint covers."""

    name: str
    host_path: str
    mount_path: str
    read_only: bool

    @property
    def is_workspace(self) -> bool:
        return self.name.startswith(WORKSPACE_VOLUME_PREFIX)

    def __str__(self) -> str:
        return f"workspace {self.host_path}" if self.is_workspace else f"mount {self.name}"


class DirectoryOptions(NamedTuple):
    """How the node agent creates and checks a mount's directory."""

    mode: str = "0755"
    create: bool = True
    user_depth: int = 0
    """How many leading segments make the user's own directory; 0 if it is shared."""


class PlannedMount(NamedTuple):
    """A mount, with what the node agent needs to prepare it."""

    host_mount: HostMount
    options: DirectoryOptions

    @property
    def user_directory(self) -> str | None:
        """The user's own directory that this mount is or lies in. None if it is shared."""
        depth = self.options.user_depth
        return paths.join(paths.split(self.host_mount.host_path)[:depth]) if depth else None


def plan_mounts(profile: ValidProfile, runtime: RuntimeSpec) -> tuple[PlannedMount, ...]:
    """Every mount of the runtime's pod. Refuses the whole plan rather than drop one."""
    if reserved := _reserved_name(profile.spec.reserved_names, runtime.user, runtime.agent):
        raise _refuse(f"{reserved!r} is a reserved name in RuntimeProfile {profile.name}")
    planned = list(_profile_mounts(profile, runtime))
    if len(planned) < len(profile.spec.mounts):
        raise _refuse(f"RuntimeProfile {profile.name} mounts {paths.AGENT}; set spec.agent")
    planned += (_workspace(profile, runtime.user, path) for path in requested_workspaces(runtime))

    taken: dict[str, HostMount] = {}
    for mount, _ in planned:
        if (other := taken.setdefault(mount.mount_path, mount)) is not mount:
            raise _refuse(f"{mount} and {other} have the container path {mount.mount_path}")
        if any(len(name.encode()) > paths.SEGMENT_BYTES for name in mount.host_path.split("/")):
            raise _refuse(f"{mount} has a name longer than {paths.SEGMENT_BYTES} bytes")
    return tuple(sorted(planned))


def shared_host_path(profile: RuntimeProfile, mount: Mount, agent: str | None) -> str:
    """The directory of a mount that has no {user}, as a runtime of this agent gets it."""
    name, layout = profile.metadata.name, profile.status.accepted
    pattern = paths.normalize(mount.host_path)
    # Only an accepted layout is known to keep this path apart from users' own directories.
    if layout is None or pattern not in (accepted.path for accepted in layout.paths):
        raise _refuse(f"the operator has not accepted {pattern}; see RuntimeProfile {name}")
    if paths.AGENT not in pattern:
        return pattern
    if not agent or not paths.is_identity(agent):
        raise _refuse(f"mount {mount.name} is {pattern}; pass an agent's name as --agent")
    if _reserved_name([*layout.reserved_names, *profile.spec.reserved_names], agent):
        raise _refuse(f"{agent!r} is a reserved name in RuntimeProfile {name}")
    return _fill(paths.split(pattern), {paths.AGENT: agent})


def above_users(own: PlannedMount) -> PlannedMount:
    """The directory that holds every user's copy of this mount. No pod is ever given it."""
    mount, options = own
    path = paths.join(paths.split(mount.host_path)[: options.user_depth - 1])
    return PlannedMount(HostMount(mount.name, path, path, read_only=False), DirectoryOptions())


def requested_workspaces(runtime: RuntimeSpec) -> list[str]:
    return sorted({"/".join(paths.split(path)) for path in runtime.workspaces})


def revoked_access(
    profile: ValidProfile,
    runtime: RuntimeSpec,
    mounted: Iterable[HostMount],
    profiles: ValidatedProfiles,
) -> str | None:
    """What a pod can reach that its profile no longer grants."""
    if reserved := _reserved_name(profile.spec.reserved_names, runtime.user, runtime.agent):
        return f"{reserved!r} became a reserved name"
    granted = [mount.host_mount for mount in _profile_mounts(profile, runtime)]
    for old in mounted:
        same_directory = [new for new in granted if new.host_path == old.host_path]
        same_name = any(new.name == old.name for new in granted)
        if old.read_only and (
            same_directory or (same_name and not _exposes(old, runtime, profiles))
        ):
            continue
        if any(not new.read_only for new in same_directory):
            continue
        if not _allowing_pattern(profile, runtime.user, old.host_path):
            change = "made read-only" if same_directory else "moved" if same_name else "removed"
            return f"{old} {change}"
    return None


def _exposes(old: HostMount, runtime: RuntimeSpec, profiles: ValidatedProfiles) -> bool:
    """Moving a read-only mount takes nothing away, unless its old place has become private."""
    from userruntime.mounts.overlap import exposes

    own = {paths.USER: runtime.user, paths.AGENT: runtime.agent}
    return any(exposes(old.host_path, own, profile.layout) for profile in profiles.valid.values())


def _refuse(message: str) -> Refusal:
    return Refusal(Reason.INVALID_MOUNTS, message)


def _reserved_name(reserved: Collection[str], *names: str | None) -> str | None:
    return next((name for name in names if name in reserved), None)


def _fill(segments: Iterable[str], values: Mapping[str, str]) -> str:
    return paths.join(values.get(segment, segment) for segment in segments)


def _profile_mounts(profile: ValidProfile, runtime: RuntimeSpec) -> Iterator[PlannedMount]:
    """The profile's mounts for this runtime, less those that need an agent it does not have."""
    values = {paths.USER: runtime.user, paths.AGENT: runtime.agent or ""}
    for mount in profile.spec.mounts:
        host = paths.split(mount.host_path)
        inside = paths.split(mount.mount_path) if mount.mount_path else host
        if runtime.agent is None and paths.AGENT in host + inside:
            continue
        user_depth = host.index(paths.USER) + 1 if paths.USER in host else 0
        yield PlannedMount(
            HostMount(mount.name, _fill(host, values), _fill(inside, values), mount.read_only),
            DirectoryOptions(mount.mode, mount.create, user_depth),
        )


def _workspace(profile: ValidProfile, user: str, workspace: str) -> PlannedMount:
    rules = profile.spec.workspaces
    if rules is None:
        raise _refuse(f"workspace {workspace}: RuntimeProfile {profile.name} allows no workspaces")
    path = paths.normalize(f"{rules.root}/{workspace}")
    pattern = _allowing_pattern(profile, user, path)
    if pattern is None:
        allowed = ", ".join(rule.path for rule in rules.allow)
        raise _refuse(f"workspace {workspace} is not allowed for user {user}; allowed: {allowed}")
    user_depth = len(paths.up_to_user(pattern) or ())
    host_mount = HostMount(WORKSPACE_VOLUME_PREFIX + digest(path, 16), path, path, read_only=False)
    return PlannedMount(host_mount, DirectoryOptions(user_depth=user_depth))


def _allowing_pattern(profile: ValidProfile, user: str, path: str) -> paths.Pattern | None:
    names, reserved = paths.split(path), profile.spec.reserved_names
    for pattern in profile.workspace_patterns:
        if len(pattern) == len(names) and all(
            segment.matches(name, user, reserved)
            for segment, name in zip(pattern, names, strict=True)
        ):
            return pattern
    return None
