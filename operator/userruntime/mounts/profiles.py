"""Decides which profiles are valid, alone and beside each other."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import orjson

from userruntime.api.home import current_node
from userruntime.api.names import (
    CLEARANCE_MOUNT_PATH,
    GROUP,
    MANAGED_BY_LABEL,
    MOVING_TO,
    VOLUME_PREFIX,
)
from userruntime.api.profile import AcceptedPath, Mount, MountLayout, ProfileSpec, RuntimeProfile
from userruntime.api.reasons import Reason, Refusal
from userruntime.api.schema import Json
from userruntime.api.settings import Settings
from userruntime.mounts import paths
from userruntime.mounts.object_names import PLACEHOLDER, find_name_conflict, qualified_names
from userruntime.mounts.overlap import find_conflict, find_empty_start, find_reuse


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidProfile:
    """A profile that passed every check. Only these can be planned from."""

    name: str
    spec: ProfileSpec
    layout: MountLayout
    node: str | None = None
    """`spec.node`, or where `move` has taken the profile since."""
    moving_to: str | None = None
    other_names: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    """Other profiles' Secrets and ConfigMaps that ours might name, by namespace and kind."""
    template: Json = field(compare=False)
    workspace_patterns: tuple[paths.Pattern, ...] = field(compare=False)


@dataclass(frozen=True, slots=True)
class ValidatedProfiles:
    """Every profile in the cluster, by name, sorted into the valid and the invalid."""

    valid: Mapping[str, ValidProfile] = field(default_factory=dict)
    invalid: Mapping[str, str] = field(default_factory=dict)
    """The message for each."""

    def require(self, name: str) -> ValidProfile:
        if name in self.invalid:
            raise Refusal(Reason.INVALID_PROFILE, self.invalid[name])
        if name not in self.valid:
            raise profile_not_found(name)
        return self.valid[name]


def validate_profiles(
    profiles: Iterable[RuntimeProfile], settings: Settings, user_paths: Collection[str] = ()
) -> ValidatedProfiles:
    """Of two that conflict, the one whose layout is already accepted wins, else the older.

    `user_paths` are the patterns under which some disk holds users' directories.
    """
    by_age = sorted(profiles, key=lambda p: (p.metadata.creation_timestamp, p.metadata.name))
    valid, problems = {}, {}
    candidates = list(map(assume_valid, by_age))
    for profile, candidate in zip(by_age, candidates, strict=True):
        layout = candidate.layout
        if problem := (
            _find_problem(candidate, settings)
            or find_reuse(layout, user_paths)
            or find_empty_start(profile.status.accepted or layout, layout, user_paths)
        ):
            problems[candidate.name] = problem
        else:
            valid[candidate.name] = candidate

    # After an invalid edit, pods still run on the accepted layout, so it stays reserved.
    layouts: dict[str, MountLayout] = {}
    for profile in by_age:
        accepted = profile.status.accepted
        if accepted and not _find_rival(profile.metadata.name, accepted, layouts):
            layouts[profile.metadata.name] = accepted

    # One profile's edit can free a path that another wants, so repeat until nothing more fits.
    pending = [p for p in valid.values() if layouts.get(p.name) != p.layout]
    while fitting := next((p for p in pending if not _find_rival(p.name, p.layout, layouts)), None):
        layouts[fitting.name] = fitting.layout
        pending.remove(fitting)
    # Profiles that share a path can only change it together.
    edited = {p.name: p.layout for p in pending if p.name in layouts}
    if not any(_find_rival(name, layout, layouts | edited) for name, layout in edited.items()):
        layouts |= edited
        pending = [p for p in pending if p.name not in edited]
    for loser in pending:
        # With no rival left, the rival's edit was accepted just now. Once that is in its status,
        # the profiles are validated again and this one passes.
        rival = _find_rival(loser.name, loser.layout, layouts)
        problems[loser.name] = rival or "another profile is making room for it"
        del valid[loser.name]
    invalid = {name: f"RuntimeProfile {name} is invalid: {why}" for name, why in problems.items()}
    return ValidatedProfiles(_with_other_names(valid, candidates), invalid)


def _with_other_names(
    valid: Mapping[str, ValidProfile], everybody: Sequence[ValidProfile]
) -> dict[str, ValidProfile]:
    names = {p.name: qualified_names(p.template["spec"], p.spec.namespaces) for p in everybody}
    all_names = sorted(set().union(*names.values()))
    result = {}
    for name, profile in valid.items():
        prefixes = tuple(PLACEHOLDER.split(own)[0] for own in profile.layout.object_names or ())
        others: dict[str, dict[str, list[str]]] = {}
        for other in all_names:
            if other.startswith(prefixes) and other not in names[name]:
                namespace, kind, pattern = other.split("/", 2)
                others.setdefault(namespace, {}).setdefault(kind, []).append(pattern)
        result[name] = replace(profile, other_names=others)
    return result


def profile_not_found(name: str) -> Refusal:
    return Refusal(Reason.PROFILE_NOT_FOUND, f"RuntimeProfile {name} does not exist")


def _find_rival(name: str, layout: MountLayout, layouts: Mapping[str, MountLayout]) -> str | None:
    for other, theirs in layouts.items():
        if other != name and (
            conflict := find_conflict(layout, theirs)
            or find_name_conflict(layout.object_names or (), theirs.object_names or ())
        ):
            return f"it conflicts with RuntimeProfile {other}: {conflict}"
    return None


def _find_problem(profile: ValidProfile, settings: Settings) -> str | None:
    """What is wrong with a profile, whatever the other profiles are."""
    layout, mounts = profile.layout, profile.spec.mounts
    return (
        next(filter(None, (find_root_problem(path, settings) for path in layout.paths)), None)
        or _repeated_container_path(mounts)
        or _template_problem(profile.template, mounts)
        or find_conflict(layout, layout)
    )


def assume_valid(profile: RuntimeProfile) -> ValidProfile:
    """Checks nothing: for a profile whose status says that the operator has accepted it."""
    spec = profile.spec
    workspaces = _workspace_paths(spec)
    mounted = {(paths.normalize(mount.host_path), not mount.read_only) for mount in spec.mounts}
    mounted |= {(path, True) for path in workspaces}
    template = spec.template.as_json()
    object_names = qualified_names(template["spec"], spec.namespaces)
    layout = MountLayout(
        object_names=list(filter(PLACEHOLDER.search, object_names)) or None,
        paths=[AcceptedPath(path=path, writable=writable) for path, writable in sorted(mounted)],
        reserved_names=sorted(spec.reserved_names),
    )
    return ValidProfile(
        name=profile.metadata.name,
        spec=spec,
        layout=layout,
        node=spec.node and current_node(spec.node, profile.metadata.annotations),
        moving_to=profile.metadata.annotations.get(MOVING_TO),
        template=template,
        workspace_patterns=tuple(map(paths.parse_pattern, workspaces)),
    )


def _workspace_paths(spec: ProfileSpec) -> list[str]:
    if not spec.workspaces:
        return []
    root = spec.workspaces.root
    return [paths.normalize(f"{root}/{rule.path}") for rule in spec.workspaces.allow]


def find_root_problem(mounted: AcceptedPath, settings: Settings) -> str | None:
    path = mounted.path
    if any(paths.relative_to(root, path) is not None for root in settings.data_roots):
        return f"{path} is or contains a data root; mount a directory beneath it"
    if any(paths.relative_to(path, root) is not None for root in settings.read_only_roots):
        return f"{path} lies in a read-only root; set readOnly" if mounted.writable else None
    if any(paths.relative_to(path, root) for root in settings.data_roots):
        return None
    roots = ", ".join([*settings.data_roots, *settings.read_only_roots])
    return f"{path} is not beneath an installed root ({roots})"


def _repeated_container_path(mounts: Iterable[Mount]) -> str | None:
    taken = {CLEARANCE_MOUNT_PATH: "the clearance file"}
    for mount in mounts:
        path = paths.normalize(mount.mount_path or mount.host_path)
        if path in taken:
            return f"mount {mount.name} and {taken[path]} have the same container path {path}"
        taken[path] = f"mount {mount.name}"
    return None


def _template_problem(template: Json, mounts: Iterable[Mount]) -> str | None:
    try:
        orjson.dumps(template)
    except TypeError as error:
        return f"the template holds a value that no pod can: {error}"
    mount_names = {mount.name for mount in mounts}
    for volume in template["spec"].get("volumes", []):
        if volume["name"] in mount_names or volume["name"].startswith(VOLUME_PREFIX):
            return f"the template's volume {volume['name']} has the name of a mount; rename it"
    for container in template["spec"]["containers"]:
        if "restartPolicy" in container or "restartPolicyRules" in container:
            return f"container {container['name']} must not be restarted by the kubelet"
    # A sidecar's rule can restart the main container too, with no check of its directories.
    for container in template["spec"].get("initContainers", ()):
        if "restartPolicyRules" in container:
            return f"container {container['name']} must not be restarted by a rule; remove it"
    metadata = template.get("metadata", {})
    for key in (*metadata.get("labels", ()), *metadata.get("annotations", ())):
        if key.startswith(f"{GROUP}/") or key == MANAGED_BY_LABEL:
            return f"the template sets {key}, which belongs to the operator; remove it"
    return None
