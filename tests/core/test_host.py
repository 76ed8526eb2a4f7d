"""The limits of a host, on copies of what Linux shows."""

import os

import psutil
import pytest

from apnet.core import host

GB = 10**9
UNLIMITED = 9223372036854771712


@pytest.fixture
def linux(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "_PROC", tmp_path)

    def show(cgroup, mounts, files):
        lines = ["20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw"] + [
            f"30 20 0:3 {root} {tmp_path / place} rw - {kind} {kind} {options}"
            for root, place, kind, options in mounts
        ]
        for name, text in {"cgroup": cgroup, "mountinfo": "\n".join(lines), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return host.usable_cores(set(range(8))), host.usable_memory()

    return show


def test_the_tightest_of_nested_version_2_groups(linux):
    files = {
        "v2/job/memory.max": GB,
        "v2/job/cpu.max": "600000 100000",
        "v2/job/step/memory.max": 2 * GB,
        "v2/job/step/cpu.max": "350000 100000",
        "v2/job/step/task/memory.max": "max",
        "v2/job/step/task/cpu.max": "max 100000",
        "v2/other/memory.max": 1,
    }
    assert linux("0::/job/step/task", [("/", "v2", "cgroup2", "rw")], files) == (3, GB)


@pytest.mark.parametrize(("root", "job"), [("/", "job/"), ("/job", "")], ids=["host", "container"])
def test_version_1_groups(linux, root, job):
    mounts = [(root, "m", "cgroup", "rw,memory"), (root, "c", "cgroup", "rw,cpu,cpuacct")]
    files = {
        f"m/{job}memory.limit_in_bytes": UNLIMITED,
        f"m/{job}step/memory.limit_in_bytes": GB,
        f"c/{job}cpu.cfs_quota_us": 50000,
        f"c/{job}cpu.cfs_period_us": 100000,
        f"c/{job}step/cpu.cfs_quota_us": -1,
        f"c/{job}step/cpu.cfs_period_us": 100000,
    }
    groups = "4:memory:/job/step\n3:cpuset:/\n2:cpu,cpuacct:/job/step\n0::/"
    assert linux(groups, mounts, files) == (1, GB)


def test_without_limits_the_machine_counts(linux):
    mounts, files = [("/", "m", "cgroup", "rw,memory")], {"m/memory.limit_in_bytes": UNLIMITED}
    assert linux("4:memory:/", mounts, files) == (8, psutil.virtual_memory().total)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_limits_the_cores():
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(usual)})
    try:
        assert host.usable_cores() == 1
    finally:
        os.sched_setaffinity(0, usual)
