"""An event loop that runs only when told to, on the model's clock."""

import asyncio
import math

from tests.simulation.model import START


class SteppedLoop(asyncio.SelectorEventLoop):
    def __init__(self, model):
        self._model = model
        self._calls = 0
        self._timers = []
        self.failures = []
        super().__init__()
        self.set_exception_handler(lambda _, context: self.failures.append(context))

    def time(self):
        return self._model.now - START

    def call_soon(self, *arguments, **options):
        self._calls += 1
        return super().call_soon(*arguments, **options)

    def call_at(self, when, *arguments, **options):
        when = (START + when) - START  # a time that the model's clock can show exactly
        self._timers.append(super().call_at(when, *arguments, **options))
        return self._timers[-1]

    @property
    def next_timer(self):
        """On the model's clock."""
        self._timers = [timer for timer in self._timers if not timer.cancelled()]
        return START + min((timer.when() for timer in self._timers), default=math.inf)

    def run_until_blocked(self):
        """Runs until every task waits for a reply or a timer. Says whether anything ran."""
        for turns in range(100_000):
            if not self._calls and self.next_timer > self._model.now:
                assert not self.failures
                return turns > 0
            self.turn()
        raise AssertionError("the operator is in a hot loop")

    def turn(self):
        self._timers = [timer for timer in self._timers if timer.when() > self.time()]
        self._calls = 0
        self.stop()
        self.run_forever()  # once through what is ready, since it is already stopped
