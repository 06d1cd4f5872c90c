"""Sums up each of a run's metrics: its count of points, its first and last value, and its extremes."""

from collections.abc import Iterator

import numpy as np

from logsearch.runs.metrics.points import RunPoints
from logsearch.runs.metrics.table import PointTable
from logsearch.runs.run import RunData
from logsearch.search.filters import Filters
from logsearch.tables.rows import Row


def _summaries_in(table: PointTable) -> Iterator[Row]:
    """In the order of their first points. Keys that are spelled differently may share a name."""
    numbers: dict[str, int] = {}
    of_series = [numbers.setdefault(name, len(numbers)) for name, _ in table.series]
    which = np.array(of_series, np.min_scalar_type(len(numbers))).take(table.which)
    order = np.argsort(which, kind="stable")
    counts = (counts := np.bincount(which))[counts > 0]
    starts, values = counts.cumsum() - counts, table.values[order]
    firsts, lasts = order[starts], order[starts + counts - 1]
    least, greatest = (best.reduceat(values, starts) for best in (np.fmin, np.fmax))
    columns = (
        table.which[lasts],
        counts,
        table.values[firsts],
        table.values[lasts],
        least,
        greatest,
        table.column("line", lasts),
    )
    in_order = np.argsort(firsts)
    for series, count, first, last, low, high, line in zip(
        *(each[in_order].tolist() for each in columns), strict=True
    ):
        name, unit = table.series[series]
        yield {
            "name": name,
            "count": count,
            "first": first,
            "last": last,
            "min": low,
            "max": high,
            "unit": unit,
            "line": line,
        }


def every_summary(data: RunData, *ranges: tuple[str, tuple[tuple[int, int], ...]]) -> list[Row]:
    """A row for each name, in file and line order, with the place of its last point.

    `min` and `max` are NaN only if every point is. `ranges` are those of filters on the rank and the step.
    """
    known: dict[str, Row] = {}
    (filters := Filters()).ranges = {field: list(own) for field, own in ranges}
    for file, whole in RunPoints(data, (), ("line", *filters.ranges)):
        for new in _summaries_in(table) if (table := whole.within(filters)).size else ():
            if old := known.get(new["name"]):
                new |= {"count": old["count"] + new["count"], "first": old["first"]}
                new |= {
                    "min": float(np.fmin(old["min"], new["min"])),
                    "max": float(np.fmax(old["max"], new["max"])),
                }
            known[new["name"]] = new | {"file": file.path}
    return list(known.values())
