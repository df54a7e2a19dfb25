from pathlib import Path

from dev.cluster.cgroups import locate

HYBRID_MOUNTS = """\
30 25 0:26 / /sys/fs/cgroup ro shared:9 - tmpfs tmpfs ro,mode=755
31 30 0:27 / /sys/fs/cgroup/unified rw shared:10 - cgroup2 cgroup2 rw
32 30 0:28 / /sys/fs/cgroup/systemd rw shared:11 - cgroup cgroup rw,xattr,name=systemd
33 30 0:29 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset
34 30 0:30 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
"""


def test_v1_has_a_directory_in_each_mounted_hierarchy():
    membership = "4:rdma:/\n3:cpu,cpuacct:/jobs/7\n1:name=systemd:/user.slice\n0::/user.slice\n"
    assert locate(membership, HYBRID_MOUNTS, v2=False) == [
        Path("/sys/fs/cgroup/cpu,cpuacct/jobs/7"),
        Path("/sys/fs/cgroup/systemd/user.slice"),
    ]


def test_v2_has_one_directory():
    mounts = "31 25 0:27 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
    assert locate("0::/jobs/7\n", mounts, v2=True) == [Path("/sys/fs/cgroup/jobs/7")]


def test_a_container_may_have_only_its_own_part_mounted():
    mounts = "34 30 0:30 /docker/abc /sys/fs/cgroup/pids rw - cgroup cgroup rw,pids\n"
    assert locate("5:pids:/docker/abc/job\n", mounts, v2=False) == [Path("/sys/fs/cgroup/pids/job")]
