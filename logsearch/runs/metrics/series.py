"""Sums up each of a run's metrics: its count of points, its first and last value, its extremes and its median."""

from collections.abc import Iterator

import numpy as np

from logsearch.runs.metrics.points import RunPoints
from logsearch.runs.metrics.table import PointTable
from logsearch.runs.run import RunData
from logsearch.search.filters import Filters
from logsearch.tables.arrow_columns import Column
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
        starts,
    )
    in_order = np.argsort(firsts)
    for series, count, first, last, low, high, line, start in zip(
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
            "values": [values[start : start + count]],
        }


def _median(parts: list[Column]) -> float:
    """Of the values that are not NaN. It reorders them."""
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    values.sort()  # which puts NaN last, and with vector instructions is quicker than a partition
    count = values.searchsorted(np.nan)
    return float(values.item((count - 1) // 2) / 2 + values.item(count // 2) / 2)


def every_summary(data: RunData, *ranges: tuple[str, tuple[tuple[int, int], ...]]) -> list[Row]:
    """A row for each name, in file and line order, with the place of its last point.

    `min`, `max` and `median` are NaN only if every point is. `ranges` are those of filters on the rank and the step.
    """
    known: dict[str, Row] = {}
    (filters := Filters()).ranges = {field: list(own) for field, own in ranges}
    for file, whole in (points := RunPoints(data, (), ("line", *filters.ranges))):
        for new in _summaries_in(table) if (table := whole.within(filters)).size else ():
            if old := known.get(new["name"]):
                old["values"] += new["values"]
                new |= {"count": old["count"] + new["count"], "first": old["first"], "values": old["values"]}
                new |= {
                    "min": float(np.fmin(old["min"], new["min"])),
                    "max": float(np.fmax(old["max"], new["max"])),
                }
            known[new["name"]] = new | {"file": file.path}
    for name, row in known.items():
        row |= {"median": _median(row.pop("values")), "alias": points.aliases.get(name)}
    return list(known.values())
