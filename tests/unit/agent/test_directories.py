"""The node agent's work on a real filesystem."""

import ctypes
import os
import shutil
import stat
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.objects import DATA, NOTES, SETTINGS, SHARE, UPLOADS, desired
from userruntime.agent.cgroups import has_cgroup
from userruntime.agent.directories import prepare
from userruntime.agent.roots import Roots
from userruntime.api.names import DATA_ROOT_MARKER
from userruntime.api.reasons import Refusal
from userruntime.pod.identity import RunAs

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
NOBODY = 65534
UID, GID = (1000, 1001) if os.geteuid() == 0 else (os.geteuid(), os.getegid())


class Disk:
    def __init__(self, path):
        self.data, self.code, self.state = path / "data-0", path / "read-only-0", path / "state"
        for directory in (self.data, self.code, self.state):
            directory.mkdir()
        self._roots = Roots(SETTINGS, path, self.state)

    def prepare(self, *mounts, expects_data=False, groups=()):
        plan = desired({"node": "n", "mounts": list(mounts or (UPLOADS, SHARE))}).mounts
        identity = RunAs(UID, GID, frozenset({GID, *groups}), overrides_permissions=False)
        prepare(self._roots, plan, identity, history=self.state / "7", expects_data=expects_data)

    def refusal(self, *mounts, **options):
        before = self.listing()
        with pytest.raises(Refusal) as raised:
            self.prepare(*mounts, **options)
        assert self.listing() == before
        return raised.value.reason, raised.value.message

    def listing(self):
        paths = (path for path in self.data.parent.rglob("*") if self.state not in path.parents)
        return {path: owner_and_mode(path) for path in paths if path.name != DATA_ROOT_MARKER}


def owner_and_mode(path):
    found = path.lstat()
    return found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)


@pytest.fixture
def disk(tmp_path):
    umask = os.umask(0)
    yield Disk(tmp_path)
    os.umask(umask)


def test_a_new_directory_gets_the_pods_owner_and_the_mounts_mode(disk):
    disk.prepare(UPLOADS, {**NOTES, "mode": "1777"})
    assert owner_and_mode(disk.data / "uploads/7") == (UID, GID, 0o755)
    assert owner_and_mode(disk.data / "notes/7") == (UID, GID, 0o1777)
    assert owner_and_mode(disk.data / "uploads") == (os.geteuid(), os.getegid(), 0o755)


@pytest.mark.parametrize("link", ["uploads/7", "uploads", "share"])
@pytest.mark.parametrize("target", ["victim", "nowhere"])
def test_a_symlink_is_named_and_never_followed(disk, link, target):
    (disk.data / "victim").mkdir()
    (disk.data / link).parent.mkdir(exist_ok=True)
    (disk.data / link).symlink_to(disk.data / target)
    reason, message = disk.refusal()
    assert reason == "UnsafeDirectory"
    assert message.startswith(f"{DATA}/{link} is a symbolic link")


def test_a_fifo_in_a_directorys_place_does_not_hang(disk):
    os.mkfifo(disk.data / "share")
    assert f"{DATA}/share is not a directory" in disk.refusal()[1]


@needs_root
def test_a_root_owned_directory_is_handed_over_at_the_top_only(disk):
    (disk.data / "uploads/7/old").mkdir(0o700, parents=True)
    disk.prepare()
    assert owner_and_mode(disk.data / "uploads/7")[:2] == (UID, GID)
    assert owner_and_mode(disk.data / "uploads/7/old") == (0, 0, 0o700)


@needs_root
def test_anybody_elses_directory_must_be_writable_as_it_is(disk):
    disk.prepare()
    os.chown(disk.data / "uploads/7", 33, 44)
    reason, message = disk.refusal()
    assert reason == "DirectoryNotWritable"
    assert "belongs to 33:44 with mode 0755" in message
    (disk.data / "uploads/7").chmod(0o770)
    disk.prepare(groups=[44])
    assert owner_and_mode(disk.data / "uploads/7") == (33, 44, 0o770)


@needs_root
def test_a_shared_directory_is_handed_over_only_while_empty(disk):
    (disk.data / "share").mkdir(0o755)
    (disk.data / "share/file").touch()
    shared = {**SHARE, "readOnly": False, "sharedWritable": True}
    assert disk.refusal(shared)[0] == "DirectoryNotWritable"
    (disk.data / "share/file").unlink()
    disk.prepare(shared)
    assert owner_and_mode(disk.data / "share")[:2] == (UID, GID)


def test_a_directory_with_a_unicode_line_break_is_remembered_whole(disk):
    disk.prepare({"name": "odd", "hostPath": f"{DATA}/..\u2028x/{{user}}"})
    disk.prepare()
    assert (disk.data / "uploads/7").is_dir()


def test_what_may_not_be_created_must_exist(disk):
    dist = {"name": "dist", "hostPath": "/opt/mao/dist", "readOnly": True}
    assert disk.refusal(UPLOADS, dist) == ("DataMissing", "/opt/mao/dist does not exist; create it")
    assert disk.refusal(UPLOADS, {**SHARE, "create": False})[0] == "DataMissing"
    (disk.code / "dist").mkdir()
    disk.prepare(UPLOADS, dist)
    assert (disk.data / "uploads/7").is_dir()


def test_an_unmounted_disk_gets_no_directory(disk):
    disk.prepare(SHARE)
    shutil.rmtree(disk.data)
    disk.data.mkdir()
    assert "the data disk is probably not mounted" in disk.refusal()[1]


def test_a_user_who_ran_before_must_have_a_directory_left(disk):
    assert disk.refusal(expects_data=True)[0] == "DataMissing"
    disk.prepare()
    disk.prepare(NOTES)  # other mounts, and the first directory is still there
    for name in ("uploads/7", "notes/7"):
        (disk.data / name).rmdir()
    assert disk.refusal()[0] == "DataMissing"


def test_one_lost_directory_among_several_is_not_made_again_unless_it_is_temporary(disk):
    disk.prepare(UPLOADS, NOTES)
    (disk.data / "notes/7").rmdir()
    reason, message = disk.refusal(UPLOADS, NOTES)
    assert (reason, message.split()[0]) == ("DataMissing", f"{DATA}/notes/7")
    disk.prepare(UPLOADS)
    disk.prepare(UPLOADS, {**NOTES, "mountPath": "/tmp"})
    assert (disk.data / "notes/7").is_dir()


@pytest.mark.parametrize(
    "path",
    [
        "pids/kubepods/besteffort/pod12-34",
        "kubepods/pod12-34",
        "machine/workloads/kubepods/burstable/pod12-34",
        "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_34.slice",
        "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice"
        "/kubelet-kubepods-besteffort-pod12_34.slice",
    ],
)
def test_a_pods_cgroup_is_found_in_each_layout(tmp_path, path):
    (tmp_path / path).mkdir(parents=True)
    assert has_cgroup(tmp_path, "12-34")
    assert not has_cgroup(tmp_path, "12-35")


@pytest.fixture
def export():
    """A data root that only root can write to, on a node whose own directories are open to all."""
    if os.geteuid() != 0:
        pytest.skip("only root can be squashed")
    with tempfile.TemporaryDirectory() as path:  # pytest's own is closed to others
        os.chmod(path, 0o755)
        disk = Disk(Path(path))
        disk.data.chmod(0o755)
        disk.state.chmod(0o777)
        yield disk


@contextmanager
def squashed(uid=NOBODY, gid=NOBODY):
    """As Linux's NFS server treats root: another uid for files, and no capability over them."""
    libc = ctypes.CDLL(None)
    libc.setfsgid(gid)
    libc.setfsuid(uid)
    try:
        yield
    finally:
        libc.setfsuid(0)
        libc.setfsgid(0)


def make_on_server(export, mode=0o755, uid=UID):
    for directory in ("share", "uploads", "uploads/7"):
        (export.data / directory).mkdir()
        (export.data / directory).chmod(0o755)
    os.chown(export.data / "uploads/7", uid, GID)
    (export.data / "uploads/7").chmod(mode)


@pytest.mark.parametrize(("mode", "uid"), [(0o755, UID), (0o700, UID), (0o770, 0), (0o777, 0)])
def test_squashed_root_accepts_a_directory_that_the_pod_can_write_to(export, mode, uid):
    make_on_server(export, mode, uid)
    before = export.listing()
    with squashed():
        export.prepare()
        export.prepare(expects_data=True)
    assert export.listing() == before


@pytest.mark.parametrize("mode", [0o755, 0o700])
def test_squashed_root_names_the_owner_that_it_cannot_change(export, mode):
    make_on_server(export, mode, uid=0)
    with squashed(), pytest.raises(Refusal, match=rf"belongs to 0:{GID} .* change its owner"):
        export.prepare()


@pytest.mark.parametrize("parents_mode", [0o755, 0o1777])
def test_squashed_root_says_what_to_change_and_leaves_nothing_in_the_way(export, parents_mode):
    (export.data / "uploads").mkdir()
    (export.data / "uploads").chmod(parents_mode)
    with squashed():
        reason, message = export.refusal(UPLOADS)
    assert reason == "DirectoryNotWritable"
    assert message.startswith(f"{DATA}/uploads/7 is missing, and root may not make it for {UID}:")
    assert "no_root_squash" in message

    export.prepare(UPLOADS)
    assert owner_and_mode(export.data / "uploads/7") == (UID, GID, 0o755)


def test_root_squashed_to_the_pods_uid_makes_everything(export):
    os.chown(export.data, UID, GID)
    with squashed(UID, GID):
        export.prepare(UPLOADS, SHARE, {**NOTES, "mode": "0700"})
    assert owner_and_mode(export.data / "uploads/7") == (UID, GID, 0o755)
    assert owner_and_mode(export.data / "notes/7") == (UID, GID, 0o700)


def test_a_directory_that_squashed_root_left_is_given_away_only_while_empty(export):
    make_on_server(export, uid=NOBODY)
    (file := export.data / "uploads/7/file").touch()
    assert f"belongs to {NOBODY}:" in export.refusal()[1]
    file.unlink()
    export.prepare()
    assert owner_and_mode(export.data / "uploads/7") == (UID, GID, 0o755)


def test_an_export_that_took_no_mark_is_still_missed_when_it_is_not_mounted(export):
    make_on_server(export)
    with squashed():
        export.prepare()
    elsewhere = export.data.rename(export.data.with_name("unmounted"))
    export.data.mkdir()
    reason, message = export.refusal()
    assert (reason, "not mounted" in message) == ("DataMissing", True)
    elsewhere.rename(export.data)
    with squashed():
        export.prepare()


@pytest.mark.parametrize("record", ["7", "root-*"])
def test_a_record_that_cannot_be_read_is_not_taken_for_a_first_start(disk, record):
    disk.prepare(UPLOADS)
    shutil.rmtree(disk.data / "uploads")
    (path,) = disk.state.glob(record)
    if record != "7":
        (disk.data / DATA_ROOT_MARKER).unlink()
        (disk.state / "7").unlink()
    path.unlink()
    path.symlink_to(path)  # looking at it now fails, as it does on a bad disk
    with pytest.raises((Refusal, OSError), match="symbolic links"):
        disk.prepare(UPLOADS)
    assert not (disk.data / "uploads").exists()
    assert (disk.data / DATA_ROOT_MARKER).exists() == (record == "7")
