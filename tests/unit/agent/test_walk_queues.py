"""Who waits for whose walk."""

import asyncio
import threading

import pytest

from userruntime.agent.walk_queues import WalkQueues


class Tree:
    """Its walk stands still at the end, until it is let go."""

    def __init__(self, queues, files, *, expected=0, is_growing=False, is_held=False):
        self.files, self.at_end, self.let_go = files, threading.Event(), threading.Event()
        if not is_held:
            self.let_go.set()
        walking = queues.run(self.walk, expected_files=expected, is_growing=is_growing)
        self.walked = asyncio.create_task(walking)

    def walk(self, count):
        for _ in range(self.files):
            count()
        self.at_end.set()
        self.let_go.wait()
        return self


@pytest.fixture
async def crowd():
    """Queues in which one large tree is being walked, and twenty that were not known to be wait."""
    queues = WalkQueues()
    trees = [Tree(queues, 30_000, is_held=True) for _ in range(21)]
    await asyncio.to_thread(trees[0].at_end.wait)
    yield queues, trees
    for tree in trees:
        tree.let_go.set()
    await asyncio.gather(*(tree.walked for tree in trees))


@pytest.mark.parametrize("files", [10, 5000])
async def test_a_smaller_tree_does_not_wait_for_large_ones(crowd, files):
    queues, large = crowd
    small = Tree(queues, files)
    assert (await small.walked)[:2] == (small, files)
    assert sum(tree.at_end.is_set() for tree in large) == 1


async def test_a_large_tree_that_grows_does_not_wait_for_those_that_do_not(crowd):
    queues, large = crowd
    growing = Tree(queues, 30_000, expected=30_000, is_growing=True)
    assert (await growing.walked).files == 30_000
    assert sum(tree.at_end.is_set() for tree in large) == 1


async def test_a_walk_that_hangs_gives_up_its_turn():
    queues = WalkQueues()
    hung, other = Tree(queues, 1, is_held=True), Tree(queues, 1)
    assert (await other.walked).result is other
    assert not hung.walked.done()
    hung.let_go.set()
    assert (await hung.walked).result is hung
