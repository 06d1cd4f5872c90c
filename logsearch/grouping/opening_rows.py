"""Finds the rows that the openings of some files have in each stored stretch.

Small logs share their stretches, so thousands are read with the same few calls of NumPy, and no object for each.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logsearch.grouping.opening import OPENING_BYTES
from logsearch.runs.reader import IndexReader
from logsearch.runs.start_messages import START
from logsearch.runs.statement_columns import StatementColumns
from logsearch.runs.stretch import OpenStretch, hits_in
from logsearch.store.segment import Segment, Tables
from logsearch.tables.arrow_columns import Column


def blocks_in_opening(start: int, size: Column | int, blocks: Column | int) -> Column:
    """How many blocks to read of a piece that starts within a file's opening, or of each in a column of them."""
    return np.asarray(np.minimum(blocks, 1 + blocks * (OPENING_BYTES - start) // size))


class _Pieces(NamedTuple):
    """Consecutive blocks of some files in one segment, in stored order. Each field has a value for each piece."""

    files: Column
    firsts: Column  # its first block
    ends: Column  # the block after its last
    line_offsets: Column  # a block's first line, less the count of LFs before it in the segment

    def only(self, places: Column | slice) -> "_Pieces":
        return _Pieces._make(column[places] for column in self)


class OpeningRows:
    """What one stored stretch has of the openings of some files. What it has of one file is a *part*.

    Rows are those of the stretch's `tables`, which also has rows of no part. A file is known by its place among those
    that `opening_rows` was given.
    """

    def __init__(self, reader: IndexReader, segment: Segment, blocks: range, pieces: _Pieces) -> None:
        """The `pieces` may reach beyond the stretch, which has these `blocks`."""
        self._reader, self._segment = reader, segment
        self.files, firsts, ends, self._line_offsets = pieces
        self._firsts, self._ends = np.maximum(firsts, blocks.start), np.minimum(ends, blocks.stop)
        self._blocks = range(self._firsts.item(0), self._ends.item(-1))
        self._newlines = np.frombuffer(segment.blocks.newlines, np.int64)
        self.has_first_lines: Column = self._line_offsets + self._newlines[self._firsts] <= START
        """For each part, whether it starts within the first lines of its file."""

    @cached_property
    def _opened(self) -> OpenStretch:
        return self._reader.stretches.open(self._segment, self._blocks.start)

    @property
    def tables(self) -> Tables:
        return self._opened.tables

    @property
    def statements(self) -> StatementColumns:
        return self._opened.statements

    @cached_property
    def _bounds(self) -> tuple[Column, Column]:
        """The first row of each part, and the row after its last."""
        block_rows, first = self.tables.rows_before[self.tables.first_records], self.tables.blocks.start
        return block_rows[self._firsts - first], block_rows[self._ends - first]

    def parts_of(self, rows: Column) -> Column:
        """The part that has each of these rows, or -1."""
        starts, stops = self._bounds
        parts = starts.searchsorted(rows, "right") - 1
        return np.where(rows < stops[parts], parts, -1)

    def spans_in(self, rows: Column) -> tuple[Column, Column]:
        """Where each part's rows start among these rising ones, and where they stop."""
        return rows.searchsorted(self._bounds[0]), rows.searchsorted(self._bounds[1])

    def firsts_of_parts(self, mask: Column, count: int) -> Column:
        """The first so many rows of each part that are in this mask."""
        starts, stops = self.spans_in(rows := mask.nonzero()[0])
        places = starts[:, None] + np.arange(count)
        firsts: Column = rows[places[places < stops[:, None]]]
        return firsts

    def in_first_lines(self, rows: Column, parts: Column) -> Column:
        """A mask of those of these rows, which are in these parts, that are in the first lines of their files."""
        blocks, offsets = self.tables["block"][rows] + self.tables.blocks.start, self._line_offsets[parts]
        lines = offsets + self._newlines[blocks]  # the first of each one's block
        if ((lines <= START) & (offsets + self._newlines[blocks + 1] > START)).any():
            lines += self.tables["line"][rows]  # only then, since this column may need all the stretch's text
        return np.asarray(lines <= START)

    def mentions(self, queries: Sequence[str], screen: Callable[[Column], Column]) -> tuple[Column, Column]:
        """Like `RunData.mentions`, in the files' first lines. Gives rows of its `statements`, and the file of each.

        `screen` gives a mask of those to keep, before the lines of any are worked out.
        """
        scan, rows = self._reader.stretches.scan_for(tuple(queries)), np.zeros(0, np.int64)
        if self.has_first_lines.any() and (hits := hits_in(scan, self._segment, self._blocks)):
            rows = self.statements.rows_of_records(self._opened.records_of(hits))
            rows = rows[self.parts_of(self.statements.table_rows(rows)) >= 0]
            rows = rows[screen(rows)]
        if not len(rows):
            return rows, rows
        parts = self.parts_of(table_rows := self.statements.table_rows(rows))
        is_early = self.in_first_lines(table_rows, parts)
        return rows[is_early], self.files[parts[is_early]]


def _by_stretch(reader: IndexReader, segment: Segment, pieces: _Pieces) -> Iterator[OpeningRows]:
    """One for each stretch that has some of these pieces."""
    block = 0
    while (start := int(pieces.ends.searchsorted(block, "right"))) < len(pieces.ends):
        blocks = segment.table_blocks(max(block, pieces.firsts.item(start)))
        stop = int(pieces.firsts.searchsorted(blocks.stop))
        yield OpeningRows(reader, segment, blocks, pieces.only(slice(start, stop)))
        block = blocks.stop


def opening_rows(reader: IndexReader, ids: list[int]) -> Iterator[OpeningRows]:
    """For the files with these rising ids. The parts of each file come in order."""
    id_column = np.array(ids)
    for start, name, *lists in reader.piece_columns(ids, OPENING_BYTES):
        files, sizes, first_lines, firsts, blocks = (np.fromstring(each, np.int64, sep=",") for each in lists)
        segment = reader.segment(name)
        line_offsets = first_lines - np.frombuffer(segment.blocks.newlines, np.int64)[firsts]
        ends = firsts + blocks_in_opening(start, sizes, blocks)
        pieces = _Pieces(id_column.searchsorted(files), firsts, ends, line_offsets)
        yield from _by_stretch(reader, segment, pieces.only(firsts.argsort()))
