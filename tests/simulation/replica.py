"""One operator process. The test chooses when each event arrives and each request lands."""

from tests.simulation.loop import SteppedLoop
from tests.simulation.model import KINDS, Model, Request, is_pull
from tests.support.objects import SETTINGS
from userruntime.controller.main import run_controllers
from userruntime.controller.profile import current_status
from userruntime.controller.store import Store
from userruntime.kube.api import Api, ApiError
from userruntime.manager.cache import key_of


class Replica(Api):
    """It stands in for the controllers' Api too, and so sees each request that they send."""

    alive = set()

    def __init__(self, model):
        self.model = model
        self.loop = SteppedLoop(model)
        self.store = store = Store(SETTINGS, clock=lambda: model.now)
        caches = (store.runtimes, store.profiles, store.pods["userruntime"])
        caches += (store.homes, store.nodes, store.reports)
        self.caches = dict(zip(KINDS, caches, strict=True))
        self.seen = {}
        self.requests = []
        """Those that were sent and have not landed, each with the future for its reply."""
        self._leading = None
        self.alive.add(self)
        for kind in KINDS:
            self.relist(kind)

    async def request(self, method, path, body=None, *, params=None, content_type=None):
        record = None
        if method == "POST" and body.get("kind") == "Pod":
            record = self.store.runtimes.get(key_of(body))
        reply = self.loop.create_future()
        request = Request(method, path, body, dict(params or {}), record and record.version)
        self.requests.append((request, reply))
        return await reply

    def take_over(self, **options):
        self._leading = self.loop.create_task(run_controllers(self, self.store, **options))
        return self

    def step_down(self):
        if self._leading and not self._leading.cancelling():
            self._leading.cancel()

    def kill(self):
        """Returns the requests that are still on their way."""
        on_their_way = [request for request, _ in self.requests]
        self.step_down()
        self.loop.run_until_blocked()
        self.loop.close()
        self.alive.remove(self)
        return on_their_way

    def relist(self, kind):
        cache, listed = self.caches[kind], self.model.objects[kind].values()
        for body in listed:
            cache.put(body)
        cache.retain({body["metadata"]["uid"] for body in listed}, self.model.new_version())
        cache.mark_synced()
        self.seen[kind] = len(self.model.history[kind])

    def receive(self, kind, index):
        event, body = self.model.history[kind][index]
        (self.caches[kind].delete if event == "DELETED" else self.caches[kind].put)(body)

    def receive_next(self, kind):
        if self.seen[kind] == len(self.model.history[kind]):
            return False
        self.receive(kind, self.seen[kind])
        self.seen[kind] += 1
        return True

    def run(self):
        """Lets the controllers go on until each waits. Says whether they did anything."""
        ran = self.loop.run_until_blocked()
        assert not self._leading.done(), self._leading.result()
        return ran

    def land(self, index=0, lose_reply=False):
        """The API server handles one request. The sender sees the reply when it next runs."""
        request, reply = self.requests.pop(index)
        try:
            answer = self.model.handle(request)
        except ApiError as error:
            reply.set_exception(error)
        else:
            reply.set_exception(TimeoutError()) if lose_reply else reply.set_result(answer)

    def work(self):
        """Does all that is due now, and says whether there was anything."""
        for steps in range(100_000):
            if any(map(self.receive_next, KINDS)) or self.run():
                continue
            if not self.requests:
                return steps > 0
            self.land()
        raise AssertionError("the operator is in a hot loop")


class Scene(Model):
    """A model with one operator, and nodes that do their part at once."""

    def __init__(self, *names, **profile):
        super().__init__(**profile)
        self.stuck = set()
        """Names of pods that the nodes leave as they are."""
        self.operator = Replica(self).take_over()
        for name in names:
            self.add_runtime(name)
        self.wait(0)

    def wait(self, seconds):
        """Moves the clock on. The operator wakes only for its own timers."""
        end = self.now + seconds
        while True:
            while self.operator.work() | self._advance_pods():
                pass
            if self.now >= end:
                return
            self.now = min(end, self.operator.loop.next_timer)

    def _advance_pods(self):
        moving = [name for name in self.objects["pods"] if name not in self.stuck]
        return sum(map(self.advance_pod, moving)) > 0

    def restart_operator(self):
        self.operator.kill()
        self.operator = Replica(self).take_over()

    def uid(self, name):
        pod = self.objects["pods"].get(name)
        return pod and pod["metadata"]["uid"]

    def image(self, name):
        return self.objects["pods"][name]["spec"]["containers"][0]["image"]

    def pulls(self):
        return [name for name, pod in self.objects["pods"].items() if is_pull(pod)]

    def status(self, name):
        return self.objects["runtimes"][name]["status"]

    def reason(self, name, kind="Ready"):
        return next(
            (c["reason"] for c in self.status(name)["conditions"] if c["type"] == kind), None
        )

    def causes(self, name=None):
        return [cause for runtime, cause in self.events.values() if name in (None, runtime)]

    def rollout(self):
        """The profile's status as the operator would write it now."""
        store = self.operator.store
        return current_status(store, store.parsed_profiles["default"])
