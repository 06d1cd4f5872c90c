"""The question of a chart: one metric of some runs as `plot` draws it, thinned to what a screen can show."""

import glob
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from logsearch.queries.chains import chain_named
from logsearch.queries.location import IndexLocation
from logsearch.queries.log import versioned_files
from logsearch.queries.metrics import points
from logsearch.queries.runs import commit_of
from logsearch.reports.plot.curves import Curve, Floats, Rows, panels, printable
from logsearch.runs.metrics.table import PointTable
from logsearch.search.filters import Filters
from logsearch.store.recent import Recent
from logsearch.tables.distinct import groups_of
from logsearch.tables.rows import Row

_KEPT, _POINT_BYTES = 200 << 20, 150
_FIELDS = ("step", "rank", "file", "line", "attempt")


class Chart(NamedTuple):
    """What to draw."""

    name: str  # of one metric, in full
    runs: tuple[str, ...]
    attempt: int = 0  # 0 for all
    rank: str | None = None
    smooth: float = 0
    log: bool = False
    by_point: bool = False  # along the count of points, even where they have steps
    chain: bool = False  # whether `runs` are the names of chains


class Zoom(NamedTuple):
    axis: str | None = None  # the range counts only for a chart along this axis
    low: float = -np.inf
    high: float = np.inf


class _Line(NamedTuple):
    curve: Curve
    table: PointTable  # that the curve's `rows` are in
    ranks: str  # such as "ranks 0-2", where the ranks of the run disagree
    extreme: Literal["lowest", "highest"] | None = None  # of the ranks whose median another line is


_read_lately: Recent[PointTable] = Recent(_KEPT)  # so that smoothing reads nothing again
_drawn_lately: Recent[tuple[str, list[_Line]]] = Recent(_KEPT)  # and zooming smooths nothing again


def _without(table: PointTable, *fields: str) -> PointTable:
    """The table with these fields unknown."""
    return table._replace(
        fields=table.fields | {name: np.full(len(table.fields[name]), -1, np.int32) for name in fields}
    )


def _picked(table: PointTable, picks: Rows) -> PointTable:
    """A table of only these points, in this order, that holds on to nothing of the others."""
    fields = {name: table.column(name, picks) for name in _FIELDS}
    return table._replace(which=table.which[picks], values=table.values[picks], owners=None, fields=fields)


def _rows_named(table: PointTable, name: str) -> Rows:
    spellings = name, "_".join(name.split())
    own = [number for number, (each, _) in enumerate(table.series) if each in spellings]
    return np.flatnonzero(np.isin(table.which, own))


def _keep(key: tuple[str, ...], table: PointTable) -> PointTable:
    return _read_lately.put(key, table, _POINT_BYTES * (table.size // 3 + 1))


def read_points(index: IndexLocation, run: str, names: Sequence[str]) -> dict[str, PointTable]:
    """The points of each of these metrics, which are kept for the next charts. Several take no longer than one."""
    commit, tables = commit_of(index), {}
    for _, found in points(index, list(map(glob.escape, names)), run, fields=_FIELDS):
        for name in names:
            picks = _rows_named(found, name)
            # Files are in the order of their paths, in which attempt_10 comes before attempt_2.
            picks = picks[np.argsort(found.column("attempt", picks), kind="stable")]
            tables[name] = _keep((index.path, commit, name, run), _picked(found, picks))
    return tables


def _run_points(index: IndexLocation, run: str, name: str) -> PointTable | None:
    return _read_lately.get((index.path, commit_of(index), name, run)) or read_points(index, run, [name]).get(
        name
    )


def _chain_points(index: IndexLocation, chain: str, name: str) -> PointTable | None:
    """Those of `plot --chain`."""
    if known := _read_lately.get(key := (index.path, commit_of(index), name, chain, "chain")):
        return known
    runs = chain_named(index, chain).goodput["runs"]
    found = dict(points(index, glob.escape(name), runs, fields=_FIELDS, chain=True)).get(chain)
    return found and _keep(key, _picked(found, _rows_named(found, name)))


def _points(index: IndexLocation, chart: Chart, run: str) -> PointTable | None:
    if (table := (_chain_points if chart.chain else _run_points)(index, run, chart.name)) is None:
        return None
    table = table.within(Filters(rank=chart.rank))
    table = table.only(table.column("attempt") == chart.attempt) if chart.attempt else table
    return (_without(table, "step") if chart.by_point else table) if table.size else None


def _extremes(median: _Line, axis: str, chart: Chart) -> Iterator[_Line]:
    """The lowest and the highest value of any rank at each place, since a median hides the spike of one rank."""
    table, x = median.table, median.table.column("step").astype(np.int64)
    if axis != "step":
        for own in groups_of(table.column("rank")):
            x[own] = np.arange(len(x[own]))
    order = np.lexsort((table.values, x))  # in which NaN is the highest
    order = order[x[order] >= 0]
    _, starts, counts = np.unique(x[order], return_index=True, return_counts=True)
    for extreme in "lowest", "highest":
        picked = _picked(table, order[starts if extreme == "lowest" else starts + counts - 1])
        as_one = _without(picked, "rank", *["step"] * (axis != "step"))
        [panel] = panels([(median.curve.run, as_one)], 0, chart.log)
        yield _Line(panel.curves[0], picked, f"{extreme} rank", extreme)


def _lines(index: IndexLocation, chart: Chart) -> tuple[str, list[_Line]]:
    """The axis, and the lines along it."""
    key = index.path, commit_of(index), chart
    if known := _drawn_lately.get(key):
        return known
    tables = {run: table for run in chart.runs if (table := _points(index, chart, run))}
    axis, lines = "step", []
    for panel in panels(tables.items(), chart.smooth, chart.log):
        axis = panel.x_label
        for curve in panel.curves:
            ranks = curve.label.removeprefix(printable(curve.run)).strip(" ()")
            lines.append(line := _Line(curve, tables[curve.run], ranks))
            lines += _extremes(line, axis, chart) if ranks.startswith("median") else ()
    size = _POINT_BYTES * (1 + sum(table.size for table in tables.values()))
    return _drawn_lately.put(key, (axis, lines), size)


def thinned(x: Floats, y: Floats, low: float, high: float, buckets: int) -> Rows:
    """Which points to draw between `low` and `high`, so that no spike and no gap is lost.

    They are the lowest and the highest of each bucket, its first gap, the ends, and the neighbours outside.
    """
    inside = (x >= low) & (x <= high)
    crossing = (x[:-1] <= high) & (x[1:] >= low)
    inside[:-1] |= crossing
    inside[1:] |= crossing
    rows = np.flatnonzero(inside)
    if len(rows) <= 2 * buckets:
        return rows
    size = -(-len(rows) // buckets)
    grid = np.pad(rows, (0, -len(rows) % size), "edge").reshape(-1, size)
    values, each = y[grid], np.arange(len(grid))
    gaps = np.isnan(values)
    picks = np.where(gaps, np.inf, values).argmin(1), np.where(gaps, -np.inf, values).argmax(1)
    first_gaps = grid[each, gaps.argmax(1)][gaps.any(1)]
    kept: Rows = np.unique(np.concatenate([rows[[0, -1]], first_gaps, *(grid[each, pick] for pick in picks)]))
    return kept


def _numbers(values: Floats) -> list[float | None]:
    return [value if value == value else None for value in values.tolist()]


def _row(index: IndexLocation, chart: Chart, line: _Line, picks: Rows) -> Row:
    """A chain's files are of several runs, so there each point's attempt tells its file's version."""
    curve, table, rows = line.curve, line.table, line.curve.rows[picks]
    files, which_file = np.unique(table.column("file", rows), return_inverse=True)
    overwritten = not chart.chain and len(set(table.paths)) < len(table.paths)
    versions = [each.version for each in versioned_files(index, curve.run)] if overwritten else None
    units = {table.series[number][1] for number in np.unique(table.which[rows]).tolist()}
    return {
        "run": curve.run,
        "ranks": line.ranks,
        "extreme": line.extreme,
        "remark": curve.remark,
        "units": sorted(filter(None, units)),
        "count": len(curve.x),
        "files": [
            {"file": table.paths[file], "version": versions and versions[file]} for file in files.tolist()
        ],
        "points": {
            "x": _numbers(curve.x[picks]),
            "y": _numbers(curve.raw[picks]),
            "smoothed": _numbers(curve.y[picks]) if chart.smooth and not line.extreme else None,
            "file": which_file.tolist(),
            "line": table.column("line", rows).tolist(),
            "attempt": table.column("attempt", rows).tolist(),
            "rank": table.column("rank", rows).tolist() if line.extreme else None,
        },
    }


def chart_lines(index: IndexLocation, chart: Chart, zoom: Zoom, buckets: int) -> tuple[str, list[Row]]:
    """The axis, and a row for each line. Its `points` are columns, and which they are does not depend on `smooth`."""
    axis, lines = _lines(index, chart)
    _, low, high = zoom if zoom.axis == axis else Zoom()
    return axis, [
        _row(index, chart, line, thinned(line.curve.x, line.curve.raw, low, high, buckets)) for line in lines
    ]
