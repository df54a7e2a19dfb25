"""Follows each profile's newest template until it has worked or failed."""

from dataclasses import replace

from userruntime.api.profile import RuntimeProfile
from userruntime.api.schema import Json
from userruntime.manager.cache import Key
from userruntime.mounts.profiles import ValidProfile
from userruntime.reconcile.state import Trial
from userruntime.reconcile.trial import find_trial


class TrialTracker:
    """For one profile. All that it knows is in statuses too, or about to be."""

    def __init__(self) -> None:
        self.proven: Json | None = None
        """The last template that this leader saw work. The profile's status follows it."""
        self._failures: dict[str, dict[Key, str]] = {}
        """By template fingerprint."""
        self._cached: tuple[ValidProfile, RuntimeProfile, Json | None, Trial | None] | None = None

    def observe(self, key: Key, old: tuple[str, str] | None, new: tuple[str, str] | None) -> bool:
        """Takes a runtime's confirmed failure. True if that halts a rollout, or frees one."""
        before = set(self._failures)
        if old:
            del self._failures[old[0]][key]
            if not self._failures[old[0]]:
                del self._failures[old[0]]
        if new:
            self._failures.setdefault(new[0], {})[key] = new[1]
        return before != self._failures.keys()

    def working_template(self, stored: RuntimeProfile) -> Json | None:
        template = stored.status.working_template
        return self.proven or (template.as_json() if template else None)

    def trial(self, profile: ValidProfile, stored: RuntimeProfile) -> Trial | None:
        inputs, cached = (profile, stored, self.proven), self._cached
        if not cached or any(new is not old for new, old in zip(inputs, cached, strict=False)):
            self._cached = cached = (*inputs, find_trial(profile, self.working_template(stored)))
        trial = cached[-1]
        if trial and trial.fallback and trial.fingerprint in self._failures:
            return replace(trial, is_halted=True)
        return trial

    def halted_by(self, trial: Trial | None) -> str | None:
        if not (trial and trial.is_halted):
            return None
        key, failure = min(self._failures[trial.fingerprint].items())
        return f"for {key}: {failure}"
