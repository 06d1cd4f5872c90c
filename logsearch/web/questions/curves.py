"""The question of a chart: one metric of some runs, thinned to what a screen can show."""

import glob
from typing import Any, NamedTuple

import numpy as np

from logsearch.api import Archive
from logsearch.queries.metrics import points
from logsearch.queries.runs import commit_of
from logsearch.reports.plot.curves import Curve, Floats, Rows, panels
from logsearch.runs.metrics.table import PointTable
from logsearch.store.recent import Recent
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import Ready
from logsearch.web.questions.run import named_runs

_BUCKETS, _MOST_BUCKETS = 600, 2000
_KEPT, _POINT_BYTES = 200 << 20, 150


class _Drawn(NamedTuple):
    title: str
    axis: str
    curves: list[Curve]
    points: dict[str, PointTable]  # of each run


_read_lately: Recent[PointTable] = Recent(_KEPT)  # so that smoothing reads nothing again
_drawn_lately: Recent[_Drawn] = Recent(_KEPT)  # and zooming smooths nothing again


def _points(archive: Archive, name: str, run: str, attempt: int) -> PointTable | None:
    """Of all attempts, if that is 0."""
    key = archive.path, commit_of(archive), name, run
    if (table := _read_lately.get(key)) is None:
        for _, table in points(
            archive, glob.escape(name), run, fields=("step", "rank", "file", "line", "attempt")
        ):
            _read_lately.put(key, table, _POINT_BYTES * (table.size // 3 + 1))
    return table.only(table.column("attempt") == attempt) if table and attempt else table


def _drawn(archive: Archive, name: str, runs: list[str], attempt: int, smooth: float) -> _Drawn:
    key = archive.path, commit_of(archive), name, tuple(runs), attempt, smooth
    if known := _drawn_lately.get(key):
        return known
    places = {run: table for run in runs if (table := _points(archive, name, run, attempt)) and table.size}
    found = panels(places.items(), smooth, False)
    drawn = (
        _Drawn(found[0].title, found[0].x_label, found[0].curves, places)
        if found
        else _Drawn(name, "step", [], {})
    )
    return _drawn_lately.put(key, drawn, _POINT_BYTES * (1 + sum(table.size for table in places.values())))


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


def _numbers(values: Floats) -> Ready:
    return Ready(value if value == value else None for value in values.tolist())


def _line(curve: Curve, places: PointTable, picks: Rows, smoothed: bool) -> dict[str, Any]:
    rows = curve.rows[picks]
    files, which_file = np.unique(places.column("file", rows), return_inverse=True)
    return {
        "run": curve.run,
        "label": curve.label,
        "remark": curve.remark,
        "count": len(curve.x),
        "x": _numbers(curve.x[picks]),
        "y": _numbers(curve.raw[picks]),
        "smoothed": _numbers(curve.y[picks]) if smoothed else None,
        "files": Ready(places.paths[file] for file in files.tolist()),
        "which_file": Ready(which_file.tolist()),
        "lines": Ready(places.column("line", rows).tolist()),
        "attempts": Ready(places.column("attempt", rows).tolist()),
    }


def curve(archive: Archive, asked: Asked) -> dict[str, Any]:
    """`from` and `to` zoom in, if the chart's x is what `axis` names. The points picked do not depend on `smooth`."""
    smooth = asked.number("smooth", 0)
    drawn = _drawn(
        archive, asked.needed("name"), named_runs(archive, asked), asked.whole("attempt", 0), smooth
    )
    zoomed = asked.text("axis") == drawn.axis
    low, high = (asked.number("from", -np.inf), asked.number("to", np.inf)) if zoomed else (-np.inf, np.inf)
    buckets = max(asked.whole("buckets", _BUCKETS, _MOST_BUCKETS), 1)
    rows = [
        _line(each, drawn.points[each.run], thinned(each.x, each.raw, low, high, buckets), smooth > 0)
        for each in drawn.curves
    ]
    return {"title": drawn.title, "axis": drawn.axis, "rows": rows}
