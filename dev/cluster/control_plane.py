"""The first process of the local cluster's namespaces: it runs the control plane and the nodes.

Its network is a bridge that joins the nodes. It has no default route, so nothing gets out.
"""

import os
import socket
import sys
import time
from pathlib import Path
from threading import Thread

from dev.cluster import dns
from dev.cluster.cgroups import Cgroup
from dev.cluster.forwarder import forward
from dev.cluster.layout import HUB_ADDRESS, Layout, Node
from dev.cluster.processes import NEW_MACHINE, Daemon, reap_orphans
from dev.shell import PATIENCE, run, wait_for


class Machine:
    """One node, as seen from outside: its power switch and its network cable."""

    def __init__(self, node: Node, cgroup: Cgroup) -> None:
        self._node = node
        self._cgroup = cgroup
        program = [sys.executable, "-m", "dev.cluster.node", str(node.cluster_directory)]
        self._daemon = Daemon(
            [*NEW_MACHINE, *cgroup.launcher(), "unshare", "--cgroup", *program, str(node.number)],
            node.logs / "boot.log",
        )

    def follow_power_switch(self) -> None:
        if self._node.powered_off.exists():
            self._power_off()
        elif not self._daemon.running:
            self._power_off()
            self._boot()

    def _power_off(self) -> None:
        self._daemon.kill()
        self._cgroup.remove()

    def _boot(self) -> None:
        node = self._node
        self._cgroup.create()
        pid = self._daemon.start()
        own_network = os.readlink("/proc/self/ns/net")
        wait_for("a network namespace", lambda: os.readlink(f"/proc/{pid}/ns/net") != own_network)
        # The last boot's cable may linger, so this one has a new name. Its address stays, or
        # neighbours would go on sending to the old one.
        cable = f"n{node.number}-{pid}"
        far_end = ["name", "eth0", "address", f"02:00:00:00:00:{node.number:02x}"]
        run("ip", "link", "add", cable, "type", "veth", "peer", *far_end, "netns", str(pid))
        run("ip", "link", "set", cable, "master", "hub", "up")
        run("ip", "route", "replace", node.pod_network, "via", node.address)


def _set_up_network() -> None:
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "hub", "address", "02:00:00:00:01:00", "type", "bridge")
    run("ip", "address", "add", f"{HUB_ADDRESS}/24", "dev", "hub")
    run("ip", "link", "set", "hub", "up")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def main() -> None:
    layout = Layout(sys.argv[1])
    plane = layout.control_plane
    listener = socket.socket(fileno=int(sys.argv[2]))
    _set_up_network()
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    Thread(target=forward, args=(listener, (plane.address, plane.port)), daemon=True).start()

    commands = {
        "etcd": plane.etcd(Path("/run/etcd")),
        "apiserver": plane.api_server(),
        "controller-manager": [
            *plane.controller_manager(),
            "--node-monitor-period=2s",
            f"--node-monitor-grace-period={15 * PATIENCE}s",
        ],
        "scheduler": plane.scheduler(),
        "coredns": dns.command(plane),
    }
    daemons = {name: Daemon(argv, layout.logs / f"{name}.log") for name, argv in commands.items()}
    daemons["etcd"].start()
    daemons["apiserver"].start()
    # Clients that start too early back off, which costs more than this wait.
    wait_for(
        "the API server",
        lambda: daemons["apiserver"].require_running() and plane.answers("/readyz"),
    )

    cgroup = layout.read_state().cgroup
    machines = [Machine(node, cgroup.child(node.name)) for node in layout.nodes()]
    while True:
        reap_orphans()
        for daemon in daemons.values():
            daemon.keep_running()
        for machine in machines:
            machine.follow_power_switch()
        time.sleep(0.2)


if __name__ == "__main__":
    main()
