"""The first process of one node's namespaces: it boots the node and keeps its daemons running."""

import os
import socket
import sys
import time
import uuid
from pathlib import Path

from dev.cluster import cgroups, node_config
from dev.cluster.layout import HUB_ADDRESS, Layout, Node
from dev.cluster.processes import Daemon, reap_orphans
from dev.shell import run, succeeds, wait_for

# The kubelet sets these machine-wide values unless it finds them so. It gets private copies.
KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": "25000000",
    "kernel/keys/root_maxkeys": "1000000",
    "kernel/panic": "10",
    "kernel/panic_on_oops": "1",
    "vm/overcommit_memory": "1",
    "vm/panic_on_oom": "0",
}


def _bind(source: Path, target: Path) -> None:
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
    elif not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    run("mount", "--bind", source, target)


def mount_own_system() -> None:
    """In new namespaces: an empty /run, and their own view of /sys and of the cgroups."""
    v2 = cgroups.is_v2()
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    # A new sysfs shows this network namespace's devices.
    Path("/run/sys").mkdir()
    run("mount", "-t", "sysfs", "sysfs", "/run/sys")
    run("umount", "--lazy", "/sys")
    run("mount", "--move", "/run/sys", "/sys")
    system = cgroups.mount_own_view(v2=v2).child("system")
    if v2:  # the namespace's root must be empty before it hands controllers down
        system.directories[0].mkdir()
        system.join()
    system.create()
    system.join()


def _mount_kernel_views(node: Node) -> None:
    mount_own_system()
    # The kernel gives a pod's user namespace a /proc only if it can see one with no file covered.
    Path("/run/proc").mkdir()
    run("mount", "-t", "proc", "proc", "/run/proc")
    for name, value in KUBELET_SYSCTLS.items():
        if Path("/proc/sys", name).exists():
            copy = Path("/run/sys", name.replace("/", "."))
            copy.write_text(f"{value}\n")
            _bind(copy, Path("/proc/sys", name))
    node.boot_id.write_text(f"{uuid.uuid4()}\n")
    _bind(node.boot_id, Path("/proc/sys/kernel/random/boot_id"))


def _mount_disks(node: Node) -> None:
    for program in node_config.programs():
        _bind(program, node_config.BIN / program.name)
    _bind(node_config.runc(node_config.RUNC), node_config.RUNC)
    _bind(node_config.cni_plugins(), node_config.CNI_PLUGINS)
    _bind(node.directory / "config", node_config.CONFIG)
    _bind(node.logs, Path("/var/log"))
    # By way of /run, because the node's directory may itself lie under /opt or /var/lib.
    disks = Path("/run/node/disks")
    _bind(node.directory, disks)
    (disks / "var-lib").mkdir(exist_ok=True)
    _bind(disks / "var-lib", Path("/var/lib"))
    _bind(disks / "opt", Path("/opt"))
    _bind(disks / "data", Path("/opt/mao-data"))
    run("umount", disks)
    run("mount", "--make-rshared", "/")


def _set_up_network(node: Node) -> None:
    socket.sethostname(node.name)
    run("ip", "link", "set", "lo", "up")
    wait_for("the network cable", lambda: succeeds("ip", "link", "set", "eth0", "up"))
    run("ip", "address", "add", f"{node.address}/24", "dev", "eth0")
    run("ip", "route", "add", "default", "via", HUB_ADDRESS)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def main() -> None:
    node = Layout(sys.argv[1]).node(int(sys.argv[2]))
    _mount_kernel_views(node)
    _mount_disks(node)
    os.chdir("/")
    os.environ.clear()
    os.environ["PATH"] = node_config.PATH
    _set_up_network(node)

    commands = (node_config.CONTAINERD, node_config.kubelet(node), node_config.KUBE_PROXY)
    daemons = [Daemon(argv, Path(f"/var/log/{argv[0]}.log")) for argv in commands]
    daemons[0].start()
    wait_for("containerd", Path("/run/containerd/containerd.sock").exists)
    while True:
        reap_orphans()
        for daemon in daemons:
            daemon.keep_running()
        time.sleep(0.2)


if __name__ == "__main__":
    main()
