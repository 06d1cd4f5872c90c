"""Applies the filters on fields and metrics to the records that a search has found."""

from collections.abc import Iterable, Iterator

import numpy as np

from logsearch.finding.counting import POSITION, passing_points, positions_fact
from logsearch.kernels.text.layout import HIT, SLOT
from logsearch.runs.metrics.table import PointTable, in_ranges
from logsearch.runs.reader import IndexReader
from logsearch.runs.run import RunData
from logsearch.runs.stretch import FileStretch
from logsearch.search.filters import Filters, Test
from logsearch.search.text import Found
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column


class _Selection:
    """For the files of one run."""

    def __init__(self, data: RunData, filters: Filters) -> None:
        self.data, self._filters = data, filters
        self._positions: dict[tuple[Test, File | None], list[Column]] = {}

    def _points(self, test: Test, file: File) -> list[Column]:
        """The POSITION of each point that passes a test. The run's tables leave an edited version out."""
        if (key := (test, file if file.edited else None)) not in self._positions:
            if file.edited:
                from logsearch.runs.metrics.points import point_table

                table = point_table(self.data, [test.name], POSITION, [file])
            else:
                table = (kept := self.data.fact(positions_fact(test))) and PointTable(*kept)
            self._positions[key] = (
                passing_points(table, test) if table else [np.zeros(0, np.int64)] * len(POSITION)
            )
        return self._positions[key]

    def _with_points(self, stretch: FileStretch, test: Test) -> Column:
        """A mask of the rows that have a point which passes a test."""
        (files, records, statements), extent = self._points(test, stretch.file), stretch.extent
        place = self.data.file_places.get(stretch.file.id, 0)
        start, stop = files.searchsorted((place, place + 1))
        blocks = extent.blocks_before << 32, extent.blocks_before + len(extent.blocks) << 32
        own = slice(*start + records[start:stop].searchsorted(blocks))
        firsts, passing = stretch.first_records, np.zeros(len(stretch), bool)
        numbers = (
            firsts[(records[own] >> 32) - extent.blocks_before] - firsts[0] + (records[own] & 0xFFFFFFFF)
        )
        passing[stretch.record_rows[numbers] + statements[own]] = True
        return passing

    def passing(self, stretch: FileStretch) -> Column:
        """A mask of the rows, in which a record's first row passes if any of its statements does."""
        filters, passing = self._filters, np.ones(len(stretch), bool)
        for name, ranges in filters.ranges.items():
            if passing.any():
                passing &= in_ranges(stretch.field(name), ranges)
        for name in filters.lacked:
            passing &= stretch.field(name) < 0
        for name in filters.globs:
            numbers, texts = stretch.field(name), self.data.fields.strings
            passing &= np.isin(numbers, [n for n, text in enumerate(texts) if filters.admits(name, text)])
        for test in filters.tests:
            if passing.any():
                passing &= self._with_points(stretch, test)
        return stretch.by_record(passing)


def selected(reader: IndexReader, blocks: Iterable[Found], filters: Filters) -> Iterator[Found]:
    selection, last, passing = None, None, np.zeros(0, bool)
    for found in blocks:
        if selection is None or selection.data.run != found.place.file.run:
            selection = _Selection(reader.run(found.place.file.run), filters)
        if (stretch := selection.data.stretch_at(found.place)) is not last:
            last, passing = stretch, selection.passing(stretch)
        rows = np.frombuffer(found.rows, np.int32).reshape(-1, HIT)
        if kept := rows[passing[stretch.rows_of(found.place.block, rows[:, SLOT])]].tobytes():
            yield Found(found.place, kept, found.text)
