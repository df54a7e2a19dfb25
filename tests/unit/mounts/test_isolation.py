"""No accepted layout lets one user or agent reach another's directory.

The planner reasons about patterns. This check knows nothing of that: it takes the concrete paths
that a few users and agents are given, and compares them as paths.
"""

import itertools
import random
from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

from tests.support.objects import DATA, profile_body, runtime, validated
from userruntime.api.profile import RuntimeProfile
from userruntime.api.reasons import Refusal
from userruntime.mounts.planner import plan_mounts
from userruntime.mounts.profiles import ValidProfile

# One small vocabulary for directories, users and agents, so that they collide often.
NAMES = ["a", "b", "ab", "p-a"]
MOUNT_SEGMENTS = [*NAMES, "{user}", "{user}", "{agent}"]
PATTERN_SEGMENTS = [*NAMES, "*", "a*", "p-*", "{user}", "a{user}", "p-{user}"]
LAYOUTS = 6000


class Grant(NamedTuple):
    path: PurePosixPath
    writable: bool
    owners: dict
    """The user and the agent that this directory is meant for, if any."""
    holder: dict


def random_spec(rng):
    def path(segments):
        return "/".join(rng.choices(segments, k=rng.randint(1, 3)))

    mounts = [
        {"name": f"m{index}", "hostPath": f"{DATA}/{path(MOUNT_SEGMENTS)}"}
        | {"mountPath": f"/m{index}"}
        | rng.choice([{"readOnly": True}, {"sharedWritable": True}])
        for index in range(rng.randint(1, 2))
    ]
    allow = [{"path": path(PATTERN_SEGMENTS), "sharedWritable": True}] if rng.random() < 0.4 else []
    return {
        "storage": "Shared",
        "mounts": mounts,
        "workspaces": {"root": DATA, "allow": allow},
        "reservedNames": rng.sample(NAMES, rng.randint(0, 2)),
    }


def grants(profile, spec):
    patterns = {mount["name"]: mount["hostPath"] for mount in spec["mounts"]}
    for user, agent in itertools.product(NAMES, repeat=2):
        holder = {"user": user, "agent": agent}
        for workspaces in [[], *([path] for path in workspace_attempts(spec, agent))]:
            try:
                plan = plan_mounts(profile, runtime(**holder, workspaces=workspaces).spec)
            except Refusal:
                continue
            for host_mount, _ in plan:
                if workspaces and host_mount.name in patterns:
                    continue
                pattern = patterns.get(host_mount.name) or spec["workspaces"]["allow"][0]["path"]
                owners = {key: name for key, name in holder.items() if f"{{{key}}}" in pattern}
                yield Grant(
                    PurePosixPath(host_mount.host_path), not host_mount.read_only, owners, holder
                )


def workspace_attempts(spec, filler):
    """Each pattern filled in with every user's name, and its parents and a child."""
    for rule, user in itertools.product(spec["workspaces"]["allow"], NAMES):
        path = PurePosixPath(rule["path"].replace("{user}", user).replace("*", filler))
        yield from map(str, [path, path / user, *path.parents[:-1]])


def breach(all_grants):
    by_path = {}
    for grant in all_grants:
        by_path.setdefault(grant.path, []).append(grant)
    for inner in all_grants:
        for outer_path in (inner.path, *inner.path.parents):
            for outer in by_path.get(outer_path, ()):
                if not inner.owners.items() <= outer.holder.items():
                    return f"{outer.holder} reaches {inner.path}, which is for {inner.owners}"
                if outer.writable and outer.path != inner.path:
                    return f"{outer.holder} can swap {inner.path} for a link"
    return None


def test_no_accepted_layout_lets_anybody_reach_anothers_directory():
    rng, seen = random.Random(1), Counter()
    for _ in range(LAYOUTS):
        specs = {f"p{index}": random_spec(rng) for index in range(rng.randint(1, 2))}
        judged = validated(*(profile_body(name, **spec) for name, spec in specs.items()))
        valid = {name: one for name, one in judged.items() if isinstance(one, ValidProfile)}
        seen[len(valid), len(specs)] += 1
        if seen[len(valid), len(specs)] <= 250:
            given = [grant for name, one in valid.items() for grant in grants(one, specs[name])]
            assert breach(given) is None, specs
    assert min(seen[1, 1], seen[2, 2], seen[1, 2]) >= 250, seen


def test_the_check_finds_breaches_in_refused_layouts():
    rng, found = random.Random(2), 0
    for _ in range(150):
        spec = random_spec(rng)
        body = profile_body(**spec)
        if isinstance(validated(body)["default"], Refusal):
            harmless = validated(profile_body(mounts=[]))["default"]
            unchecked = ValidProfile(
                name="default",
                spec=RuntimeProfile.model_validate(body).spec,
                layout=harmless.layout,
                template={},
                workspace_patterns=(),
            )
            found += breach(list(grants(unchecked, spec))) is not None
    assert found >= 10
