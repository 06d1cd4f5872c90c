"""The rows that one file has in the tables of one stretch: the unit in which fields are read."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logsearch.runs.arrow_columns import Column
from logsearch.search.text import Place, place_of
from logsearch.store.catalog import File, Piece, Snapshot
from logsearch.store.recent import Recent
from logsearch.store.segment import Segment, Tables

_OPEN_TEXT = 32 << 20  # bytes of log whose tables are kept


class Extent(NamedTuple):
    """Where a stretch is. Unlike a `Stretch`, it holds no data."""

    file: File
    number: int  # within the file
    piece: Piece
    blocks: range
    first_line: int
    blocks_before: int  # in the file


def extents(snapshot: Snapshot, file: File, pieces: list[Piece] | None = None) -> Iterator[Extent]:
    """Those of all the file's pieces, or of these."""
    number = before = 0
    for piece in pieces or snapshot.pieces(file):
        segment = snapshot.segment(piece.segment)
        block, end = piece.first_block, piece.first_block + piece.blocks
        while block < end:
            stop = min(segment.table_blocks(block).stop, end)
            first_line = place_of(file, piece, segment, block).first_line
            yield Extent(file, number, piece, range(block, stop), first_line, before)
            number, before, block = number + 1, before + stop - block, stop


def _tables(snapshot: Snapshot, segment: Segment, block: int) -> Tables:
    """They are kept, since neighbouring files mostly share them."""
    if "tables" not in snapshot.cache:
        snapshot.cache["tables"] = Recent(_OPEN_TEXT)
    kept: Recent[Tables] = snapshot.cache["tables"]
    blocks, sizes = segment.table_blocks(block), segment.blocks.size
    size = max(sizes[blocks.stop] - sizes[blocks.start], _OPEN_TEXT // 32)
    return kept.get((segment.path, blocks)) or kept.put((segment.path, blocks), segment.tables(block), size)


class Stretch:
    """`stretch["pid"]` is a column of what records say by themselves, with a row for each statement."""

    def __init__(self, snapshot: Snapshot, extent: Extent) -> None:
        self.extent, self.file = extent, extent.file
        self.segment = snapshot.segment(extent.piece.segment)
        self.tables = _tables(snapshot, self.segment, extent.blocks.start)
        self._rows = slice(self._first_row(extent.blocks.start), self._first_row(extent.blocks.stop))
        self.resolved: dict[str, Column] = {}

    def _first_row(self, block: int) -> int:
        return int(self.tables.rows_before[self.tables.first_records[block - self.tables.blocks.start]])

    def __len__(self) -> int:
        return int(self._rows.stop - self._rows.start)

    def __getitem__(self, name: str) -> Column:
        return self.tables[name][self._rows]

    def has(self, name: str) -> bool:
        """False if no record has this field. True may be wrong."""
        return self.tables.has(name)

    def strings(self, name: str) -> list[str]:
        return self.tables.strings(name)

    def rows_of(self, block: int, slots: Column | list[int]) -> Column:
        """The first row of each of these records of a block."""
        first = self.tables.first_records[block - self.tables.blocks.start]
        rows: Column = self.tables.rows_before[first:][slots] - self._rows.start
        return rows

    @cached_property
    def record_rows(self) -> Column:
        """The first row of each record."""
        blocks, start = self.extent.blocks, self.tables.blocks.start
        first, end = self.tables.first_records[[blocks.start - start, blocks.stop - start]]
        rows: Column = self.tables.rows_before[first:end] - self._rows.start
        return rows

    def by_record(self, passing: Column) -> Column:
        """A mask in which each record's first row passes if any of its rows does."""
        if len(self.record_rows) < len(self):
            passing[self.record_rows] = np.logical_or.reduceat(passing, self.record_rows)
        return passing

    def places(self) -> list[Place]:
        return [place_of(self.file, self.extent.piece, self.segment, block) for block in self.extent.blocks]

    @cached_property
    def lines(self) -> Column:
        if self.file.by_record:
            return (
                self.extent.first_line + np.searchsorted(self.record_rows, np.arange(len(self)), "right") - 1
            )
        firsts = np.array([place.first_line for place in self.places()])
        lines: Column = (
            firsts[self["block"] - (self.extent.blocks.start - self.tables.blocks.start)] + self["line"]
        )
        return lines

    @cached_property
    def point_records(self) -> Column:
        """For each point, its record's row."""
        return np.repeat(np.arange(len(self)), self["points"])

    def points(self, name: str) -> Column:
        """A column with a row for each point."""
        return self.tables[name][self._points]

    @cached_property
    def _points(self) -> slice:
        counts = self.tables["points"]
        first = int(counts[: self._rows.start].sum())
        return slice(first, first + int(counts[self._rows].sum()))


class Part:
    """Some rows of a stretch, so that fields are worked out for no others."""

    def __init__(self, whole: Stretch, rows: Column) -> None:
        self.whole, self.rows, self.file, self.has, self.strings = (
            whole,
            rows,
            whole.file,
            whole.has,
            whole.strings,
        )
        self.resolved: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        return self.whole[name][self.rows]


Rows = Stretch | Part
