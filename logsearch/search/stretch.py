"""The rows that one file has in one part of a segment: the unit in which tables are read."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logsearch.search.text import Place, place_of
from logsearch.store.catalog import File, Piece, Snapshot
from logsearch.store.tables import Column, PartTables

_OPEN_PARTS = 6


class Extent(NamedTuple):
    """Where a stretch is. Unlike a `Stretch`, it holds no data."""

    file: File
    number: int  # within the file
    piece: Piece
    part: int
    blocks: range


def extents(snapshot: Snapshot, file: File) -> Iterator[Extent]:
    number = 0
    for piece in snapshot.pieces(file):
        segment = snapshot.segment(piece.segment)
        block, end = piece.first_block, piece.first_block + piece.blocks
        while block < end:
            part = segment.part_of(block)
            stop = min(segment.part_blocks(part).stop, end)
            yield Extent(file, number, piece, part, range(block, stop))
            number, block = number + 1, stop


class Stretch:
    """`stretch["pid"]` is a column as stored, with a row for each record."""

    def __init__(self, snapshot: Snapshot, extent: Extent) -> None:
        self.extent, self.file = extent, extent.file
        self.segment = snapshot.segment(extent.piece.segment)
        opened = snapshot.cache.setdefault("parts", {})  # neighbouring files mostly share a part
        key = extent.piece.segment, extent.part
        self.tables: PartTables = opened.pop(key, None) or PartTables(self.segment, extent.part)
        opened[key] = self.tables
        if len(opened) > _OPEN_PARTS:
            del opened[next(iter(opened))]
        self._rows = slice(self._first_row(extent.blocks.start), self._first_row(extent.blocks.stop))
        self.resolved: dict[str, Column] = {}

    def _first_row(self, block: int) -> int:
        return int(self.tables.first_rows[block - self.tables.blocks.start])

    def __len__(self) -> int:
        return int(self._rows.stop - self._rows.start)

    def __getitem__(self, name: str) -> Column:
        return self.tables[name][self._rows]

    def has(self, name: str) -> bool:
        """False if no record has this field. True may be wrong."""
        return self.tables.has(name)

    def rows_of(self, block: int) -> slice:
        return slice(self._first_row(block) - self._rows.start, self._first_row(block + 1) - self._rows.start)

    def places(self) -> list[Place]:
        return [place_of(self.file, self.extent.piece, self.segment, block) for block in self.extent.blocks]

    @cached_property
    def lines(self) -> Column:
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
        """A column of the metrics table."""
        first = self.tables.first_points
        return self.tables[name][first[self._rows.start] : first[self._rows.stop]]
