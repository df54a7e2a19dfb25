"""Local stand-ins for images that would otherwise be pulled, made from Debian's packages."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dev import tools
from dev.images import oci
from dev.shell import run

PAUSE = "localhost/pause:local"
BUSYBOX_NAMES = (
    "docker.io/library/busybox:stable",
    "docker.io/library/busybox:alt",
    "mirror.example/library/busybox:stable",
)
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Any edit to this file builds its images again.
RECIPE = Path(__file__).read_text()


def busybox() -> oci.Image:
    return from_debian(command=["sh"])


def pause() -> oci.Image:
    # As process 1 of a shared namespace it must reap orphans, which the shell's `wait` does.
    script = "trap 'exit 0' TERM INT; while :; do sleep 2147483647 & wait; done"
    return from_debian(command=["sh", "-c", script], user="65535:65535")


def from_debian(*packages: str, command: Sequence[str], user: str = "") -> oci.Image:
    """Busybox plus these packages and their dependencies. No install script is run.

    For example: `cluster.load(from_debian("nginx", command=[...]), ["localhost/nginx:test"])`.
    """

    def make() -> oci.Image:
        with root_filesystem(*packages) as root:
            return oci.from_directory(root, {"Env": [PATH], "Cmd": list(command), "User": user})

    return oci.cached(repr((RECIPE, packages, list(command), user)), make)


@contextmanager
def root_filesystem(*packages: str) -> Iterator[Path]:
    program = next(tools.unpacked("busybox-static").glob("**/bin/busybox"))
    with tempfile.TemporaryDirectory(dir=tools.CACHE) as scratch:
        root = Path(scratch)
        root.chmod(0o755)
        if packages:
            run("cp", "--archive", f"{tools.unpacked(*packages, dependencies=True)}/.", root)
            for unused in ("doc", "man", "locale"):
                shutil.rmtree(root / "usr/share" / unused, ignore_errors=True)
        for name in ("lib", "lib64"):
            # Newer releases keep these under /usr only.
            if (root / "usr" / name).exists() and not (root / name).exists():
                (root / name).symlink_to(f"usr/{name}")
        for name, mode in {"bin": 0o755, "etc": 0o755, "root": 0o700, "tmp": 0o1777}.items():
            (root / name).mkdir(exist_ok=True)
            (root / name).chmod(mode)
        shutil.copy(program, root / "bin/busybox")
        for applet in run(program, "--list").split():
            link = root / "bin" / applet
            if not (link.exists() or link.is_symlink()):
                link.symlink_to("busybox")
        (root / "etc/passwd").write_text(
            "root:x:0:0:root:/root:/bin/sh\n"
            "www-data:x:33:33::/var/www:/bin/false\n"
            "nobody:x:65534:65534::/:/bin/false\n"
        )
        (root / "etc/group").write_text("root:x:0:\nwww-data:x:33:\nnogroup:x:65534:\n")
        yield root
