"""The agent's measuring is paced, and a disk that fails neither ends it nor looks fresh."""

import asyncio

import pytest

from userruntime.agent.metrics import DiskMetrics, throttle
from userruntime.agent.roots import Roots
from userruntime.api.settings import Settings


@pytest.mark.parametrize("per_second", [1, 7, 2000, 123_456])
def test_the_throttle_sleeps_a_second_for_so_many_files(per_second):
    naps = []
    pace = throttle(per_second, naps.append)
    for _ in range(per_second * 3):
        pace()
    assert sum(naps) == pytest.approx(3, abs=0.06)


async def test_a_failing_disk_keeps_its_old_time(tmp_path, caplog):
    metrics = DiskMetrics(None, Roots(Settings(), tmp_path / "gone", tmp_path), "node-1")
    running = asyncio.create_task(metrics.run(interval=0, files_per_second=1))
    async with asyncio.timeout(60):
        while not caplog.records:
            await asyncio.sleep(0.01)
    assert "cannot measure space" in caplog.text
    assert not running.done()
    running.cancel()
    (gauge,) = metrics.collect()
    assert gauge.name == "userruntime_space_measured_timestamp_seconds"
    assert gauge.samples[0].value < caplog.records[0].created
