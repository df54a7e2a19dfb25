"""The soak's judge finds each kind of breach."""

import pytest

from tests.soak.judge import Call, Job, Life, judge, judge_bad_edits, judge_calls

STALE = "starts on an empty or stale home"
CLEAN = {
    "logs": {("n1", "ann"): "ann p1 1 ann\nann p1 2 ann\nann p2 1 ann\n"},
    "snapshots": {("n1", "ann"): "ann p1 1 ann\n"},
    "lives": {"p1": Life("ann", 1000, 1010, True), "p2": Life("ann", 1010, None, True)},
    "causes": {"ann": [1005]},
}


def log(text):
    return {"logs": {("n1", "ann"): "ann p1 1 ann\n" + text}}


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({}, []),
        (log("ann p2 1 ann\nann p1 2 ann\n"), ["overlaps"]),
        (log("ann p1 3 ann\nann p2 1 ann\n"), ["lost writes"]),
        (log(""), ["lost writes"]),
        ({"snapshots": {("n1", "ann"): "ann p0 1 ann\n"}}, [STALE]),
        ({"snapshots": {("n2", "ann"): "ann p1 1 ann\n"}}, []),  # she was moved
        ({"snapshots": {("n2", "ann"): "ann p1 1 ann\nann p1 2 ann\nann p1 3 ann\n"}}, [STALE]),
        ({"snapshots": {("n1", "ann"): CLEAN["logs"]["n1", "ann"] + "more"}}, ["lost writes"]),
        ({"logs": {**CLEAN["logs"], ("n2", "ann"): "ann p3 1 ann\n"}}, ["lost writes", STALE]),
        (log("ann p2 1 ann bob\n"), ["cross-user reads"]),
        (log("ann p2 1 ann\nbob p9 1 ann\n"), ["cross-user reads"]),
        ({"causes": {"ann": [500, 1011], "bob": [1005]}}, ["needless replacements"]),
    ],
)
def test_breaches(change, kinds):
    assert [kind for kind, found in judge(**CLEAN | change).items() if found] == kinds


@pytest.mark.parametrize(
    ("call", "is_wrong"),
    [
        (Call("ann", "once", 0, 0, runs=1), False),
        (Call("ann", "once", 0, 137, runs=1), True),
        (Call("ann", "twice", 0, 0, runs=1), True),
        (Call("ann", "once", None, None, runs=0), True),
    ],
)
def test_wrong_results(call, is_wrong):
    found = judge_calls([call], "once twice twice", [], {})
    assert bool(found["calls with a wrong result"]) == is_wrong


def test_only_what_no_hold_puts_off_may_kill_a_job():
    jobs = [Job(name, 1000, 1005, "why") for name in ("ann", "bob")] + [Job("cy", 1000, 1005, None)]
    found = judge_calls([], "", jobs, {"ann": [1002], "bob": [500, 1006]})
    assert [job.name for job in found["held jobs killed"]] == ["bob"]


def test_only_an_eviction_that_was_under_way_may_kill_a_job():
    jobs = [Job(name, 1000, 1005, "evicted") for name in ("ann", "bob")]
    found = judge_calls([], "", jobs, {}, [("ann", 999, 1001), ("bob", 1000.1, 1001)])
    assert [job.name for job in found["held jobs killed"]] == ["bob"]


def test_a_user_whose_log_stands_still_is_down():
    before = {("n1", "ann"): "1", ("n1", "bob"): "1"}
    probes = [(before, before | {("n1", "ann"): "12"})]
    assert judge_bad_edits(["ann", "bob"], probes) == {"users down for a bad edit": ["bob"]}
