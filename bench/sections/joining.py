"""Small archives, where joining files into runs takes the largest share of indexing.

Each is indexed by the command, and from Python, which cannot fork its workers. The generated logs have about 1 kB each.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.big_jobs import write_short_job, write_tasks
from bench.data import Data, warm
from bench.results import OURS, BenchError, Row
from bench.suite import Suite, indexing
from bench.timing import Command, disk_size

_SCRIPT = "import logsearch, sys; logsearch.Archive(sys.argv[1]).index(sys.argv[2], engine='cpu')"
_WAYS: dict[str, Callable[[Path, Path], Command]] = {
    "`logsearch index`": indexing,
    "`Archive.index`": lambda index, logs: [sys.executable, "-c", _SCRIPT, str(index), str(logs)],
}
_SCALED = {"one unscaled copy": Data.original, "a fifth of the logs": Data.fifth}
_GENERATED: dict[str, tuple[Callable[[Path, int, int], object], int]] = {
    "300 jobs with a Slurm log and eight of torchrun's": (write_short_job, 300),
    **{f"{jobs:,} jobs with eight `task-N.out`": (write_tasks, jobs) for jobs in (100, 300, 480, 1200, 3000)},
}
CASES = [f"{logs}, by {way}" for logs in (*_SCALED, *_GENERATED) for way in _WAYS]


def _archives(data: Data) -> Iterator[tuple[str, Path, int | None]]:
    """Each one's name and folder, and its number of jobs if that is known."""

    def make(write: Callable[[Path, int, int], object], jobs: int, folder: Path) -> None:
        for number in range(jobs):
            write(folder, number, data.seed)

    yield from ((name, folder(data), None) for name, folder in _SCALED.items())
    for name, (write, jobs) in _GENERATED.items():
        jobs = data.scaled(jobs)
        yield name, data.kept(f"{write.__name__}-{jobs}", partial(make, write, jobs)), jobs


def _index(suite: Suite, tool: str, way: str, logs: Path) -> Row:
    return suite.run(tool, [_WAYS[way](suite.empty(tool), logs)])


def prepare(suite: Suite) -> None:
    list(_archives(suite.data))


def run(suite: Suite) -> Iterator[Row]:
    _ = suite.small_logs
    for name, logs, jobs in _archives(suite.data):
        warm(logs)
        for way in _WAYS:
            rows = suite.timer.middle_round(
                [partial(_index, suite, tool, way, logs) for tool, _ in suite.checkouts]
            )
            suite.check_bytes(index := suite.scratch / OURS, size := disk_size(logs))
            if jobs and (runs := len(suite.rows_of(index, "runs"))) != jobs:
                raise BenchError(f"{name}: the index has {runs:,} runs, and not {jobs:,}")
            yield from (replace(row, case=f"{name}, by {way}", size=size) for row in rows)
