"""The GPU engine beside the CPU engine on the same host."""

from collections.abc import Iterator

from bench.gpu import measure, real_gpu_problem
from bench.results import Row
from bench.suite import Suite
from bench.tools import skipped


def run(suite: Suite) -> Iterator[Row]:
    if problem := real_gpu_problem():
        yield skipped("GPU", "logsearch", problem)
        return
    yield from measure(suite.data.logs(), suite.empty("gpu"))
