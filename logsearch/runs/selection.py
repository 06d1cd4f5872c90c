"""Applies field filters to the records that a search has found."""

from collections.abc import Iterable, Iterator

import numpy as np

from logsearch.kernels.text.layout import HIT, SLOT
from logsearch.runs.arrow_columns import Column
from logsearch.runs.run_data import RunData
from logsearch.runs.stretch import Stretch
from logsearch.search.filters import Filters
from logsearch.search.text import Found
from logsearch.store.catalog import Snapshot


def _passing(data: RunData, stretch: Stretch, filters: Filters) -> Column:
    passing = np.ones(len(stretch), bool)
    for name, ranges in filters.ranges.items():
        if passing.any():
            values = data.field(stretch, name)
            inside = np.zeros_like(passing)
            for low, high in ranges:
                inside |= (values >= max(low, 0)) & (values <= high)
            passing &= inside
    for name in filters.lacked:
        passing &= data.field(stretch, name) < 0
    for name in filters.globs:
        numbers = data.field(stretch, name)
        passing &= np.isin(numbers, [n for n, text in enumerate(data.strings) if filters.admits(name, text)])
    for test in filters.tests:
        from logsearch.runs.points import points_of  # which loads Arrow

        inside = np.zeros_like(passing)
        if passing.any():
            points = points_of(data, stretch, [test.name])
            inside[points.records[test.holds(points.values)]] = True
        passing &= inside
    return stretch.by_record(passing)


def selected(snapshot: Snapshot, blocks: Iterable[Found], filters: Filters) -> Iterator[Found]:
    last, passing = None, np.zeros(0, bool)
    for found in blocks:
        data = RunData.of(snapshot, found.place.file.run)
        if (stretch := data.stretch_at(found.place)) is not last:
            last, passing = stretch, _passing(data, stretch, filters)
        rows = np.frombuffer(found.rows, np.int32).reshape(-1, HIT)
        if kept := rows[passing[stretch.rows_of(found.place.block, rows[:, SLOT])]].tobytes():
            yield Found(found.place, kept, found.text)
