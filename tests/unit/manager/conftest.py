import pytest

from tests.simulation.loop import SteppedLoop
from tests.simulation.model import Model


class Clock:
    """Runs coroutines on virtual time."""

    def __init__(self):
        self._model = Model()
        self.loop = SteppedLoop(self._model)
        self._tasks = []

    def start(self, coroutine):
        self._tasks.append(self.loop.create_task(coroutine))
        self.wait(0)
        return self._tasks[-1]

    def wait(self, seconds):
        end = self._model.now + seconds
        while self.loop.run_until_blocked() or self._model.now < end:
            self._model.now = min(end, self.loop.next_timer)

    def close(self):
        for task in self._tasks:
            task.cancel()
        self.wait(60)
        self.loop.close()


@pytest.fixture
def clock():
    clock = Clock()
    yield clock
    clock.close()
