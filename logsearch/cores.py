"""How many cores this process may keep busy."""

import functools
import os

CGROUPS = "/sys/fs/cgroup"
MEMBERSHIP = "/proc/self/cgroup"


def _words(path: str) -> list[str]:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read(8192)).split()
    except OSError:
        return []


@functools.cache
def _cgroup_limits() -> list[int]:
    """The CPU quotas, rounded up to cores, of this process's cgroup and of those above it."""
    limits = []
    for line in _words(MEMBERSHIP):
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]  # version 1, or 2
        parts = [part for part in path.split("/") if part]
        for depth in range(len(parts) + 1):
            folder = os.path.join(CGROUPS, controllers, *parts[:depth])
            numbers = [int(word) for name in names for word in _words(f"{folder}/{name}") if word.isdigit()]
            if len(numbers) == 2 and numbers[1]:
                limits.append(-(numbers[0] // -numbers[1]))
    return limits


def _slurm_limits() -> list[int]:
    """Slurm pins a job to its cores only where the cluster is set up to. The tasks of a step share the node's."""
    names = ["SLURM_CPUS_ON_NODE", *["SLURM_CPUS_PER_TASK"] * ("SLURM_STEP_ID" in os.environ)]
    return [int(value) for name in names if (value := os.environ.get(name, "")).isdecimal()]


def usable_cores() -> int:
    """The least that the process's affinity, its cgroups and its Slurm allocation allow."""
    pinned = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min([pinned, *_cgroup_limits(), *_slurm_limits()]), 1)
