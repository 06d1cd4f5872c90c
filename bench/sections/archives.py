"""Keeping an archive: a .tar.gz, indexing again when nothing has changed, and `reindex`.

Speeds are in uncompressed bytes.
"""

from collections.abc import Iterator
from dataclasses import replace

from bench.results import Row
from bench.suite import INDEX_PATIENCE, Suite, indexing, logsearch
from bench.timing import disk_size, run_once

FIRST, REINDEX = "first indexing", "`reindex`"


def run(suite: Suite) -> Iterator[Row]:
    logs, packed = suite.data.logs(), suite.data.tar_gz()
    size = disk_size(logs)
    yield suite.time_indexing(FIRST, logs)
    yield replace(suite.time_indexing("one .tar.gz", packed), size=size)
    suite.check_bytes(suite.index_of(packed), size)

    index = suite.index_of(logs)
    yield suite.time_command("nothing changed", [indexing(index, logs)])
    reindex = logsearch(index, "reindex", "--engine", "cpu")
    row = suite.timer.best(REINDEX, lambda: run_once([reindex]), patience=INDEX_PATIENCE)
    suite.check_bytes(index, size)
    yield replace(row, size=size, stored=disk_size(index))
