"""The fields and points of a column of records, worked out from their parses as they are asked for."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logsearch.columns import (
    ABSENT,
    COLLECTED,
    COUNTERS,
    INNER,
    MINUTE,
    NAMES,
    POINTS,
    TEXT_COLUMNS,
)
from logsearch.kernels.parse import values as kernels
from logsearch.kernels.parse.row import LONGEST_STRING, UNDECIDED
from logsearch.kernels.parse.values import FIXED, LEVEL_SHIFT, POINTS_SHIFT
from logsearch.kernels.runtime.engine import Array, Lane
from logsearch.kernels.text.layout import STRINGS_FULL, TALLY

Column = NDArray[Any]

POINT_COLUMNS = ("key", "unit", "value")
"""These have a row for each point, in record order."""


CLOCK_COLUMNS = ("own_minute", "own_micros")
"""Like `minute` and `micros`, but the program's own time goes before a wrapper's."""

_PLACES = NAMES[INNER:POINTS]
_TIMES = ("minute", "micros", *CLOCK_COLUMNS)
_BITS = {name: 1 << bit for bit, name in enumerate(NAMES)} | dict.fromkeys(
    _TIMES, 1 << MINUTE | 1 << COLLECTED
)
_ABSENT = np.int64(ABSENT).tobytes()


@lru_cache(1024)
def _names_of(present: int) -> frozenset[str]:
    return frozenset(name for name, bits in _BITS.items() if present & bits)


class Fields:
    """`fields["pid"]` is one of `columns.NAMES` from "flags" on, of POINT_COLUMNS or of CLOCK_COLUMNS.

    Those from "inner" on are places in the record, and for the speakers 65,536 times a size as well.
    `starts` are where each record's parse starts. `column` gives the visible text and its offsets. `fixed` are the
    grammar's strings, and `present` has a bit for each column that any parse has.
    """

    def __init__(
        self,
        lane: Lane,
        parses: Array,
        starts: Array,
        column: Callable[[], tuple[Array, Array]],
        fixed: Sequence[str],
        present: int = -1,
    ) -> None:
        self._lane, self._parses, self._starts, self.column = lane, parses, starts, column
        self._fixed, self._present = fixed, present
        self._columns: dict[str, Column] = {}
        self._strings: dict[str, list[str]] = {}

    def __len__(self) -> int:
        return len(self._starts)

    def has(self, name: str) -> bool:
        """False if no record has this field."""
        return name in ("flags", "level", "points") or bool(self._present & _BITS[name])

    def fields_in(self, records: Column) -> frozenset[str]:
        """The fields that the parses of these records have. It reads no text."""
        return _names_of(int(np.bitwise_or.reduce(self._parses[1:].take(self._starts.take(records)))))

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def strings(self, name: str) -> list[str]:
        """What a column of text holds indices of."""
        self[name]
        return self._strings.get(name, [])

    def may_state(self, names: Iterable[str]) -> Column:
        """A mask of the records whose parses have any of these fields. It reads no text."""
        bits = reduce(or_, map(_BITS.__getitem__, names))
        return np.asarray(self._columns_stated & bits != 0)

    def only(self, records: Column, column: Callable[[], tuple[Array, Array]]) -> "Fields":
        """Those of some records. `column` gives the text of these alone."""
        return Fields(self._lane, self._parses, self._starts[records], column, self._fixed, self._present)

    @cached_property
    def _columns_stated(self) -> Column:
        """For each record, a bit for each column that its parse has."""
        return np.asarray(self._parses[1:].take(self._starts))

    @cached_property
    def _heads(self) -> Column:
        heads: Column = self._lane.download(self._parses[self._starts])[0]
        return heads

    @cached_property
    def _points_before(self) -> Column:
        before = np.zeros(len(self) + 1, np.int64)
        before[1:] = self["points"]
        return before.cumsum(out=before)

    def _launch(self, kernel: Callable[..., None], *arguments: Any) -> None:
        self._lane.launch(kernel, len(self._starts), *self.column(), self._parses, self._starts, *arguments)

    def _read(self, name: str) -> Column:
        lane, count = self._lane, len(self._starts)
        if name == "template":  # a number that only records of one template share
            return np.asarray(lane.download(self._starts)[0])
        if name == "flags":
            return self._heads & (1 << LEVEL_SHIFT) - 1
        if name == "level":
            return (self._heads >> LEVEL_SHIFT & 7) - 1
        if name == "points":
            return self._heads >> POINTS_SHIFT
        if name in POINT_COLUMNS:
            return self._read_points(name)
        dtype = np.int64 if name in COUNTERS else np.int32
        if not self.has(name):
            return np.ndarray(count, dtype, _ABSENT, strides=0)
        if name in TEXT_COLUMNS:
            return self._read_texts(name, count, kernels.read_texts, NAMES.index(name))
        values = lane.xp.empty(count, dtype)
        if name in _TIMES:
            pair, first = (
                (CLOCK_COLUMNS, MINUTE) if name in CLOCK_COLUMNS else (("minute", "micros"), COLLECTED)
            )
            micros = lane.xp.empty(count, np.int32)
            self._launch(kernels.read_times, first, values, micros)
            self._columns.update(zip(pair, lane.download(values, micros), strict=True))
            return self._columns[name]
        if name in _PLACES:
            lane.launch(kernels.read_recipes, count, self._parses, self._starts, NAMES.index(name), values)
        else:
            self._launch(
                kernels.read_counters if name in COUNTERS else kernels.read_integers,
                NAMES.index(name),
                values,
            )
        return np.asarray(lane.download(values)[0])

    def _read_points(self, name: str) -> Column:
        lane, count = self._lane, int(self._points_before[-1])
        if not count:
            return np.zeros(0, np.float64 if name == "value" else np.int32)
        before = lane.xp.asarray(self._points_before)
        if name != "value":
            return self._read_texts(name, count, kernels.read_point_texts, before, POINT_COLUMNS.index(name))
        bits = lane.xp.empty(count, np.int64)
        self._launch(kernels.read_points, before, bits)
        (bits,) = lane.download(bits)
        values: Column = bits.view(np.float64)
        nans = np.flatnonzero(np.isnan(values))
        for point in nans[bits[nans] >> 48 == UNDECIDED >> 48].tolist():
            start, size = divmod(int(bits[point]) - UNDECIDED, 256)
            literal = lane.download(self.column()[0][start : start + size])[0].tobytes()
            values[point] = float(literal.replace(b",", b""))
        return values

    def _read_texts(self, name: str, count: int, kernel: Callable[..., None], *arguments: Any) -> Column:
        lane, slots = self._lane, 1 << 11
        values = lane.xp.empty(count, np.int32)
        while True:  # again with a larger table, in the rare case that it fills
            tally, interned = lane.zeros("tally", TALLY), lane.zeros("strings", slots)
            known = [lane.zeros("known", len(self._parses), np.int32)] if name in POINT_COLUMNS else []
            self._launch(kernel, *arguments, *known, values, interned, slots, tally)
            if not lane.download(tally)[0][STRINGS_FULL]:
                break
            slots *= 8
        used, step = lane.xp.flatnonzero(interned), LONGEST_STRING + 1
        numbers, cells = (
            lane.scratch("string numbers", FIXED + slots, np.int32),
            lane.scratch("string cells", len(used) * step, np.uint8),
        )
        lane.launch(
            kernels.spell_strings,
            len(used),
            self.column()[0],
            interned,
            used,
            len(self._fixed),
            cells,
            numbers,
        )
        lane.launch(kernels.renumber, count, values, numbers)
        values, cells = lane.download(values, cells)
        spelled = cells.tobytes()
        found = (spelled[i + 1 : i + 1 + spelled[i]] for i in range(0, len(spelled), step))
        self._strings[name] = [*self._fixed, *(string.decode(errors="replace") for string in found)]
        return np.asarray(values)
