"""Counts the records that pass some filters from the tables of their runs, without reading any text."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from logsearch.runs.cache.facts import RANK_COUNTS, Fact, points_fact
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters, Test
from logsearch.store.catalog import Run

if TYPE_CHECKING:
    from logsearch.runs.metrics.table import PointTable
    from logsearch.tables.arrow_columns import Column

POSITION = ("file", "record", "statement")
"""The fields that say which statement a point is of."""


def positions_fact(test: Test) -> Fact:
    return points_fact([test.name], POSITION)


def passing_points(table: "PointTable", test: Test) -> "list[Column]":
    """A column for each of POSITION."""
    picks = test.holds(table.values).nonzero()[0]
    return [table.column(name, picks) for name in POSITION]


def counts_by_points(reader: IndexReader, runs: Sequence[Run], tests: Sequence[Test]) -> dict[Run, int]:
    """The runs that have records in which one statement passes all of these tests, with the count of those."""
    import numpy as np

    from logsearch.runs.metrics.table import point_tables

    counts, earlier = dict.fromkeys(runs, 0), dict[Run, "Column"]()
    for number, test in enumerate(tests, 1):
        runs, counts = list(counts), {}
        for run, table in point_tables(reader, runs, [test.name], POSITION):
            files, records, statements = passing_points(table, test)
            if len(files) and len(tests) > 1:
                keys = np.column_stack((files, records, statements)).astype(np.int64).view("V24").ravel()
                shared = np.isin(keys, earlier.pop(run)) if number > 1 else slice(None)
                files, records = files[shared], records[shared]
                if number < len(tests):
                    earlier[run] = keys[shared]
            if len(files):
                counts[run] = 1 + int(
                    np.count_nonzero((records[1:] != records[:-1]) | (files[1:] != files[:-1]))
                )
    return counts


def counts_by_rank(reader: IndexReader, runs: Sequence[Run], filters: Filters) -> Iterator[tuple[Run, int]]:
    """Each run, with the count of its records that pass the filter on ranks."""
    admitted = cache(lambda rank: rank >= 0 and filters.admits("rank", rank))
    for run, counts in reader.facts(runs, RANK_COUNTS):
        yield run, sum(count for ranks, count in counts if any(map(admitted, ranks)))
