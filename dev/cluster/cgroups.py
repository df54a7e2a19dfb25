"""The local cluster's cgroups, on v1 and v2. They all lie beneath the caller's own."""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dev.shell import Argument, run, wait_for

ROOT = Path("/sys/fs/cgroup")
# On v2 a cgroup cannot both hold processes and hand controllers down, so its own move here.
_LEAF = "userruntime-caller"


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


@dataclass(frozen=True)
class Cgroup:
    """One cgroup: a directory in each hierarchy."""

    directories: tuple[Path, ...]

    @classmethod
    def own(cls) -> Cgroup:
        membership = Path("/proc/self/cgroup").read_text()
        mounts = Path("/proc/self/mountinfo").read_text()
        found = locate(membership, mounts, v2=is_v2())
        return cls(tuple(path.parent if path.name == _LEAF else path for path in found))

    def child(self, name: str) -> Cgroup:
        return Cgroup(tuple(directory / name for directory in self.directories))

    def exists(self) -> bool:
        return any(directory.exists() for directory in self.directories)

    def create(self) -> None:
        for directory in self.directories:
            if is_v2():
                _hand_controllers_down(directory.parent)
            directory.mkdir(exist_ok=True)
            for name in ("cpuset.cpus", "cpuset.mems"):
                # A v1 cpuset starts empty, and takes no process until it is filled.
                if not is_v2() and (directory / name).exists():
                    (directory / name).write_text((directory.parent / name).read_text())

    def join(self) -> None:
        for directory in self.directories:
            (directory / "cgroup.procs").write_text("0")

    def launcher(self) -> list[Argument]:
        """A command prefix that runs the rest of the command in this cgroup."""
        script = (
            'until [ "$1" = -- ]; do echo 0 >"$1/cgroup.procs" || exit; shift; done;'
            'shift; exec "$@"'
        )
        return ["sh", "-c", script, "sh", *self.directories, "--"]

    def pids(self) -> list[int]:
        try:
            return [int(pid) for pid in (self.directories[0] / "cgroup.procs").read_text().split()]
        except FileNotFoundError:
            return []

    def remove(self) -> None:
        """Remove it and all beneath it, waiting for processes that are already dying."""
        wait_for(f"{self.directories[0]} to empty", self._try_to_remove, timeout=60)

    def _try_to_remove(self) -> bool:
        for directory in self.directories:
            for path, _, files in os.walk(directory, topdown=False):
                with suppress(OSError):
                    if "freezer.state" in files:  # a frozen process cannot die
                        Path(path, "freezer.state").write_text("THAWED")
                    os.rmdir(path)
        return not self.exists()

    def take_controllers_back(self) -> None:
        """Undo the move to a leaf on v2, unless another cluster still needs it."""
        directory = self.directories[0]
        leaf = directory / _LEAF
        if not leaf.exists() or [path for path in directory.iterdir() if path.is_dir()] != [leaf]:
            return
        _switch_controllers(directory, "-")
        _move_processes(leaf, directory)
        with suppress(OSError):
            leaf.rmdir()


def locate(membership: str, mountinfo: str, *, v2: bool) -> list[Path]:
    """A process's cgroup directories, from its /proc files `cgroup` and `mountinfo`."""
    directories = []
    for entry in membership.splitlines():
        _, controllers, path = entry.split(":", 2)
        if v2 != (controllers == ""):
            continue
        for mount in mountinfo.splitlines():
            fields = mount.split()
            root, mount_point, kind, options = fields[3], fields[4], fields[-3], fields[-1]
            serves_v1 = kind == "cgroup" and set(controllers.split(",")) <= set(options.split(","))
            if (kind == "cgroup2" if v2 else serves_v1) and Path(path).is_relative_to(root):
                directories.append(mount_point / Path(path).relative_to(root))
                break
    return directories


def mount_own_view(*, v2: bool) -> Cgroup:
    """In a new cgroup namespace, mount its root at /sys/fs/cgroup."""
    if v2:
        run("mount", "-t", "cgroup2", "cgroup2", ROOT)
        return Cgroup((ROOT,))
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", ROOT)
    directories = []
    for entry in Path("/proc/self/cgroup").read_text().splitlines():
        if controllers := entry.split(":")[1]:
            directory = ROOT / controllers.removeprefix("name=")
            directory.mkdir()
            options = f"none,{controllers}" if controllers.startswith("name=") else controllers
            run("mount", "-t", "cgroup", "-o", options, "cgroup", directory)
            if "," in controllers:
                for controller in controllers.split(","):
                    (ROOT / controller).symlink_to(directory.name)
            directories.append(directory)
    return Cgroup(tuple(directories))


def _hand_controllers_down(directory: Path) -> None:
    try:
        _switch_controllers(directory, "+")
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        (directory / _LEAF).mkdir(exist_ok=True)
        _move_processes(directory, directory / _LEAF)
        _switch_controllers(directory, "+")


def _switch_controllers(directory: Path, sign: str) -> None:
    names = (directory / "cgroup.controllers").read_text().split()
    (directory / "cgroup.subtree_control").write_text(" ".join(sign + name for name in names))


def _move_processes(source: Path, target: Path) -> None:
    for pid in (source / "cgroup.procs").read_text().split():
        with suppress(ProcessLookupError):
            (target / "cgroup.procs").write_text(pid)
