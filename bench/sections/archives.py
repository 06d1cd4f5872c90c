"""Keeping an archive: a .tar.gz, a small job, torchrun's folders, indexing again with nothing changed, and `reindex`.

Speeds are in uncompressed bytes.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.big_jobs import write_launches
from bench.data import Data
from bench.results import Row
from bench.suite import Suite, indexing, logsearch
from bench.timing import disk_size, run_once

FIRST, REINDEX, FIFTH = "first indexing", "`reindex`", "a fifth of the logs"
LAUNCHES = "small jobs in torchrun's folders"


def _launches(data: Data) -> Path:
    return data.kept("launches", lambda folder: write_launches(folder, data.scaled(800), 1000, data.seed))


def prepare(suite: Suite) -> None:
    suite.data.tar_gz()
    suite.data.fifth()
    _launches(suite.data)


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
    yield from suite.time_indexing(FIFTH, suite.data.fifth())
    yield from suite.time_indexing(LAUNCHES, _launches(suite.data))
    yield suite.time_command("nothing changed", [indexing(suite.index_of(logs), logs)])
