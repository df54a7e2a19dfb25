"""The reserve of a nearly full disk, here of 100 GiB and a million files."""

import pytest

from userruntime.mounts.quota import Amount, ReserveUse, find_shortage, is_news

MIB, GIB = 2**20, 2**30
SIZE = Amount(100 * GIB, 10**6)


def is_stopped(*steps, free_files=500_000):
    """Each step is the user's MiB and the disk's free MiB."""
    use = ReserveUse(Amount(), Amount())
    for used, left in steps:
        free = Amount(left * MIB, free_files)
        use = use.after(Amount(used * MIB), free, find_shortage(SIZE, free, Amount()))
        if use is None:
            return True
    return False


@pytest.mark.parametrize(
    ("free", "per_second", "is_short"),
    [(6, 0, False), (4, 0, True), (9, 1, True), (11, 1, False), (26, 50, False)],
)
def test_the_reserve_grows_with_the_pace(free, per_second, is_short):
    shortage = find_shortage(SIZE, Amount(free * GIB, 10**6), Amount(per_second * GIB))
    assert any(shortage) == is_short


def test_only_a_users_own_writes_stop_them():
    assert is_stopped((100, 4000), (600, 3500))
    assert not is_stopped((100, 4000), (100, 700), (100, 10))
    assert is_stopped((100, 4000), (100, 700), (101, 699), (102, 698))


def test_a_shortage_of_files_stops_nobody_for_their_bytes():
    assert not is_stopped((3000, 20_000), free_files=100)


@pytest.mark.parametrize(
    ("reported", "mebibytes", "expected"),
    [
        (None, 0, True),
        ("50Mi", 54, False),
        ("50Mi", 46, False),
        ("50Mi", 55, True),
        ("50Mi", 45, True),
        ("79Mi", 80, True),
        ("100Mi", 101, True),
        ("101Mi", 100, True),
    ],
)
def test_a_small_change_is_reported_only_if_it_crosses_a_level(reported, mebibytes, expected):
    assert is_news(reported, mebibytes * 2**20, "100Mi") is expected
