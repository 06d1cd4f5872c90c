"""Metrics as series: the chosen points of each run, and a summary of each name."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from logsearch.runs.arrow_columns import Column, to_arrow
from logsearch.runs.arrow_rows import numbers_of, table_of
from logsearch.runs.facts.keeping import facts_of
from logsearch.runs.facts.kinds import SERIES
from logsearch.runs.found import Points
from logsearch.runs.points import SCHEMA, points, points_of
from logsearch.runs.run_data import RunData
from logsearch.runs.stretch import Part, Stretch
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run, Snapshot

SUMMARY = pa.schema(
    {"run": pa.string(), "name": pa.string(), "count": pa.int64()}
    | dict.fromkeys(("first", "last", "min", "max"), pa.float64())
    | {"unit": pa.string()}
)


class Summary(NamedTuple):
    name: str
    points: int
    first: float
    last: float
    least: float  # NaN only if every point is
    greatest: float
    unit: str | None
    file: str  # of the last point
    line: int


def _within(values: Column, ranges: list[tuple[int, int]]) -> Column:
    inside = np.zeros(len(values), bool)
    for low, high in ranges:
        inside |= (values >= max(low, 0)) & (values <= high)
    return inside


def point_tables(
    snapshot: Snapshot, runs: list[Run], names: list[str], filters: Filters, without: Container[str] = ()
) -> Iterator[pa.Table]:
    """A table for each run that has any such points, less the columns that the caller can do `without`."""
    schema = pa.schema(field for field in SCHEMA if field.name not in without)
    for run in runs:
        table = points(RunData.of(snapshot, run), names, schema)
        for field, ranges in filters.ranges.items():
            if table.num_rows:
                table = table.take(to_arrow(np.flatnonzero(_within(numbers_of(table[field]), ranges))))
        if table.num_rows:
            yield table


def _summaries_of(stretch: Stretch, found: Points, chosen: Column) -> Iterator[Summary]:
    """In the order of their first points. Keys that are spelled differently may share a name."""
    numbers: dict[str, int] = {}
    which = np.array([numbers.setdefault(each.name, len(numbers)) for each in found.series])[
        found.which[chosen]
    ]
    order = np.argsort(which, kind="stable")
    rows = chosen[order]
    starts = np.flatnonzero(np.diff(which[order], prepend=-1))
    ends = np.append(starts[1:], len(rows))
    least, greatest = (best.reduceat(found.values[rows], starts).tolist() for best in (np.fmin, np.fmax))
    for n in np.argsort(rows[starts]).tolist():
        first, last = rows[starts[n]], rows[ends[n] - 1]
        series = found.series[found.which[last]]
        values = float(found.values[first]), float(found.values[last]), least[n], greatest[n]
        place = stretch.file.path, int(stretch.lines[found.records[last]])
        yield Summary(series.name, int(ends[n] - starts[n]), *values, series.unit, *place)


def summaries(snapshot: Snapshot, run: Run, names: list[str], filters: Filters) -> list[Summary]:
    """The run's series, in file and line order. Only a stretch of points is in memory at a time."""
    data = RunData.of(snapshot, run)
    known: dict[str, Summary] = {}
    for stretch in data.stretches():
        found = points_of(data, stretch, names)
        chosen = np.arange(len(found.records))
        for field, ranges in filters.ranges.items():
            if len(chosen):
                chosen = chosen[_within(data.field(Part(stretch, found.records[chosen]), field), ranges)]
        for new in _summaries_of(stretch, found, chosen) if len(chosen) else ():
            if old := known.get(new.name):
                new = new._replace(
                    points=old.points + new.points,
                    first=old.first,
                    least=float(np.fmin(old.least, new.least)),
                    greatest=float(np.fmax(old.greatest, new.greatest)),
                )
            known[new.name] = new
    return list(known.values())


def every_summary(snapshot: Snapshot, run: Run) -> list[dict[str, Any]]:
    return [summary._asdict() for summary in summaries(snapshot, run, [], Filters())]


def summary_tables(snapshot: Snapshot, runs: list[Run], filters: Filters) -> Iterator[pa.Table]:
    each = (
        ((run, summaries(snapshot, run, [], filters)) for run in runs)
        if filters
        else ((run, [Summary(**known) for known in kept]) for run, kept in facts_of(snapshot, runs, SERIES))
    )
    for run, found in each:
        if found:
            yield table_of([(run.name, *summary[:7]) for summary in found], SUMMARY)
