"""The quota on a backend's own writes, on a real directory."""

import pytest

from tests.support.objects import DATA, runtime
from userruntime.client import host_quota
from userruntime.client.host_quota import HostQuota
from userruntime.errors import OverQuota
from userruntime.files.disk import Disk

MIB = 2**20


class Host(Disk):
    """It counts its walks, and also stands in for the API server."""

    def __init__(self, path):
        super().__init__({DATA: path})
        self.path, self.walks, self.runtime = path, 0, None
        self.quota = HostQuota(self, "userruntime", self)

    def space_taken(self, host_paths):
        self.walks += 1
        return super().space_taken(host_paths)

    async def find(self, _):
        return self.runtime

    async def list(self, _):
        patterns = ("uploads/{user}", "chat/*/private-{user}", "absent/{user}")
        disk = {"root": DATA, "userPaths": [f"{DATA}/{pattern}" for pattern in patterns]}
        metadata = {"name": "node-1", "resourceVersion": "1"}
        yield {"metadata": metadata, "spec": {}, "status": {"disks": [disk]}}

    def put(self, name, size):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(b"x" * size)

    async def write(self, name, size):
        await self.quota.require_room(runtime().spec, [f"{DATA}/uploads/7"], "4Mi")
        self.put(f"uploads/7/{name}", size)
        self.quota.count_write("7", size)


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(host_quota, "_TRUST_FACTOR", 10**9)  # as if the home were large
    return Host(tmp_path)


async def test_a_run_of_writes_walks_only_at_its_start_and_to_refuse(host):
    for number in range(4):
        await host.write(number, MIB + 50_000)
    assert host.walks == 1
    with pytest.raises(OverQuota, match="a quota of 4Mi"):
        await host.write("more", 1)
    assert host.walks == 2
    (host.path / "uploads/7/0").unlink()
    await host.write("more", 1)


async def test_replacing_one_file_never_adds_up_to_a_refusal(host):
    for _ in range(10):
        await host.write("same", MIB)
    assert host.walks == 3


async def test_what_others_wrote_counts_once_the_walk_is_old(host, monkeypatch):
    monkeypatch.setattr(host_quota, "_LONGEST_TRUST_SECONDS", 0)
    await host.write("a", 1)
    host.put("uploads/7/theirs", 5 * MIB)
    with pytest.raises(OverQuota):
        await host.write("b", 1)


async def test_the_directories_of_other_profiles_count_but_not_links_or_other_users(host):
    for name in ("chat/a/private-7/f", "chat/b/private-7/f", "chat/a/private-8/f", "uploads/7/f"):
        host.put(name, 2 * MIB)
    (host.path / "chat/link").symlink_to("a")
    with pytest.raises(OverQuota, match=r"has 6(\.0\d)?Mi "):
        await host.write("more", 1)


async def test_the_agents_figure_is_used_only_while_the_pod_runs(host):
    status = {"phase": "Running", "disk": {"used": "5Mi", "limit": "4Mi"}}
    host.runtime = runtime().as_json() | {"status": status}
    with pytest.raises(OverQuota, match="has 5Mi"):
        await host.write("a", 1)
    assert host.walks == 0
    status["phase"] = "Idle"
    await host.write("a", 1)
    assert host.walks == 1


async def test_writes_that_the_agent_has_not_seen_yet_are_added_to_its_figure(host):
    status = {"phase": "Running", "disk": {"used": "4Ki", "limit": "4Mi"}}
    host.runtime = runtime().as_json() | {"status": status}
    for name in "ab":
        await host.write(name, 3 * MIB)
    assert host.walks == 0
    with pytest.raises(OverQuota, match="has 6"):
        await host.write("c", 1)
