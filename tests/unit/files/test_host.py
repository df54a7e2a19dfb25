"""The path rules on the host, where the caller may be root and the user changes things."""

import ctypes
import os
import threading

import pytest

from userruntime import errors
from userruntime.api.names import DATA_ROOT_MARKER
from userruntime.files.disk import Disk
from userruntime.files.host import HostFiles
from userruntime.files.walk import Owner
from userruntime.mounts.planner import DirectoryOptions, HostMount, PlannedMount

OWNER = Owner(1234, 1234) if os.geteuid() == 0 else Owner(os.geteuid(), os.getegid())
MOUNTS = [
    PlannedMount(
        HostMount("uploads", "/data/uploads/7", "/data/uploads/7", False), DirectoryOptions()
    ),
    PlannedMount(HostMount("workspace", "/data/work/7", "/work", False), DirectoryOptions()),
    PlannedMount(HostMount("tmp", "/data/tmp/7", "/scratch", False), DirectoryOptions(mode="1777")),
    PlannedMount(HostMount("share", "/data/share", "/data/share", True), DirectoryOptions()),
]


@pytest.fixture
def data(tmp_path):
    for name in (
        "uploads/7/a",
        "uploads/8/a",
        "uploads/70/a",
        "uploads/a",
        "work/7/d/a",
        "share/a",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / DATA_ROOT_MARKER).touch()
    links = {
        "absolute": "/data/uploads/7/a",
        "relative": "../data/share/a",
        "deep": "/work/d",
        "other": "/data/uploads/8/a",
        "others": "/data/uploads/8",
        "host": str(tmp_path / "uploads/8/a"),
        "dangling": "/data/uploads/8/new",
        "loop": "loop",
    }
    for name, target in links.items():
        (tmp_path / "work/7" / name).symlink_to(target)
    os.mkfifo(tmp_path / "work/7/fifo")
    return tmp_path


@pytest.fixture
def files(data):
    return HostFiles(Disk({"/data": data}), MOUNTS, OWNER)


@pytest.mark.parametrize(
    ("path", "file"),
    [
        ("/data/uploads/7/a", "uploads/7/a"),
        ("//data/./share//a", "share/a"),
        ("d/a", "work/7/d/a"),
        ("absolute", "uploads/7/a"),
        ("relative", "share/a"),
        ("deep/../d/a", "work/7/d/a"),
    ],
)
async def test_a_path_means_what_it_means_in_the_pod(files, path, file):
    assert await files.read_file(path) == file.encode()


OUTSIDE = [
    *("/data/uploads", "/data/uploads/a", "/data/uploads/8/a", "/data/uploads/8/missing"),
    *("/data/uploads/70/a", "/data/uploads/7/../8/a", "/data/work/7/d/a", "../etc/passwd", "/"),
    *("/tmp/a", "other", "others/a", "host", "dangling"),
]


@pytest.mark.parametrize(
    ("path", "error"),
    [
        *((path, errors.OutsideDirectories) for path in OUTSIDE),
        *((path, errors.NotAFile) for path in ("d", "/work", "fifo")),
        *((path, errors.NoSuchFile) for path in ("d/a/b", "loop")),
        *((path, errors.InvalidArgument) for path in ("", "a\0", "a" * 5000, "\ud800")),
        ("a" * 300, errors.FileError),
    ],
    ids=lambda value: ascii(value)[:30] if isinstance(value, str) else value.__name__,
)
async def test_reads_and_writes_are_refused_alike(files, data, path, error):
    before = sorted(data.rglob("*"))
    with pytest.raises(error):
        await files.read_file(path)
    with pytest.raises(error):
        await files.write_file(path, b"new")
    assert sorted(data.rglob("*")) == before


async def test_missing_too_large_and_read_only_are_told_apart(files):
    for path in ("missing", "missing/a", "/scratch/a"):
        with pytest.raises(errors.NoSuchFile):
            await files.read_file(path)
    assert await files.read_file("/data/share/a", limit=7) == b"share/a"
    with pytest.raises(errors.FileTooLarge):
        await files.read_file("/data/share/a", limit=6)
    with pytest.raises(errors.AccessDenied):
        await files.write_file("relative", b"new")


async def test_a_file_that_grows_past_the_limit_is_refused(files, data):
    chunks = files.stream_file("d/a", limit=20)
    await anext(chunks)
    (data / "work/7/d/a").write_bytes(bytes(100))
    with pytest.raises(errors.FileTooLarge):
        await anext(chunks)


async def test_a_link_in_place_of_the_users_directory_is_not_followed(files, data):
    (data / "uploads/7").rename(data / "uploads/old")
    (data / "uploads/7").symlink_to("8")
    with pytest.raises(errors.OutsideDirectories):
        await files.read_file("/data/uploads/7/a")
    with pytest.raises(errors.OutsideDirectories):
        await files.write_file("/data/uploads/7/new", b"")
    assert os.listdir(data / "uploads/8") == ["a"]


@pytest.mark.parametrize(("swapped", "target"), [("d", "uploads/8"), ("d/a", "uploads/8/a")])
async def test_a_link_that_is_swapped_in_midway_leads_nowhere(files, data, swapped, target):
    real, link = data / "work/7" / swapped, data / "work/7/link"
    link.symlink_to(data / target)
    done = threading.Event()

    def swap():
        rename, at_cwd, exchange = ctypes.CDLL(None).renameat2, -100, 2
        while not done.is_set():
            rename(at_cwd, bytes(real), at_cwd, bytes(link), exchange)

    swapper = threading.Thread(target=swap)
    swapper.start()
    read = refused = 0
    try:
        while read < 200 or refused < 200:
            try:
                assert await files.read_file("d/a") == b"work/7/d/a"
                read += 1
            except errors.OutsideDirectories:
                refused += 1
    finally:
        done.set()
        swapper.join()


async def test_what_is_made_belongs_to_the_pod_and_is_readable_whatever_the_umask(files, data):
    umask = os.umask(0o077)
    try:
        await files.write_file("/scratch/new/a", "text")
    finally:
        os.umask(umask)
    found = [(data / name).stat() for name in ("tmp", "tmp/7", "tmp/7/new", "tmp/7/new/a")]
    assert [one.st_mode & 0o7777 for one in found] == [0o755, 0o1777, 0o755, 0o644]
    assert [one.st_uid for one in found] == [os.geteuid(), *[OWNER.uid] * 3]


async def test_nothing_is_made_on_a_disk_that_is_not_mounted(files, data):
    (data / DATA_ROOT_MARKER).unlink()
    with pytest.raises(errors.DataNotHere):
        await files.write_file("/scratch/a", b"")
    assert not (data / "tmp").exists()


async def test_a_write_shows_whole_or_not_at_all(files, data):
    file = data / "work/7/d/a"
    file.chmod(0o750)

    async def content():
        yield b"new"
        assert file.read_text() == "work/7/d/a"
        yield b" text"

    with pytest.raises(errors.FileTooLarge):
        await files.write_file("d/a", content(), limit=5)
    assert os.listdir(file.parent) == ["a"]
    assert await files.write_file("d/a", content()) == 8
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new text", 0o750)
