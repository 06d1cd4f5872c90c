"""The numeric pairs that the kernels found in some statements, before it is known which are measurements."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from logsearch.columns import ABSENT
from logsearch.runs.metrics.names import Series, series_of
from logsearch.tables.arrow_columns import Column


class Source(Protocol):
    """Consecutive statements of one file: a `FileStretch`, or lines that are in no index."""

    def __len__(self) -> int: ...

    def __getitem__(self, name: str) -> Column: ...

    def has(self, name: str) -> bool: ...

    def strings(self, name: str) -> list[str]: ...

    def points(self, name: str) -> Column: ...


class Pairs(NamedTuple):
    """In record order."""

    records: Column  # rows of the source
    which: Column  # indices into `series`
    values: Column
    series: list[Series]

    def only(self, mask: Column) -> "Pairs":
        if mask.all():
            return self
        rows = np.flatnonzero(mask)
        return Pairs(self.records[rows], self.which[rows], self.values[rows], self.series)

    def where(self, test: Callable[[Series], object]) -> Column:
        """A mask of the points whose series pass."""
        passing = [bool(test(each)) for each in self.series]
        if any(passing) and not all(passing):
            return np.array(passing).take(self.which)
        return np.full(len(self.which), any(passing))

    def named(self, name: str) -> Column:
        """The places of its points."""
        return np.flatnonzero(self.where(lambda each: each.name == name))

    def column(self, field: str) -> Column:
        """One of the small numbers that a `Series` has, for each point."""
        values: Column = np.array([getattr(each, field) for each in self.series], np.int8).take(self.which)
        return values


def numbered(numbers: Column) -> tuple[Column, Column]:
    """`np.unique` with the inverse. It does not sort numbers that are small."""
    if (most := int(numbers.max(initial=0))) > 8 * len(numbers) + 4096:
        return np.unique(numbers, return_inverse=True)
    places = np.zeros(most + 1, np.intp)
    places[numbers] = 1
    different = places.nonzero()[0]
    places[different] = np.arange(len(different))
    return different, places.take(numbers)


def firsts(rows: Column) -> Column:
    """A mask of the first of each run of equal numbers."""
    first = np.ones(len(rows), bool)
    first[1:] = rows[1:] != rows[:-1]
    return first


def last_before(rows: Column, values: Column, wanted: Column, otherwise: float = ABSENT) -> Column:
    """For each of the wanted rows, the value at the last of `rows` that is not below it."""
    found: Column = np.append(otherwise, values)[np.searchsorted(rows, wanted, "right")]
    return found


def read_table(source: Source, meaning: Callable[[str], int]) -> Column:
    """What each statement's `table` means; 0 if it has none."""
    if not source.has("table"):
        return np.zeros(len(source), np.int8)
    (numbers, which), texts = numbered(source["table"] + 1), source.strings("table")
    meanings: Column = np.array([n and meaning(texts[n - 1]) for n in numbers.tolist()], np.int8)[which]
    return meanings


def found_in(source: Source) -> Pairs:
    records = np.repeat(np.arange(len(source)), source["points"])
    if not len(records):
        return Pairs(records, records, np.zeros(0), [])
    keys, units = source.strings("key"), source.strings("unit")
    pairs, which = numbered(source.points("key") * np.intp(len(units)) + source.points("unit"))
    series = [series_of(keys[pair // len(units)], units[pair % len(units)]) for pair in pairs.tolist()]
    return Pairs(records, which, source.points("value"), series)
