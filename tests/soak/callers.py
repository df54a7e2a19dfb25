"""Backends that make calls and hold work throughout a soak, and keep their own records."""

import asyncio
import itertools
import random
import threading
import time
from contextlib import suppress

from tests.soak.judge import Call, Job, runs_workload
from userruntime import Client, errors

_CALLERS = 5


class Callers:
    """Each user has one caller, who therefore knows what that user's file must hold."""

    def __init__(self, stage, seed):
        self._stage, self._random = stage, random.Random(seed)
        self._tokens = (f"call-{number}" for number in itertools.count())
        self._contents = {name: {None} for name in stage.names}
        self._stopped = False
        self.calls, self.jobs = [], []
        self._thread = threading.Thread(target=asyncio.run, args=(self._run(),), daemon=True)
        self._thread.start()

    def stop(self):
        self._stopped = True
        self._thread.join()

    async def _run(self):
        names = self._stage.names
        await asyncio.gather(*(self._serve(names[n::_CALLERS]) for n in range(_CALLERS)))

    async def _serve(self, names):
        async with Client(kubeconfig=self._stage.kube.kubeconfig) as client:
            while names and not self._stopped:
                name, token = self._random.choice(names), next(self._tokens)
                work = self._random.choice([self._command, self._file, self._job])
                try:
                    await work(await client.runtime(name, timeout=3), token)
                except errors.ClientError:
                    await asyncio.sleep(0.2)
                except Exception as error:
                    self.calls.append(Call(name, token, "an error of the client's", repr(error)))

    async def _command(self, runtime, token):
        code, seconds = self._random.randrange(4), self._random.choice([0, 0, 0.3, 4])
        script = f"echo {token} >> calls; sleep {seconds}; echo {token}; exit {code}"
        call = Call(runtime.name, token, (code, f"{token}\n".encode(), b""), None)
        try:
            home = self._stage.home(runtime.name)
            result = await runtime.exec(["sh", "-c", script], cwd=home, timeout=20)
        except errors.PodGone:
            self.calls.append(call._replace(expected=None, runs=0))
        else:
            self.calls.append(call._replace(got=result, runs=1))

    async def _file(self, runtime, token):
        path, possible = f"{self._stage.home(runtime.name)}/note", self._contents[runtime.name]
        found = None
        with suppress(errors.NoSuchFile):
            found = (await runtime.read_file(path, timeout=20)).decode()
        expected = found if found in possible else f"one of {possible}"
        self.calls.append(Call(runtime.name, token, expected, found))
        possible.add(token)  # a write that fails may still have happened, or happen later
        await runtime.write_file(path, token, timeout=20)
        possible.discard(found)

    async def _job(self, runtime, _):
        """Work that needs no connection, as a background process is, and so outlasts an outage."""
        began = None
        try:
            async with runtime.hold():
                await self._until_guarded(runtime.name)
                began = time.time()
                await asyncio.sleep(self._random.uniform(2, 8))
        except errors.HoldLost as lost:
            if began:
                self.jobs.append(Job(runtime.name, began, time.time(), str(lost)))
        else:
            self.jobs.append(Job(runtime.name, began, time.time(), None))

    async def _until_guarded(self, name):
        """A new hold stops no eviction that comes before the operator's label."""
        for _ in range(20):
            with suppress(Exception):
                pod = await asyncio.to_thread(self._stage.world.pod, name)
                is_held = "userruntime.dev/held" in pod["metadata"]["labels"]
                if is_held and "deletionTimestamp" not in pod["metadata"] and runs_workload(pod):
                    return
            await asyncio.sleep(0.1)
        raise errors.TimedOut("no operator has seen the hold")
