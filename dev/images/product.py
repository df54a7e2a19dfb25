"""Builds the Dockerfile with buildah, on a local stand-in for the official Python image."""

import hashlib
import inspect
import json
import shutil
import tempfile
import tomllib
from pathlib import Path

from dev import tools
from dev.images import oci, stock
from dev.shell import REPOSITORY, Argument, locked, run, say

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
NAME = f"userruntime:{PROJECT['version']}"

_BUILDAH = tools.CACHE / "buildah"
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def build() -> oci.Image:
    """The image of the working tree. Nothing is built if its inputs have been built before."""
    base = python_base()
    # Built from a copy, so that an edit during the build cannot poison the cache.
    with tempfile.TemporaryDirectory() as scratch:
        context = Path(scratch)
        copy_inputs(REPOSITORY, context)
        return oci.cached(f"{base.id} {fingerprint(context)}", lambda: _build(context, base))


def copy_inputs(repository: Path, context: Path) -> None:
    for name in ("Dockerfile", "constraints.txt", "pyproject.toml"):
        shutil.copy(repository / name, context)
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(repository / "operator", context / "operator", ignore=ignore)


def fingerprint(context: Path) -> str:
    files = [
        (str(path.relative_to(context)), hashlib.sha256(path.read_bytes()).hexdigest())
        for path in sorted(context.rglob("*"))
        if path.is_file()
    ]
    return hashlib.sha256(repr(files).encode()).hexdigest()


def _build(context: Path, base: oci.Image) -> oci.Image:
    tools.apt("buildah")
    say(f"Building {NAME}")
    with locked(_BUILDAH / "lock"):
        _buildah(
            *("build", "--layers", "--pull-never", "--isolation=chroot", f"--tag={NAME}"),
            f"--build-arg=BASE={_import_base(base)}",
            # pip must trust what this machine trusts, such as a company's proxy.
            f"--volume={_CERTIFICATES}:{_CERTIFICATES}:ro",
            # buildah's own limits are higher than a sandbox may allow.
            *("--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"),
            context,
        )
        _buildah("push", "--disable-compression", NAME, f"oci:{oci.STORE}:product")
        entries = json.loads((oci.STORE / "index.json").read_text())["manifests"]
    return next(oci.Image(e["digest"]) for e in entries if "product" in _names(e))


def _names(entry: dict[str, dict[str, str]]) -> list[str]:
    return list(entry.get("annotations", {}).values())


def _import_base(base: oci.Image) -> str:
    name = f"localhost/python-base:{base.id[-12:]}"
    if name not in _buildah("images", "--format={{.Name}}:{{.Tag}}").split():
        with tempfile.TemporaryDirectory(dir=_BUILDAH) as scratch:
            archive = Path(scratch, "base.tar")
            base.write_archive(archive, [name])
            image_id = _buildah("pull", "--quiet", f"oci-archive:{archive}").strip()
        _buildah("tag", image_id, name)
    return name


def python_base() -> oci.Image:
    def make() -> oci.Image:
        say("Making a base image from Debian's C library and conda-forge's Python")
        with stock.root_filesystem("libc6", "libstdc++6", "rsync") as root:
            prefix = root / "usr/local"
            tools.install_conda((tools.python_spec(), "pip"), prefix, runs_at="/usr/local")
            for unused in ("conda-meta", "include", "man", "share/doc", "share/man"):
                shutil.rmtree(prefix / unused, ignore_errors=True)
            for pattern in ("*.a", "lib?san.so*", "libhwasan.so*", "libubsan.so*", "libpython*"):
                for library in prefix.glob(f"lib/{pattern}"):
                    library.unlink()
            env = [stock.PATH, "LANG=C.UTF-8", f"PIP_CERT={_CERTIFICATES}"]
            return oci.from_directory(root, {"Env": env, "Cmd": ["python3"]})

    return oci.cached(stock.RECIPE + tools.python_spec() + inspect.getsource(python_base), make)


def _buildah(*arguments: Argument) -> str:
    storage = (f"--root={_BUILDAH}/storage", f"--runroot={_BUILDAH}/run")
    # In a mount namespace of its own, a build that is killed leaves no mount behind.
    return run("unshare", "--mount", "buildah", *storage, "--storage-driver=overlay", *arguments)
