"""The cores and the memory that this process may use. It is read before NumPy is loaded."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROC = Path("/proc/self")


def usable_memory() -> int:
    """In bytes: the least of the physical memory and every enclosing cgroup's limit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _cgroups("memory"):
        limits += _numbers(group / "memory.max", group / "memory.limit_in_bytes")
    return min(limits)


def usable_cores(allowed: set[int] | None = None) -> int:
    """How many of the `allowed` cores, by default its own, the cgroups' quotas keep busy."""
    limits = [len(allowed or allowed_cores())]
    for group in _cgroups("cpu"):
        match _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(max(1, quota // period))
    return min(limits)


def allowed_cores(pid: int = 0) -> set[int]:
    """The cores on which a process may run, by default this one."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.sched_getaffinity(pid)
    return set(range(os.cpu_count() or 1))


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups and of all above them, in both versions."""
    paths: dict[str, Path] = {}
    for line in _read(_PROC / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), Path(path))
    for line in _read(_PROC / "mountinfo").splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        is_version_1 = kind == "cgroup" and controller in options.split(",")
        own = paths.get(controller) if is_version_1 else paths.get("")
        if own and (is_version_1 or kind == "cgroup2"):
            # A container often mounts only its own part of the tree.
            below = own.relative_to(root) if own.is_relative_to(root) else Path()
            yield from (mount / part for part in (below, *below.parents))


def _numbers(*files: Path) -> list[int]:
    """Those that the files hold. No limit is written as "max" or -1, which is left out."""
    return [int(word) for file in files for word in _read(file).split() if word.isdigit()]


def _read(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
