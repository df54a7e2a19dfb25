"""The soak's judge finds each kind of breach."""

import pytest

from tests.soak.judge import Life, judge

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
        ({"snapshots": {("n1", "ann"): "ann p0 1 ann\n"}}, ["lost writes"]),
        ({"logs": {**CLEAN["logs"], ("n2", "ann"): "ann p3 1 ann\n"}}, ["lost writes"]),
        (log("ann p2 1 ann bob\n"), ["cross-user reads"]),
        (log("ann p2 1 ann\nbob p9 1 ann\n"), ["cross-user reads"]),
        ({"causes": {"ann": [500, 1011], "bob": [1005]}}, ["needless replacements"]),
    ],
)
def test_breaches(change, kinds):
    assert [kind for kind, found in judge(**CLEAN | change).items() if found] == kinds
