"""The cache ends up right in whatever order events, replies and lists reach it."""

import itertools
from typing import NamedTuple

import pytest

from userruntime.manager.cache import Cache, Key

KEY = Key("ns", "a")


class Record(NamedTuple):
    uid: str
    version: int


def body(uid, version):
    return {"metadata": {**KEY._asdict(), "uid": uid, "resourceVersion": str(version)}}


def read(body):
    return Record(body["metadata"]["uid"], int(body["metadata"]["resourceVersion"]))


@pytest.fixture
def changes():
    return []


@pytest.fixture
def cache(changes):
    return Cache(read, lambda _, old, new: changes.append((old, new)))


EVENTS = [
    ("put", body("old", 1)),
    ("put", body("old", 2)),
    ("delete", body("old", 3)),
    ("put", body("new", 4)),
    ("put", body("new", 5)),
]


@pytest.mark.parametrize(("count", "expected"), [(2, ("old", 2)), (3, None), (5, ("new", 5))])
def test_events_may_come_in_any_order_and_twice(count, expected):
    for events in itertools.permutations(EVENTS[:count]):
        cache = Cache(read, lambda *_: None)
        for method, event in events * 2:
            getattr(cache, method)(event)
        assert cache.get(KEY) == expected, events


def test_a_deletion_reports_the_last_state_first_and_a_repeat_reports_nothing(cache, changes):
    for method, event in [EVENTS[0], EVENTS[0], EVENTS[2], EVENTS[2]]:
        getattr(cache, method)(event)
    assert changes == [(None, ("old", 1)), (("old", 1), ("old", 3)), (("old", 3), None)]


def test_a_list_drops_what_it_lacks_unless_that_is_newer(cache):
    cache.put(body("old", 5))
    cache.retain(set(), list_version=4)
    cache.retain({"old"}, list_version=6)
    assert cache.get(KEY) == ("old", 5)
    cache.retain(set(), list_version=7)
    cache.put(body("old", 6))  # a late reply
    assert cache.get(KEY) is None


def test_an_object_that_left_a_selector_can_return_but_one_that_we_deleted_cannot(cache):
    cache.delete(body("old", 3))
    cache.put(body("old", 4))
    assert cache.get(KEY) == ("old", 4)
    cache.forget(KEY, "old")
    cache.put(body("old", 5))
    assert cache.get(KEY) is None
