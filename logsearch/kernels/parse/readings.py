"""All that has been read from some records, as one table with a row for each statement.

Most records are one statement. A wrapped one gives way to its own, and users' extractors have the last word.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logsearch.columns import BLANK, OWN, OWN_FIELDS, SILENT, TEXT_COLUMNS
from logsearch.kernels.parse.fields import POINT_COLUMNS, Column, Fields


class Extracted(NamedTuple):
    """What one group of a user's extractor found in records: values of the field of this name, or else points."""

    name: str
    unit: str
    rows: Column
    values: Column  # numbers, or for a text field indices into `texts`
    texts: list[str]


class Readings:
    """Its columns are those of `Fields`. `owners` are the record of each of the `unwrapped` statements."""

    def __init__(
        self,
        records: Fields,
        unwrapped: Fields | None = None,
        owners: Column | None = None,
        extracted: Sequence[Extracted] = (),
    ) -> None:
        self._records, self._unwrapped, self._extracted = records, unwrapped, extracted
        self._own_names = {each.name for each in extracted}
        self._own_points = [each for each in extracted if each.name not in OWN_FIELDS]
        self._columns: dict[str, Column] = {}
        self._strings: dict[str, list[str]] = {}
        self.rows_before: Column = np.arange(len(records) + 1)
        """A running count of rows before each record, and after the last."""
        if owners is not None:
            own = np.bincount(owners, minlength=len(records))
            self.rows_before = np.append(0, np.maximum(own, 1).cumsum())
            self._sources = self.by_row(np.arange(len(records)))  # among the records, and then the unwrapped
            self._sources[self.by_row(own > 0)] = len(records) + np.arange(len(owners))

    def by_row(self, column: Column) -> Column:
        """Given a value for each record."""
        return np.repeat(column, np.diff(self.rows_before)) if self._unwrapped else column

    def has(self, name: str) -> bool:
        """False if no statement has this field."""
        parsed = self._records.has(name) or (self._unwrapped is not None and self._unwrapped.has(name))
        return parsed or name in self._own_names

    def fields_in(self, rows: Column) -> frozenset[str]:
        """At least the fields that some of these rows have. It reads no text."""
        if self._unwrapped is None:
            names = self._records.fields_in(rows)
        else:
            sources, count = self._sources[rows], len(self._records)
            names = self._records.fields_in(sources[sources < count]) | self._unwrapped.fields_in(
                sources[sources >= count] - count
            )
        return names | self._own_names if self._own_names else names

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
        return self._strings[name]

    def texts(self) -> tuple[bytes, Column, Column]:
        """The visible text, and where each statement starts and ends in it. A record's line end is part of it."""
        text, offsets = self._records.column()
        whole = text.base if isinstance(text.base, bytes) and len(text.base) == len(text) else text.tobytes()
        if self._unwrapped is None:
            return whole, offsets[:-1], offsets[1:]
        more, further = self._unwrapped.column()
        unwrapped = more.tobytes()
        sizes = np.array(
            [len(unwrapped[start:end].rstrip()) for start, end in pairwise(further.tolist())], np.int64
        )
        starts = np.append(offsets[:-1], further[:-1] + len(text))
        ends = np.append(offsets[1:], starts[len(offsets) - 1 :] + sizes)
        return whole + unwrapped, starts[self._sources], ends[self._sources]

    def is_unwrapped(self, row: int) -> bool:
        return self._unwrapped is not None and bool(self._sources[row] >= len(self._records))

    @cached_property
    def _point_sources(self) -> Column:
        assert self._unwrapped
        counts = np.append(self._records["points"], self._unwrapped["points"])
        own = counts[self._sources]
        shifts = (counts.cumsum() - counts)[self._sources] - (own.cumsum() - own)
        sources: Column = np.repeat(shifts, own) + np.arange(own.sum())
        return sources

    def _read(self, name: str) -> Column:
        column, texts = self._records[name], name in (*TEXT_COLUMNS, "key", "unit")
        strings = self._strings[name] = list(self._records.strings(name)) if texts else []
        if self._unwrapped is None:
            return column
        more = ~self._unwrapped[name] if name == "template" else self._unwrapped[name]
        if texts:
            more = np.where(more < 0, more, more + len(strings))
            strings += self._unwrapped.strings(name)
        if name == "flags":  # only a record is ever blank
            flags: Column = np.append(column, more & ~BLANK | (more & BLANK) * SILENT)[self._sources]
            return np.bitwise_or(flags, self.by_row(column & BLANK), out=flags)
        merged: Column = np.append(column, more)[
            self._point_sources if name in POINT_COLUMNS else self._sources
        ]
        return merged

    def _with_own(self, name: str, column: Column) -> Column:
        for each in self._extracted:
            if each.name == name and name in OWN_FIELDS:
                column, strings = column.copy(), self._strings[name]
                column[self.rows_before[each.rows]] = each.values + (len(strings) if each.texts else 0)
                strings += each.texts
        return column

    def _merge_points(self) -> None:
        """An extractor's points replace those of the same name that their records have so far."""
        counts = self._read("points")
        points = [np.repeat(np.arange(len(counts)), counts), *map(self._read, POINT_COLUMNS)]
        keys, units = self._strings["key"], self._strings["unit"]
        for each in self._own_points:
            named = np.array(
                [each.name in ("_".join(key.split()), key.removeprefix(OWN)) for key in keys], bool
            )
            kept = ~(named[points[1]] & np.isin(points[0], self.rows_before[each.rows]))
            numbers = (np.full(len(each.rows), len(strings), np.int32) for strings in (keys, units))
            added = self.rows_before[each.rows], *numbers, each.values
            points = [np.append(old[kept], new) for old, new in zip(points, added, strict=True)]
            keys.append(OWN + each.name)
            units.append(each.unit)
        order = np.argsort(points[0], kind="stable")
        self._columns["points"] = np.bincount(points[0], minlength=len(counts)).astype(np.int32)
        self._columns.update(zip(POINT_COLUMNS, (column[order] for column in points[1:]), strict=True))
