"""What an import has to tell: each remark or refusal once, with the containers that it is about."""

from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from userruntime.cli.docker.container import Container

_NAMES_SHOWN = 3
_TEMPLATE = "if it is needed, set {} in the profile's template".format
_NOT_CARRIED = {
    _TEMPLATE("resources.requests.cpu"): "cpu-shares",
    _TEMPLATE("dnsConfig"): "dns dns-option dns-search",
    _TEMPLATE("a device plugin's resource"): "device gpus",
    _TEMPLATE("a readinessProbe"): "health-cmd health-interval health-retries health-timeout"
    " health-start-interval health-start-period",
    _TEMPLATE("hostname"): "hostname",
    _TEMPLATE("runtimeClassName"): "runtime",
    _TEMPLATE("securityContext"): "security-opt sysctl",
    "the kubelet keeps the logs": "log-driver log-opt",
    "pods use the cluster's network; limit it with a NetworkPolicy": "network network-alias link"
    " ip ip6 link-local-ip mac-address",
    "set podPidsLimit in each data node's kubelet configuration": "pids-limit",
    "it would open every user's directories": "privileged use-api-socket",
    "use status.podIP, or a Service": "publish publish-all",
    "the operator always replaces a pod that ends": "restart",
    "set it in the node's container runtime, or in the image": "ulimit stop-signal",
    "it is named without a value, and is not set here": "env",
    "a pod has no such setting": "annotation blkio-weight blkio-weight-device cgroup-parent"
    " cgroupns cpu-rt-period cpu-rt-runtime cpuset-cpus cpuset-mems device-cgroup-rule"
    " device-read-bps device-read-iops device-write-bps device-write-iops domainname ipc isolation"
    " kernel-memory memory-swap memory-swappiness oom-kill-disable oom-score-adj pid platform pull"
    " storage-opt tmpfs userns uts volume-driver volumes-from",
}
ADVICE = {f"--{name}": advice for advice, names in _NOT_CARRIED.items() for name in names.split()}


class Notes:
    def __init__(self, ignore: Sequence[str]) -> None:
        self._ignore = ignore
        self._about: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, text: str, *containers: Container) -> None:
        for container in containers:
            self._about[text][container.name or container.image] = None

    def left_out(self, container: Container, option: str, advice: str | None = None) -> None:
        if advice := advice or ADVICE.get(option.partition(" ")[0]):
            self.add(f"not carried: {option}: {advice}", container)
        else:
            self.refuse(option, "the import does not know what it means", container)

    def refuse(self, name: str, reason: str, *containers: Container) -> None:
        ignored = any(name == word or fnmatchcase(name, word) for word in self._ignore)
        self.add(f"{'ignored' if ignored else 'refused'}: {name}: {reason}", *containers)

    def lines(self, start: str = "") -> list[str]:
        return [
            f"{text} ({', '.join(list(names)[:_NAMES_SHOWN])}"
            + (f" and {len(names) - _NAMES_SHOWN} more)" if len(names) > _NAMES_SHOWN else ")")
            for text, names in sorted(self._about.items())
            if text.startswith(start)
        ]
