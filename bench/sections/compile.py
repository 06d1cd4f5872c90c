"""The one-time compile of the CPU kernels: indexing a few small logs with an empty cache, then a full one."""

from collections.abc import Iterator
from dataclasses import replace

from bench.results import BenchError, Row
from bench.suite import Suite, indexing
from bench.timing import disk_size, run_once

COLD = "empty cache"


def run(suite: Suite) -> Iterator[Row]:
    cache = suite.empty("cache")
    for case in COLD, "full cache":
        command = indexing(suite.empty("compile"), suite.small_logs)
        row = run_once([command], variables={"XDG_CACHE_HOME": str(cache)})
        if not disk_size(cache):
            raise BenchError("the kernels were cached somewhere else than under $XDG_CACHE_HOME")
        yield replace(row, case=case)
