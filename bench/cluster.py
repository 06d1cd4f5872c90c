"""A Dask scheduler and two workers on 127.0.0.1. Prints the address, and serves until stdin closes."""

import os
import sys

from distributed import LocalCluster

WORKERS = 2

if __name__ == "__main__":
    with LocalCluster(
        host="127.0.0.1",
        n_workers=WORKERS,
        threads_per_worker=max(1, len(os.sched_getaffinity(0)) // WORKERS),
        dashboard_address="127.0.0.1:0",  # for the health pages, which the scheduler serves in any case
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        print(cluster.scheduler_address, flush=True)
        sys.stdin.read()
