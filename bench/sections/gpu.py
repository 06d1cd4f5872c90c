"""The GPU engine beside the CPU engine on the same host."""

from collections.abc import Iterator

from bench.results import Row
from bench.suite import Suite
from bench.tools import skipped
from logsearch.kernels.engine import gpu_problem


def run(suite: Suite) -> Iterator[Row]:
    if problem := gpu_problem():
        yield skipped("GPU", "logsearch", problem)
        return
    from bench.gpu import measure

    yield from measure(suite.data.logs(), suite.empty("gpu"))
