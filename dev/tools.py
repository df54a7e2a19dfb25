"""Programs that tests and builds need, installed on first use into a cache that checkouts share."""

import asyncio
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dev.shell import REPOSITORY, Argument, Failure, Unavailable, locked, run, say, succeeds

KUBERNETES_VERSION = "1.34.3"
PYTHON_VERSION = (REPOSITORY / ".python-version").read_text().strip()
NEWEST_PYTHON = "3.15"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "userruntime"
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

_CONDA_PROGRAMS = {
    "actionlint": "actionlint=1.7",
    "coredns": "coredns",
    "etcd": "etcd",
    "etcdctl": "etcd",
    "helm": "kubernetes-helm=4",
    "kube-apiserver": f"kubernetes-server={KUBERNETES_VERSION}",
    "kube-controller-manager": f"kubernetes-server={KUBERNETES_VERSION}",
    "kube-proxy": f"kubernetes-node={KUBERNETES_VERSION}",
    "kube-scheduler": f"kubernetes-server={KUBERNETES_VERSION}",
    "kubeadm": f"kubernetes-server={KUBERNETES_VERSION}",
    "kubectl": f"kubernetes-client={KUBERNETES_VERSION}",
    "kubelet": f"kubernetes-node={KUBERNETES_VERSION}",
    "node": "nodejs=26",
}
_DEBIAN_KEYS = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg"
# What Debian's install scripts call to enable or start a service.
_SERVICE_COMMANDS = (
    "deb-systemd-helper",
    "deb-systemd-invoke",
    "invoke-rc.d",
    "systemctl",
    "update-rc.d",
)


def binary(name: str) -> Path:
    """The path of kubectl, helm, etcd, CoreDNS, actionlint or a Kubernetes component."""
    return conda(_CONDA_PROGRAMS[name]) / "bin" / name


def conda(*specs: str) -> Path:
    """A prefix that holds these conda-forge packages: `conda("prometheus") / "bin/promtool"`."""

    def fill(prefix: Path) -> None:
        say(f"Installing {', '.join(specs)} from conda-forge into {prefix}")
        install_conda(specs, prefix)

    return cached("conda", specs, fill)


def python_spec(version: str = PYTHON_VERSION) -> str:
    """conda-forge's ordinary build. Its free-threaded one has the same name and version."""
    return f"python {version}.* *_cp{version.replace('.', '')}"


def install_conda(specs: tuple[str, ...], prefix: Path, *, runs_at: str | None = None) -> None:
    """Install into `prefix`; `runs_at` is where it will lie in an image."""
    import rattler  # only a cold cache should pay for this import
    from rattler.exceptions import SolverError

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(
            records, prefix, show_progress=False, alternative_target_prefix=runs_at
        )

    try:
        # The caller may be an async test, whose thread already has an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, install()).result()
    except SolverError as error:
        machine = f"{platform.system()} {platform.machine()}"
        raise Unavailable(
            f"conda-forge has no {', '.join(specs)} for {machine}: {error}"
        ) from error


def npm(*packages: str) -> Path:
    """A node_modules directory with these packages. None of their install scripts is run."""
    programs = binary("node").parent

    def fill(prefix: Path) -> None:
        say(f"Installing {', '.join(packages)} with npm into {prefix}")
        options = (f"--prefix={prefix}", "--ignore-scripts", "--no-audit", "--no-fund")
        env = {**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"}
        run(programs / "npm", "install", *options, *packages, env=env)

    return cached("npm", packages, fill) / "node_modules"


def apt(*packages: str) -> None:
    """Install Debian packages on the machine, without enabling or starting their services."""
    _require_apt()
    with locked(CACHE / "apt.lock"):
        missing = [package for package in packages if not _is_installed(package)]
        if not missing:
            return
        if os.geteuid() != 0:
            raise Unavailable(f"installing {', '.join(missing)} needs root")
        say(f"Installing {', '.join(missing)} with apt (no service is enabled or started)")
        with tempfile.TemporaryDirectory(dir=CACHE) as no_services:
            for command in _SERVICE_COMMANDS:
                Path(no_services, command).symlink_to("/bin/true")
            path = f"DPkg::Path={no_services}:{SYSTEM_PATH}"
            _apt_get("install", "--yes", "--no-install-recommends", "-o", path, *missing)


def unpacked(*packages: str, dependencies: bool = False) -> Path:
    """A directory with the files of these Debian packages, which are not installed.

    For images, and for packages that would displace the machine's own, such as containerd.
    """

    def fill(root: Path) -> None:
        _require_apt()
        say(f"Unpacking Debian's {', '.join(packages)} into {root}")
        with tempfile.TemporaryDirectory() as downloads, locked(CACHE / "apt.lock"):
            wanted = _with_dependencies(packages) if dependencies else packages
            _apt_get("download", *wanted, cwd=Path(downloads))
            for archive in sorted(Path(downloads).glob("*.deb")):
                run("dpkg-deb", "--extract", archive, root)

    return cached("debian-closure" if dependencies else "debian", packages, fill)


def from_suite(suite: str, package: str, *, source: bool = False) -> Path:
    """As `unpacked`, from another release of Debian. The machine's apt stays as it is."""

    def fill(root: Path) -> None:
        _require_apt()
        say(f"Unpacking {package} from Debian {suite} into {root}")
        with tempfile.TemporaryDirectory() as directory:
            scratch, kind = Path(directory), "deb-src" if source else "deb"
            (scratch / "sources").write_text(f"{kind} [{_DEBIAN_KEYS}] {mirror()} {suite} main\n")
            (scratch / "lists/partial").mkdir(parents=True)
            settings = (
                *(f"Dir::Etc::SourceList={scratch}/sources", "Dir::Etc::SourceParts=/dev/null"),
                *(f"Dir::State::Lists={scratch}/lists", f"Dir::Cache={scratch}"),
            )
            apt_get = ("apt-get", *(f"--option={setting}" for setting in settings))
            run(*apt_get, "update", "--error-on=any")
            if source:
                run(*apt_get, "source", "--download-only", package, cwd=scratch)
                archive = next(scratch.glob("*.orig.tar.*"))
                run("tar", "--extract", "--strip-components=1", f"--file={archive}", cwd=root)
            else:
                run(*apt_get, "download", package, cwd=scratch)
                run("dpkg-deb", "--extract", next(scratch.glob("*.deb")), root)

    return cached(f"debian-{suite}", (package,), fill)


def mirror() -> str:
    """Where this machine gets its distribution's packages."""
    with locked(CACHE / "apt.lock"):
        return _apt_get("download", "--print-uris", "hello").lstrip("'").partition("/pool/")[0]


def cached(kind: str, names: tuple[str, ...], fill: Callable[[Path], None]) -> Path:
    directory = CACHE / kind / re.sub(r"[^\w.+]", "-", "+".join(names))
    complete = Path(f"{directory}.complete")
    if not (complete.exists() and directory.exists()):
        with locked(Path(f"{directory}.lock")):
            if not (complete.exists() and directory.exists()):
                complete.unlink(missing_ok=True)
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                fill(directory)
                complete.touch()
    return directory


def _require_apt() -> None:
    if not succeeds("apt-get", "--version"):
        raise Unavailable("this needs apt, as on Debian or Ubuntu")


def _is_installed(package: str) -> bool:
    try:
        return run("dpkg-query", "--show", "--showformat=${db:Status-Status}", package).startswith(
            "installed"
        )
    except Failure:
        return False


def _with_dependencies(packages: tuple[str, ...]) -> list[str]:
    as_if_empty = "Dir::State::status=/dev/null"
    plan = _apt_get("install", "-s", "--no-install-recommends", "-o", as_if_empty, *packages)
    return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)


def _apt_get(*arguments: Argument, cwd: Path | None = None) -> str:
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C"}
    try:
        return run("apt-get", *arguments, cwd=cwd, env=env)
    except Failure:
        if os.geteuid() != 0:
            raise
    # Missing or stale package lists are the usual cause.
    run("apt-get", "update", env=env)
    return run("apt-get", *arguments, cwd=cwd, env=env)
