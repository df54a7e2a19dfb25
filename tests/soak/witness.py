"""Notes when each pod was born and ended, and reads the disks, while a run goes on."""

import contextlib
import threading
import time

import requests

from tests.soak.judge import Life, runs_workload
from tests.support.kube import Kube, Refused

_SURELY_WROTE_SECONDS = 5


class Witness:
    def __init__(self, stage):
        self._stage, self._kube = stage, Kube(stage.kube.kubeconfig)
        self._running_since = {}
        self._stopped = threading.Event()
        self.lives = {}
        self.snapshots = {}
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopped.set()
        self._thread.join()
        self._look()

    def _run(self):
        while not self._stopped.wait(1):
            with contextlib.suppress(requests.RequestException, Refused, FileNotFoundError):
                self._look()
                for key, text in self._stage.files("log").items():
                    if text.startswith(self.snapshots.get(key, "")):  # else keep the evidence
                        self.snapshots[key] = text

    def _look(self):
        pods = self._kube.list("Pod", labelSelector=self._stage.selector)
        now, present = time.time(), set()
        for pod in pods:
            uid = pod["metadata"]["uid"]
            present.add(uid)
            life = self.lives.setdefault(uid, Life(pod["metadata"]["name"], now, None, False))
            running = pod["status"]["phase"] == "Running" and runs_workload(pod)
            if running and now - self._running_since.setdefault(uid, now) > _SURELY_WROTE_SECONDS:
                self.lives[uid] = life._replace(lasted=True)
        for uid, life in self.lives.items():
            if uid not in present and life.ended is None:
                self.lives[uid] = life._replace(ended=now)
