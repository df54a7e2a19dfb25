import pytest

from userruntime.api.profile import Rollout
from userruntime.controller.rollout_tracker import RolloutTracker
from userruntime.manager.cache import Key
from userruntime.reconcile.pacing import BlockedBy

A, B, C = (Key("ns", name) for name in "abc")
ONE_AT_A_TIME = Rollout.model_validate({"maxUnavailable": 1})


@pytest.fixture
def tracker():
    tracker = RolloutTracker()
    for key in (A, B, C):
        tracker.observe(key, stopped=False, holds_slot=False)
        tracker.set_state(key, BlockedBy.SLOT)
    return tracker


def test_a_slot_counts_once_from_its_reservation_until_status_gives_it_back(tracker):
    taken = []
    for reserved, in_status in [(True, False), (True, True), (False, True), (False, False)]:
        tracker.observe(A, stopped=False, holds_slot=in_status)
        tracker.reserve_slot(A, reserved)
        taken.append(tracker.slots_taken)
    assert taken == [1, 1, 1, 0]


def test_a_slot_that_is_not_taken_goes_to_the_next_in_line(tracker):
    assert tracker.admit_waiting(ONE_AT_A_TIME) == [A]
    assert tracker.admit_waiting(ONE_AT_A_TIME) == []
    tracker.set_state(A, BlockedBy.HOLD)
    assert tracker.admit_waiting(ONE_AT_A_TIME) == [B]
    tracker.remove(B)
    assert tracker.admit_waiting(ONE_AT_A_TIME) == [C]
