"""The RuntimeProfile reconciler."""

from userruntime.api.profile import ProfileStatus, RuntimeProfile
from userruntime.controller.executor import write_status
from userruntime.controller.store import Store
from userruntime.kube.api import Api
from userruntime.kube.resources import PROFILES
from userruntime.manager.controller import Requeue
from userruntime.reconcile.rollout import profile_status

# The counts change with every pod, so a change to them alone is written only after this long.
_COUNTS_SECONDS = 2


class ProfileReconciler:
    """Hands out a profile's free rollout slots, and keeps its status current."""

    def __init__(self, api: Api, store: Store) -> None:
        self._api = api
        self._store = store
        self._counts_due_at: dict[str, float] = {}

    async def reconcile(self, name: str) -> Requeue | None:
        store = self._store
        store.admit_waiting(name)
        profile, rollout = store.parsed_profiles.get(name), store.rollouts[name]
        if profile is None:
            self._counts_due_at.pop(name, None)
            if not rollout.members:
                del store.rollouts[name]
            return None
        if rollout.pending:
            return None  # each pending runtime enqueues this profile once it is reconciled
        await store.pulls.clear_away(self._api, name)
        if store.parsed_profiles.get(name) is not profile or rollout.pending:
            return Requeue(0)

        status, now = current_status(store, profile), store.clock()
        if status == profile.status:
            return None
        old = profile.status
        only_counts = (status.conditions, status.working_template) == (
            old.conditions,
            old.working_template,
        )
        if only_counts and now < self._counts_due_at.setdefault(name, now + _COUNTS_SECONDS):
            return Requeue(self._counts_due_at[name] - now)
        self._counts_due_at.pop(name, None)
        store.profiles.put(await write_status(self._api, PROFILES, profile, status))
        return None


def current_status(store: Store, profile: RuntimeProfile) -> ProfileStatus:
    name = profile.metadata.name
    rollout, trials = store.rollouts[name], store.trials[name]
    return profile_status(
        profile,
        store.validated_profiles(),
        rollout.counts,
        slots_taken=rollout.slots_taken,
        failure=rollout.first_failure,
        halted_by=trials.halted_by(store.trial(name)),
        working_template=trials.working_template(profile),
        inventory=store.inventory,
        now=store.clock(),
    )
