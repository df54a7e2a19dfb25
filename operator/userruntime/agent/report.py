"""Works out a node's report from its scans. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from userruntime.api.data_node import DataNodeStatus, DiskRecord, DiskStatus, KnownDisk, NodeReport
from userruntime.api.schema import MESSAGE_LIMIT

# An object in etcd may have 1.5 MB.
_MOST_NAME_BYTES = 1_000_000


class DiskScan(NamedTuple):
    """What the agent knows of one data root at this moment."""

    root: str
    record: DiskRecord | None
    users: Mapping[str, frozenset[str]]
    """For each path that has been searched."""
    problem: str | None = None
    other_paths: Mapping[str, bool] = {}
    """Whether there are users under each path that no NodeLocal profile has."""
    stamp: str | None = None


def next_report(
    node: str,
    scans: Sequence[DiskScan],
    filled_shares: Iterable[str],
    reports: Mapping[str, NodeReport],
) -> DataNodeStatus:
    """`reports` are the present ones of all nodes, this one included."""
    own = reports[node]
    previous = {disk.root: disk for disk in own.status.disks}
    disks = [_disk_status(scan, previous.get(scan.root)) for scan in scans]
    if sum(len(user) + 3 for disk in disks for user in disk.users) > _MOST_NAME_BYTES:
        problem = f"the names of this node's users take more than {_MOST_NAME_BYTES} bytes"
        unsearched = {"users": [], "scanned": [], "problem": problem}
        disks = [disk.model_copy(update=unsearched) for disk in disks]
    remembered = [known for scan in scans if scan.record for known in scan.record.known_disks]
    known_disks = _known_disks([*remembered, *own.status.known_disks], node, disks, reports)
    others = [
        disk
        for name, report in reports.items()
        if name != node and report.counts
        for disk in report.status.disks
    ]
    searched = {disk.id for disk in (*disks, *others) if set(disk.occupied) <= set(disk.scanned)}
    all_heard = all(known.id in searched for known in known_disks)
    return DataNodeStatus(
        observed_generation=own.generation,
        user_count=len({user for disk in disks for user in disk.users}),
        disks=[_note_copies(disk, others, forget=all_heard) for disk in disks],
        known_disks=known_disks,
        filled_shares=sorted(filled_shares),
    )


def _disk_status(scan: DiskScan, previous: DiskStatus | None) -> DiskStatus:
    problem = scan.problem and scan.problem[:MESSAGE_LIMIT]
    if scan.record is None and previous:
        # A disk that is not mounted still has its users, just as a node that is down has.
        return previous.model_copy(update={"problem": problem})
    with_users = {path for path, users in scan.users.items() if users}
    others = {path for path, has_users in scan.other_paths.items() if has_users}
    emptied = {*scan.users, *scan.other_paths} - with_users - others
    record = scan.record or DiskRecord(id="", node="")
    return DiskStatus(
        root=scan.root,
        id=scan.record.id if scan.record else None,
        stamp=scan.stamp,
        users_with_copies=record.users_with_copies,
        scanned=sorted(scan.users),
        occupied=sorted({*record.occupied, *with_users} - emptied),
        user_paths=sorted({*record.user_paths, *with_users, *others} - emptied),
        users=sorted(set().union(*scan.users.values())),
        problem=problem,
    )


def _note_copies(disk: DiskStatus, others: Iterable[DiskStatus], *, forget: bool) -> DiskStatus:
    """In a rebuilt cluster, this keeps a stray copy from becoming a home by reporting first."""
    copies = set() if forget else set(disk.users_with_copies)
    for other in others:
        if (other.id, other.stamp) != (disk.id, disk.stamp):
            copies |= set(disk.users).intersection(other.users)
    return disk.model_copy(update={"users_with_copies": sorted(copies)})


def _known_disks(
    remembered: Iterable[KnownDisk],
    node: str,
    own_disks: Sequence[DiskStatus],
    reports: Mapping[str, NodeReport],
) -> list[KnownDisk]:
    """A disk stays on the list until it is seen to be empty, or an admin retires it."""
    retired = {id_ for report in reports.values() for id_ in report.spec.retired_disks}
    known = {disk.id: disk.node for disk in remembered if disk.id not in retired}
    present = {name: report.status.disks for name, report in reports.items() if report.counts}
    seen = [(name, disk) for name, disks in (present | {node: own_disks}).items() for disk in disks]
    for _, disk in seen:
        known.pop(disk.id or "", None)
    for name, disk in sorted(seen, key=lambda pair: pair[0]):
        if disk.id and disk.occupied:
            known.setdefault(disk.id, name)
    return [KnownDisk(id=id_, node=name) for id_, name in sorted(known.items())]
