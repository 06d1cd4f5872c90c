"""The fields and points of a column of records, worked out from their parses as they are asked for."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logsearch.columns import ABSENT, FIXED_STRINGS, MINUTE, NAMES, OWN_FIELDS, TEXT_COLUMNS
from logsearch.kernels.parse import values as kernels
from logsearch.kernels.parse.number import UNDECIDED
from logsearch.kernels.parse.row import LONGEST_STRING
from logsearch.kernels.parse.values import FIXED, LEVEL_SHIFT, POINTS_SHIFT
from logsearch.kernels.runtime.engine import Array, Lane
from logsearch.kernels.text.layout import STRINGS_FULL, TALLY
from logsearch.metric_names import OWN

Column = NDArray[Any]

POINT_COLUMNS = ("key", "unit", "value")
"""These have a row for each point, in record order."""


class Extracted(NamedTuple):
    """What one group of a user's extractor found: values of the field of this name, or else points."""

    name: str
    unit: str
    rows: Column
    values: Column  # numbers, or for a text field indices into `texts`
    texts: list[str]


class Fields:
    """`fields["pid"]` is one of `columns.NAMES` from "flags" on, or of POINT_COLUMNS.

    `starts` are where each record's parse starts. `column` gives the visible text and its offsets. `present` has a
    bit for each column that any parse has.
    """

    def __init__(
        self,
        lane: Lane,
        parses: Array,
        starts: Array,
        column: Callable[[], tuple[Array, Array]],
        present: int = -1,
        extracted: Sequence[Extracted] = (),
    ) -> None:
        self._lane, self._parses, self._starts, self._column = lane, parses, starts, column
        self._present, self._extracted = present, extracted
        self._columns: dict[str, Column] = {}
        self._strings: dict[str, list[str]] = {}

    def has(self, name: str) -> bool:
        """False if no record has this field."""
        column = MINUTE if name == "micros" else NAMES.index(name)
        own = any(each.name == name for each in self._extracted)
        return own or name in ("flags", "level", "points") or bool(self._present >> column & 1)

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            if self._own_points and name in ("points", *POINT_COLUMNS):
                self._merge_points()
            else:
                self._columns[name] = self._with_own(name, self._read(name))
        return self._columns[name]

    def strings(self, name: str) -> list[str]:
        """What a column of text holds indices of."""
        self[name]
        return self._strings.setdefault(name, [])

    @cached_property
    def _heads(self) -> Column:
        heads: Column = self._lane.download(self._parses[self._starts])[0]
        return heads

    @cached_property
    def _points_before(self) -> Column:
        return np.concatenate(([0], np.cumsum(self._heads >> POINTS_SHIFT, dtype=np.int64)))

    def _launch(self, kernel: Callable[..., None], *arguments: Any) -> None:
        self._lane.launch(kernel, len(self._starts), *self._column(), self._parses, self._starts, *arguments)

    def _read(self, name: str) -> Column:
        lane, count = self._lane, len(self._starts)
        if name == "flags":
            return self._heads & (1 << LEVEL_SHIFT) - 1
        if name == "level":
            return (self._heads >> LEVEL_SHIFT & 7) - 1
        if name == "points":
            return self._heads >> POINTS_SHIFT
        if name in POINT_COLUMNS:
            return self._read_points(name)
        if not self.has(name):
            return np.broadcast_to(np.int32(ABSENT), count)
        if name in TEXT_COLUMNS:
            return self._read_texts(name, count, kernels.read_texts, NAMES.index(name))
        values = lane.xp.empty(count, np.int32)
        if name in ("minute", "micros"):
            micros = lane.xp.empty(count, np.int32)
            self._launch(kernels.read_times, values, micros)
            self._columns["minute"], self._columns["micros"] = lane.download(values, micros)
            return self._columns[name]
        self._launch(kernels.read_integers, NAMES.index(name), values)
        return np.asarray(lane.download(values)[0])

    def _read_points(self, name: str) -> Column:
        lane, count = self._lane, int(self._points_before[-1])
        if not count:
            self._strings[name] = []
            return np.zeros(0, np.float64 if name == "value" else np.int32)
        before = lane.xp.asarray(self._points_before)
        if name != "value":
            return self._read_texts(name, count, kernels.read_point_texts, before, POINT_COLUMNS.index(name))
        bits = lane.xp.empty(count, np.int64)
        self._launch(kernels.read_points, before, bits)
        (bits,) = lane.download(bits)
        values: Column = bits.view(np.float64)
        for point in np.flatnonzero(bits >> 48 == UNDECIDED >> 48).tolist():
            start, size = divmod(int(bits[point]) - UNDECIDED, 256)
            literal = lane.download(self._column()[0][start : start + size])[0].tobytes()
            values[point] = float(literal.replace(b",", b""))
        return values

    def _read_texts(self, name: str, count: int, kernel: Callable[..., None], *arguments: Any) -> Column:
        lane, slots = self._lane, 1 << 11
        values = lane.xp.empty(count, np.int32)
        while True:  # again with a larger table, in the rare case that it fills
            tally, interned = lane.zeros("tally", TALLY), lane.zeros("strings", slots)
            self._launch(kernel, *arguments, values, interned, slots, tally)
            if not lane.download(tally)[0][STRINGS_FULL]:
                break
            slots *= 8
        used, step = lane.xp.flatnonzero(interned), LONGEST_STRING + 1
        numbers, cells = (
            lane.scratch("string numbers", FIXED + slots, np.int32),
            lane.scratch("string cells", len(used) * step, np.uint8),
        )
        lane.launch(kernels.spell_strings, len(used), self._column()[0], interned, used, cells, numbers)
        lane.launch(kernels.renumber, count, values, numbers)
        values, cells = lane.download(values, cells)
        spelled = cells.tobytes()
        found = (spelled[i + 1 : i + 1 + spelled[i]] for i in range(0, len(spelled), step))
        self._strings[name] = [*FIXED_STRINGS, *(string.decode(errors="replace") for string in found)]
        return np.asarray(values)

    def _with_own(self, name: str, column: Column) -> Column:
        for each in self._extracted:
            if each.name == name and name in OWN_FIELDS:
                column, strings = column.copy(), self._strings.setdefault(name, [])
                column[each.rows] = each.values + (len(strings) if each.texts else 0)
                strings += each.texts
        return column

    @cached_property
    def _own_points(self) -> list[Extracted]:
        return [each for each in self._extracted if each.name not in OWN_FIELDS]

    def _merge_points(self) -> None:
        """An extractor's points replace those of the same name that their records have so far."""
        counts = self._read("points")
        points = [np.repeat(np.arange(len(counts)), counts), *map(self._read, POINT_COLUMNS)]
        keys, units = self._strings["key"], self._strings["unit"]
        for each in self._own_points:
            named = np.array(
                [each.name in ("_".join(key.split()), key.removeprefix(OWN)) for key in keys], bool
            )
            kept = ~(named[points[1]] & np.isin(points[0], each.rows))
            numbers = (np.full(len(each.rows), len(strings), np.int32) for strings in (keys, units))
            added = each.rows, *numbers, each.values
            points = [np.append(old[kept], new) for old, new in zip(points, added, strict=True)]
            keys.append(OWN + each.name)
            units.append(each.unit)
        order = np.argsort(points[0], kind="stable")
        self._columns["points"] = np.bincount(points[0], minlength=len(counts)).astype(np.int32)
        self._columns.update(zip(POINT_COLUMNS, (column[order] for column in points[1:]), strict=True))
