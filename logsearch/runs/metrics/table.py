"""The table of a run's metric points, as it is kept and read."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from logsearch.runs.cache.facts import points_fact
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run
from logsearch.tables.arrow_columns import Column, text_column, to_arrow
from logsearch.tables.rows import Columns, Row, schema_of, time_at

if TYPE_CHECKING:
    import pyarrow as pa

COLUMNS: Columns = {"run": str, "name": str, "value": float, "unit": str, "step": int, "rank": int}
COLUMNS |= {"file": str, "line": int, "time": datetime, "attempt": int}
FIELDS = ("step", "rank", "file", "line", "time", "attempt")
"""Those of COLUMNS that the points of one statement share."""
_ROWS_AT_ONCE = 10_000


class PointTable(NamedTuple):
    """Points in file and line order.

    Beside FIELDS there are `record`, which is 2³² times the number of its block in the file plus its slot there, and
    `statement`, which counts within the record. A field is ABSENT where it is unknown.
    """

    series: list[tuple[str, str | None]]  # names with their units
    which: Column  # for each point, an index into `series`
    values: Column
    owners: Column | None  # and one into each of `fields`; None if each point has a row there of its own
    fields: dict[str, Column]
    paths: list[str]  # what `file` holds indices of

    @property
    def size(self) -> int:
        return len(self.values)

    def column(self, field: str, picks: Column | slice = slice(None)) -> Column:
        """A field of these points, or of all."""
        return self.fields[field][picks if self.owners is None else self.owners[picks]]

    def only(self, mask: Column) -> "PointTable":
        if mask.all():
            return self
        owners = mask.nonzero()[0] if self.owners is None else self.owners[mask]
        return self._replace(which=self.which[mask], values=self.values[mask], owners=owners)

    def within(self, filters: Filters) -> "PointTable":
        """The points that pass the filters on ranks and steps."""
        table = self
        for field, ranges in filters.ranges.items():
            table = table.only(in_ranges(table.column(field), ranges))
        return table

    def named(self, name: str) -> Column:
        """The places of the points with this name."""
        numbers = [number for number, (own, _) in enumerate(self.series) if own == name]
        return (self.which == numbers[0] if len(numbers) == 1 else np.isin(self.which, numbers)).nonzero()[0]

    def by_name(self) -> Iterator[tuple[str, Column | slice]]:
        """Each name with the places of its points, in the order of the names' first points."""
        numbers: dict[str, int] = {}
        of_series = [numbers.setdefault(name, len(numbers)) for name, _ in self.series]
        if len(numbers) == 1:
            yield from ((name, slice(None)) for name in numbers if self.size)
            return
        which = np.array(of_series, np.min_scalar_type(len(numbers))).take(
            self.which
        )  # narrow, so it sorts by radix
        own = np.split(
            np.argsort(which, kind="stable"), np.bincount(which, minlength=len(numbers)).cumsum()[:-1]
        )
        yield from sorted(
            ((name, own[n]) for name, n in numbers.items() if len(own[n])), key=lambda each: each[1][0]
        )

    def rows(self, run: str) -> Iterator[Row]:
        """With those of COLUMNS that it has."""
        fields = [name for name in FIELDS if name in self.fields]
        spell: dict[str, Callable[[int], object]] = {"file": self.paths.__getitem__, "time": time_at}
        for start in range(0, self.size, _ROWS_AT_ONCE):
            picks = slice(start, start + _ROWS_AT_ONCE)
            columns = (
                [None if n < 0 else spell.get(name, int)(n) for n in self.column(name, picks).tolist()]
                for name in fields
            )
            for which, value, *own in zip(
                self.which[picks].tolist(), self.values[picks].tolist(), *columns, strict=True
            ):
                name, unit = self.series[which]
                yield {
                    "run": run,
                    "name": name,
                    "value": value,
                    "unit": unit,
                    **dict(zip(fields, own, strict=True)),
                }

    def as_arrow(self, run: str) -> "pa.Table":
        """With those of COLUMNS that it has."""
        import pyarrow as pa

        which = self.which.astype(np.int32)
        arrays = {
            "run": text_column([run], np.zeros(self.size, np.int32)),
            "name": text_column([name for name, _ in self.series], which),
            "value": to_arrow(self.values),
            "unit": text_column([unit for _, unit in self.series], which),
        }
        for name in filter(self.fields.__contains__, FIELDS):
            column = self.column(name).astype(np.int64, copy=False)
            arrays[name] = (
                text_column(self.paths, column) if name == "file" else to_arrow(column, column >= 0)
            )
        schema = schema_of({name: COLUMNS[name] for name in arrays})
        return pa.Table.from_arrays(
            [array.view(field.type) for array, field in zip(arrays.values(), schema, strict=True)],
            schema=schema,
        )


def in_ranges(values: Column, ranges: list[tuple[int, int]]) -> Column:
    """A mask of the known values that lie in any of these ranges, with their ends."""
    inside = np.zeros(len(values), bool)
    for low, high in ranges:
        inside |= (values >= max(low, 0)) & (values <= high)
    return inside


def point_tables(
    reader: IndexReader,
    runs: Sequence[Run],
    names: Sequence[str],
    fields: Sequence[str] = FIELDS,
    filters: Filters | None = None,
) -> Iterator[tuple[Run, PointTable]]:
    """For each run that has any points whose names match these globs, their table. No glob stands for all names."""
    filters = filters or Filters()
    fields = sorted({*fields, *filters.ranges})
    for run, kept in reader.facts(runs, points_fact(names, fields), large=True):
        if kept and (table := PointTable(*kept).within(filters)).size:
            yield run, table
