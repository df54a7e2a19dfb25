"""Two replicas and one Lease, on virtual time."""

import asyncio
import itertools

import pytest

from userruntime.kube.api import Api, ApiError
from userruntime.manager.lease import Lease, NotLeader


class Server:
    def __init__(self):
        self.lease = None
        self.versions = itertools.count()
        self.leaders = []


class Replica(Api):
    """Its own connection to the server, which can be cut."""

    def __init__(self, clock, server):
        self.server, self.connected = server, True
        self.task = clock.start(self._run())

    async def _run(self):
        self.lease = Lease(self, "system")
        await self.lease.lead(self._work)

    async def _work(self):
        assert self.server.leaders == []
        self.server.leaders.append(self)
        try:
            await asyncio.Future()
        finally:
            self.server.leaders.remove(self)

    async def request(self, method, path, body=None):
        await asyncio.sleep(0 if self.connected else 3600)
        stored = self.server.lease
        if method != "POST" and stored is None:
            raise ApiError(404, "not found")
        if method != "GET":
            if stored and stored["metadata"] != body["metadata"]:
                raise ApiError(409, "conflict")
            self.server.lease = {**body, "metadata": {"version": next(self.server.versions)}}
        return self.server.lease


@pytest.fixture
def replicas(clock):
    server = Server()
    leader, standby = Replica(clock, server), Replica(clock, server)
    clock.wait(60)
    assert server.leaders == [leader]
    return server, leader, standby


def test_a_clean_exit_hands_over_within_a_second(clock, replicas):
    server, leader, standby = replicas
    leader.task.cancel()
    clock.wait(1)
    assert server.leaders == [standby]


def test_a_leader_that_is_cut_off_stops_well_before_the_standby_begins(clock, replicas):
    server, leader, standby = replicas
    leader.connected = False
    clock.wait(10)
    with pytest.raises(NotLeader):
        leader.lease.check()
    clock.wait(4.5)
    assert server.leaders == []
    clock.wait(3)
    leader.connected = True
    clock.wait(60)
    assert server.leaders == [standby]


def test_a_short_outage_changes_nothing(clock, replicas):
    server, leader, _ = replicas
    leader.connected = False
    clock.wait(4)
    leader.connected = True
    for _ in range(30):
        clock.wait(1)
        leader.lease.check()
    assert server.leaders == [leader]


def test_a_deleted_lease_is_not_free_while_its_holder_may_still_act(clock, replicas):
    server, leader, standby = replicas
    server.lease, leader.connected = None, False
    clock.wait(9)
    assert server.leaders == [leader]
    clock.wait(9)
    assert server.leaders == [standby]
