"""Writes the logs of small jobs, and lists the runs that they become."""

import os

from tests.reports.logs import steps


def worker(rank, minute=0, size=4, host=None):
    """The log of one rank, which says who it is and when it started."""
    stamp = f"2025-04-12 {10 + minute // 60}:{minute % 60:02}"
    hello = f"{stamp}:00,000 INFO rank {rank} of {size} on {host or f'gpu-0{rank // 2}'}, pid {700 + rank}\n"
    return hello + steps(1, 5, f"{stamp}:09,000 INFO ")


def torchrun_folders(id, minute=0, above="runs"):
    return {
        f"{above}/{id}_{'ab'[rank // 2] * 8}/attempt_0/{rank % 2}/stdout.log": worker(rank, minute)
        for rank in range(4)
    }


def write(site, files):
    for name, text in files.items():
        site.write(name, text)


def write_at(site, name, text, mtime):
    site.write(name, text)
    os.utime(site / name, (mtime, mtime))


def groups(site):
    return sorted(map(sorted, site.runs().values()))
