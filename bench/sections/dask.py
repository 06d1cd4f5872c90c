"""Indexing through a Dask scheduler and two workers on this machine, beside a local run on the same cores.

CPU time and memory include the cluster's. Its start-up is not counted, nor is a small first job that
loads the kernels into the workers; the local run pays for loading them.
"""

import importlib.util
import subprocess
from collections.abc import Iterator

from bench.results import BenchError, Row
from bench.sections.index import CASE
from bench.suite import Suite, indexing
from bench.timing import CHECKOUT, environment, python, run_once
from bench.tools import skipped

DASK = "logsearch on Dask"


def run(suite: Suite) -> Iterator[Row]:
    if importlib.util.find_spec("distributed") is None:
        yield skipped(CASE, DASK)
        return
    logs = suite.data.logs()
    with subprocess.Popen(
        python("bench.cluster"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=CHECKOUT,
        env=environment(),
    ) as cluster:
        if not (address := cluster.stdout and cluster.stdout.readline().strip()):
            raise BenchError("the Dask cluster did not start")
        run_once([indexing(suite.empty("dask-first-job"), "--scheduler", address, suite.small_logs)])
        rows = suite.in_turns(
            lambda: suite.index_once(CASE, logs),
            lambda: suite.index_once(
                CASE,
                logs,
                lambda index: indexing(index, "--scheduler", address, logs),
                tool=DASK,
                servers=[cluster.pid],
            ),
        )
    for question in ["runs"], ["search", "-F", "loss", "--count-by", "run"]:
        if suite.rows_of(suite.index_of(logs), *question) != suite.rows_of(
            suite.index_of(logs, DASK), *question
        ):
            raise BenchError(f"`{' '.join(question)}` differs between the local index and Dask's")
    yield from rows
