"""Moves a group of users from one node to another.

Until the switch, the source has the only copy that counts; after it, the target has. Nothing else
is recorded, so a move that was killed at any point is simply run again.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from itertools import batched

from userruntime.api import names
from userruntime.api.home import current_node
from userruntime.api.profile import RuntimeProfile
from userruntime.api.schema import Json
from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.cli.flags import Problem
from userruntime.cli.homes.disks import Directory, NodeDisks, aside_label
from userruntime.cli.homes.rsync import Link, differences, rsync
from userruntime.cli.homes.shares import mirror
from userruntime.cli.homes.survey import (
    Survey,
    pods_of_users,
    runtimes_of,
    take_survey,
    wait_until_none,
)
from userruntime.client import state
from userruntime.kube.api import MERGE_PATCH, ApiError
from userruntime.kube.homes import find_home
from userruntime.kube.resources import HOMES, PROFILES
from userruntime.mounts.inventory import Patterns, replicated_shares, split_patterns

_DIRECTORIES_PER_RSYNC = 50
_RSYNCS_AT_ONCE = 4


@dataclass(kw_only=True)
class Transfer:
    """One move. With `profiles`, which name the source as their node, it takes all of its users."""

    cluster: Cluster
    survey: Survey
    source: NodeDisks
    target: NodeDisks
    users: list[str]
    profiles: Sequence[RuntimeProfile] = ()
    timeout: float | None

    async def run(self) -> Json:
        self._require_own_shared_paths()
        await self._fill_shares()
        self._say(f"copying to {self.target.node}")
        await self._copy(await self._directories(), in_use=True)
        if await self._wait_for_holds():
            await self._copy(await self._directories(), in_use=True)

        self._say("stopping")
        began, has_switched = time.monotonic(), False
        try:
            await self._stop()
            self._say("copying the rest")
            directories = await self._directories()
            await self._copy(directories, in_use=False)
            self._say("putting the copy in place")
            host_paths, label = [d.path for d in directories], aside_label("replaced")
            for path in await self.target.step("install", host_paths=host_paths, label=label):
                output.remark(f"{self.target.node} had a copy already, which is now {path}")
            self._say("switching")
            for path in await self._marked_objects():
                await self._switch(path)
                has_switched = True
        except BaseException:
            if has_switched:  # users who share directories must not run on two nodes
                output.remark("some users have moved, and the rest stay stopped; run this again")
            else:
                await asyncio.shield(self._mark(None))
            raise
        stopped_for = round(time.monotonic() - began, 1)

        self._say(f"setting the old copy aside on {self.source.node}")
        own = [directory.path for directory in directories if directory.user]
        aside = await self.source.step("set_aside", host_paths=own, label=aside_label("moved"))
        return {"stoppedSeconds": stopped_for, "setAside": aside}

    def _require_own_shared_paths(self) -> None:
        """The target's copy is replaced, so no profile that runs there may be using it."""
        settings = self.survey.settings
        ours = {*self._shared(writable=True), *self._shared(writable=False)}
        for other in self.survey.pinned_to(self.target.node):
            _, theirs = split_patterns(filter(None, [other.status.accepted]), settings)
            if both := ours & theirs.keys():
                raise Problem(
                    f"RuntimeProfile {other.metadata.name} has its own {min(both)} on"
                    f" {self.target.node}; choose another node, or give it another path"
                )

    async def _directories(self) -> list[Directory]:
        patterns = self.survey.own_patterns(node_local_only=True), self._shared(writable=True)
        ours, theirs = [
            [*await node.find(patterns[0], self.users), *await node.find(patterns[1], None)]
            for node in (self.source, self.target)
        ]
        require_separate(ours, theirs)
        if links := [directory.path for directory in ours if directory.is_link]:
            raise Problem(f"{links[0]} is a symbolic link; put a real directory there")
        return ours

    async def _copy(self, directories: Sequence[Directory], *, in_use: bool) -> None:
        incoming = await self.target.step("stage", host_paths=[d.path for d in directories])
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for directory in directories:
            groups[incoming[directory.path]].append(directory.in_container)
        work = (
            (batch, destination)
            for destination, sources in groups.items()
            for batch in batched(sources, _DIRECTORIES_PER_RSYNC, strict=False)
        )

        async def copy(link: Link) -> None:
            for sources, destination in work:
                if in_use:
                    await rsync(link, sources, destination, in_use=True)
                    continue
                # Sizes and times prove nothing: a user can set them. That would let them keep a
                # file that they slipped into the first copy by swapping a directory for a link.
                await rsync(link, sources, destination, "--checksum")
                if changed := await differences(link, sources, destination):
                    raise Problem(f"something on {self.source.node} still writes: {changed[0]}")

        with output.Progress("copied") as progress:
            link = Link(self.cluster, self.source.agent, self.target.agent, progress)
            async with asyncio.TaskGroup() as tasks:
                for _ in range(_RSYNCS_AT_ONCE):
                    tasks.create_task(copy(link))
        await self.target.step("flush")

    async def _fill_shares(self) -> None:
        """The read-only ones that the target lacks, and those that only the moving profiles use."""
        survey = self.survey
        replicated = replicated_shares(survey.profiles, survey.settings)
        report = survey.reports.get(self.target.node)
        level = replicated.keys() & (report.status.filled_shares if report else ())
        wanted = replicated | self._shared(writable=False)
        patterns = {path: reserved for path, reserved in wanted.items() if path not in level}
        for path, share in (await self.source.step("shares", patterns=patterns)).items():
            if share["files"]:
                self._say(f"copying {path} to {self.target.node}")
                await mirror(self.cluster, self.source, self.target, path)

    def _shared(self, *, writable: bool) -> Patterns:
        accepted = [profile.status.accepted for profile in self.profiles if profile.status.accepted]
        _, shared = split_patterns(accepted, self.survey.settings)
        written = {path.path for layout in accepted for path in layout.paths if path.writable}
        return {
            path: reserved for path, reserved in shared.items() if (path in written) == writable
        }

    async def _wait_for_holds(self) -> bool:
        """Whether there was one."""

        async def held() -> list[str]:
            return [
                runtime.metadata.name
                for runtime in await runtimes_of(self.cluster, self.users)
                if runtime.status.pod_uid and state.has_work(runtime, time.time())
            ]

        if not (busy := await held()):
            return False
        self._say(f"waiting for the hold on {', '.join(busy[:5])}")
        await wait_until_none(held, self.timeout, "is still held")
        return True

    async def _stop(self) -> None:
        await self._mark(self.target.node)
        profiles = [profile.metadata.name for profile in self.profiles]
        running = partial(pods_of_users, self.cluster, self.users, profiles, node_local_only=True)
        await wait_until_none(running, self.timeout, "is still running")
        # Mounts and users may have come while we copied, and no more can now.
        survey = self.survey = await take_survey(self.cluster)
        self.profiles = [p for p in survey.profiles if p.metadata.name in profiles]
        if profiles:
            for user in set(survey.users_of(self.source.node)) - set(self.users):
                if (home := survey.home_index.get(user)) and home.node == self.source.node:
                    self.users.append(user)
            await self._mark(self.target.node)
            await wait_until_none(running, self.timeout, "is still running")

    async def _marked_objects(self, *, whole: bool = True) -> list[str]:
        """The homes, then the profiles, whose pods must not start until all users are there."""
        homes = [await find_home(self.cluster.api, user) for user in self.users]
        if whole and None in homes:
            raise Problem("a UserHome was deleted during the move; run it again")
        return [
            *(HOMES.path(name=home.name) for home in homes if home),
            *(PROFILES.path(name=profile.metadata.name) for profile in self.profiles),
        ]

    async def _mark(self, target: str | None) -> None:
        for path in reversed(await self._marked_objects(whole=target is not None)):
            await mark_moving(self.cluster, path, target)

    async def _switch(self, path: str) -> None:
        api, source, target = self.cluster.api, self.source.node, self.target.node
        body = await api.request("GET", path)
        declared, annotations = body["spec"].get("node"), body["metadata"].get("annotations", {})
        still_marked = annotations.get(names.MOVING_TO) == target
        if not still_marked or current_node(declared, annotations) != source:
            raise Problem(f"{body['kind']} {body['metadata']['name']} was edited; run this again")
        left = {*annotations.get(names.MOVED_FROM, "").split(","), declared, source} - {"", target}
        moved = {names.MOVED_TO: target, names.MOVED_FROM: ",".join(sorted(left))}
        metadata = {"annotations": {names.MOVING_TO: None, **moved}}
        patch = {
            "metadata": {"resourceVersion": body["metadata"]["resourceVersion"], **metadata},
            "spec": {"node": target},
        }
        try:
            await api.request("PATCH", path, patch, content_type=MERGE_PATCH)
        except ApiError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise
            await self._switch(path)

    def _say(self, stage: str) -> None:
        who = self.users[0] if len(self.users) == 1 else output.counted(len(self.users), "user")
        output.remark(f"{who}: {stage}")


async def mark_moving(cluster: Cluster, path: str, target: str | None) -> None:
    patch = {"metadata": {"annotations": {names.MOVING_TO: target}}}
    await cluster.api.request("PATCH", path, patch, content_type=MERGE_PATCH)


def require_separate(ours: Iterable[Directory], theirs: Iterable[Directory]) -> None:
    """Setting one copy aside must never take the other with it."""
    if same := {(d.path, d.inode) for d in ours} & {(d.path, d.inode) for d in theirs}:
        raise Problem(
            f"both nodes mount the same {min(same)[0]}; use a profile with Shared storage"
        )
