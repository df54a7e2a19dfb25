"""The clearance files, without which the kubelet cannot start a pod.

They live under /run, with a list of the cleared pods that may still have processes. So both outlast
the agent, and a reboot removes them along with the processes.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

from userruntime.manager.cache import Key


class Cleared(NamedTuple):
    """A pod's UID, and the name of its clearance file."""

    uid: str
    token: str


class Clearances:
    """Grants and withdraws clearances, and remembers which pods had one."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._entries = directory / ".pods"
        self._entries.mkdir(mode=0o700, exist_ok=True)
        self.pods: dict[Key, set[Cleared]] = {}
        for entry in self._entries.iterdir():
            namespace, name, uid, token = entry.name.split("_")
            self.pods.setdefault(Key(namespace, name), set()).add(Cleared(uid, token))

    def is_granted(self, key: Key, pod: Cleared) -> bool:
        return pod in self.pods.get(key, ()) and (self._directory / pod.token).is_file()

    def grant(self, key: Key, pod: Cleared) -> None:
        self._entry(key, pod).touch(0o600)
        self.pods.setdefault(key, set()).add(pod)
        (self._directory / pod.token).touch(0o444)

    def withdraw(self, pod: Cleared) -> None:
        """From now on neither that pod nor a copy of it can start."""
        path = self._directory / pod.token
        if path.is_dir():  # the container runtime made it, when it found the file gone
            shutil.rmtree(path)
        path.unlink(missing_ok=True)

    def forget(self, key: Key, pod: Cleared) -> None:
        self._entry(key, pod).unlink(missing_ok=True)
        self.pods[key].remove(pod)
        if not self.pods[key]:
            del self.pods[key]

    def _entry(self, key: Key, pod: Cleared) -> Path:
        return self._entries / "_".join((*key, *pod))
