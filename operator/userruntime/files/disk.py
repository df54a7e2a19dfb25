"""The data node's directories, as this process reaches them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from userruntime.api.data_node import DiskRecord
from userruntime.api.names import DATA_ROOT_MARKER, DISK_RECORD
from userruntime.api.schema import describe_error
from userruntime.errors import DataNotHere
from userruntime.files.walk import (
    PARENT_MODE,
    Owner,
    closing_fd,
    find_other_spelling,
    make_mount_directory,
    open_beneath,
    space_taken,
)
from userruntime.mounts import paths
from userruntime.mounts.planner import PlannedMount


def read_disk_record(data_root: Path) -> DiskRecord | None:
    try:
        return DiskRecord.model_validate_json((data_root / DISK_RECORD).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise OSError(f"{DISK_RECORD} is damaged: {describe_error(error)}") from None


class Disk:
    """Opens host paths on this machine, following no link beneath a root."""

    def __init__(self, roots: Mapping[str, str | os.PathLike[str]]) -> None:
        """`roots` maps a directory of the node to where it is here. Only those may be links."""
        self._roots = sorted({"/": "/", **roots}.items(), key=lambda item: -len(item[0]))

    def open(self, host_path: str, beneath: Sequence[str] = ()) -> int:
        base, segments = self._split(host_path)
        with closing_fd(os.open(base, os.O_RDONLY | os.O_DIRECTORY)) as root:
            _require_exact_case(root, segments, host_path)
            return open_beneath(root, [*segments, *beneath])

    def has(self, host_path: str) -> bool:
        try:
            os.close(self.open(host_path))
        except FileNotFoundError:
            return False
        except OSError, DataNotHere:
            pass  # something is there, and using it will say what is wrong
        return True

    def make(self, mount: PlannedMount, beneath: Sequence[str], owner: Owner | None) -> int:
        """As `open`, making what is missing as the node agent would."""
        host_mount, options = mount
        base, segments = self._split(host_mount.host_path)
        if not self.has(host_mount.host_path):
            if not options.create:
                raise DataNotHere(f"{host_mount.host_path} does not exist, and may not be created")
            # On a disk that failed to mount, a new directory would hide that the data is missing.
            if self._data_root(host_mount.host_path) is None:
                raise DataNotHere(
                    f"this machine has no data root that holds {host_mount.host_path}"
                )

        with (
            closing_fd(os.open(base, os.O_RDONLY | os.O_DIRECTORY)) as root,
            closing_fd(make_mount_directory(root, segments, int(options.mode, 8), owner)) as top,
        ):
            _require_exact_case(root, segments, host_mount.host_path)
            return open_beneath(top, beneath, create_mode=PARENT_MODE, owner=owner)

    def space_taken(self, host_paths: Iterable[str]) -> int:
        total = 0
        for path in host_paths:
            with suppress(OSError), closing_fd(self.open(path)) as directory:
                total += space_taken(directory, lambda: None).bytes
        return total

    def node(self, host_path: str) -> str | None:
        """The node whose disk holds this path here. None if its data root is not in view."""
        root = self._data_root(host_path)
        record = root and read_disk_record(root)
        return record.node if record else None

    def _data_root(self, host_path: str) -> Path | None:
        base, segments = self._split(host_path)
        # From the top, and never the path itself: a user can put any file in their own directory.
        above = (Path(base, *segments[:depth]) for depth in range(len(segments)))
        return next((path for path in above if os.path.lexists(path / DATA_ROOT_MARKER)), None)

    def _split(self, host_path: str) -> tuple[str, tuple[str, ...]]:
        return next(
            (os.fspath(here), segments)
            for there, here in self._roots
            if (segments := paths.relative_to(host_path, there)) is not None
        )


def _require_exact_case(root: int, segments: Sequence[str], host_path: str) -> None:
    if other := find_other_spelling(root, segments):
        raise DataNotHere(f"this disk ignores case, so {host_path} would be that of {other}")
