"""Stands in for the tables of a stretch whose text is lost: as many records, all blank."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from logsearch.columns import ABSENT, BLANK
from logsearch.kernels.parse.fields import POINT_COLUMNS, Column
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.parse.readings import Readings
from logsearch.store.segment import Segment

_VALUES = {"flags": BLANK, "points": 0, "line": 0}


class BlankTables:
    def __init__(self, segment: Segment, blocks: range) -> None:
        starts = np.array(segment.blocks.start[blocks.start : blocks.stop + 1], np.int64)
        self.blocks, self.first_records = blocks, starts - starts[0]
        self.rows_before: Column = np.arange(self.first_records[-1] + 1)

    def statements(self, grammar: Callable[[], Grammar]) -> Readings:
        from logsearch.kernels.loose import read_text

        return read_text(b"\n" * int(self.first_records[-1]), grammar())

    def __getitem__(self, name: str) -> Column:
        if name in POINT_COLUMNS:
            return np.zeros(0, np.float64 if name == "value" else np.int32)
        if name == "block":
            return np.repeat(np.arange(len(self.blocks), dtype=np.int32), np.diff(self.first_records))
        return np.full(self.first_records[-1], _VALUES.get(name, ABSENT), np.int32)

    def may_state(self, names: Iterable[str]) -> Column:
        return np.zeros(self.first_records[-1], bool)

    def excerpt(self, rows: Column) -> tuple[Self, Column]:
        return self, rows

    def has(self, name: str) -> bool:
        return name in _VALUES

    def fields_in(self, rows: Column) -> set[str]:
        return set()

    def strings(self, name: str) -> list[str]:
        return []
