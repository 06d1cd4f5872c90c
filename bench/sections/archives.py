"""Keeping an archive: a .tar.gz, torchrun's folders, an update, one with nothing new, and `reindex`.

Speeds are in uncompressed bytes.
"""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.big_jobs import write_launches, write_short_job
from bench.data import Data
from bench.results import Row
from bench.suite import Suite, indexing, logsearch
from bench.timing import disk_size, run_once

FIRST, REINDEX = "first indexing", "`reindex`"
LAUNCHES = "small jobs in torchrun's folders"
SHORT_JOBS, ONE_MORE = "short jobs, each with nine logs of under 1 kB", "one more of those jobs"
_SHORT_JOBS = 3000


def _launches(data: Data) -> Path:
    return data.kept("launches", lambda folder: write_launches(folder, data.scaled(800), 1000, data.seed))


def _short_jobs(data: Data) -> Path:
    numbers = range(data.scaled(_SHORT_JOBS))
    return data.kept("short-jobs", lambda folder: [write_short_job(folder, n, data.seed) for n in numbers])


def _one_more(suite: Suite, logs: Path) -> list[Row]:
    """Each checkout's update of a copy of its index, once another job has appeared among the logs."""

    def update(tool: str, index: Path) -> Row:
        shutil.copytree(index, copy := suite.empty("updated"), dirs_exist_ok=True)
        os.sync()
        return replace(suite.run(tool, [indexing(copy, logs)]), case=ONE_MORE)

    updates = [partial(update, tool, suite.index_of(logs, tool)) for tool, _ in suite.checkouts]
    output, node = write_short_job(logs, suite.data.scaled(_SHORT_JOBS), suite.data.seed)
    try:
        return suite.in_turns(*updates)
    finally:
        output.unlink()
        shutil.rmtree(node)


def prepare(suite: Suite) -> None:
    suite.data.tar_gz()
    _launches(suite.data)
    _short_jobs(suite.data)


def run(suite: Suite) -> Iterator[Row]:
    logs, packed = suite.data.logs(), suite.data.tar_gz()
    size = disk_size(logs)

    def reindex() -> Row:
        index = suite.index_of(logs)
        row = run_once([logsearch(index, "reindex", "--engine", "cpu")])
        return replace(row, case=REINDEX, size=size, stored=disk_size(index))

    yield from suite.in_turns(
        lambda: suite.index_once(FIRST, logs),
        reindex,
        lambda: replace(suite.index_once("one .tar.gz", packed), size=size),
    )
    for source in logs, packed:
        suite.check_bytes(suite.index_of(source), size)
    yield from suite.time_indexing(LAUNCHES, _launches(suite.data))
    yield from suite.time_indexing(SHORT_JOBS, _short_jobs(suite.data))
    yield from _one_more(suite, _short_jobs(suite.data))
    yield suite.time_command("nothing changed", [indexing(suite.index_of(logs), logs)])
