"""What status says of a container that the kernel killed for its memory."""

import pytest

from tests.simulation.replica import Scene


@pytest.mark.parametrize(("reason", "is_explained"), [("OOMKilled", True), ("Error", False)])
def test_status_says_why_one_command_ended_the_whole_runtime(reason, is_explained):
    scene = Scene("a")
    scene.processes.pop(scene.uid("a"), None)
    scene.report("a", "Failed", {"terminated": {"exitCode": 137, "reason": reason}})
    scene.wait(0)
    status = scene.status("a")
    assert status["lastExit"]["reason"] == reason
    for words in ("over its memory limit", "ends the whole container", "singleProcessOOMKill"):
        assert (words in status["replacement"]["message"]) == is_explained
