"""Where a run's points stand on an axis other than the step: the time, or another metric."""

from collections.abc import Callable

import numpy as np

from logsearch.runs.metrics.table import PointTable
from logsearch.tables.arrow_columns import Column

TIME = "time"
BarClock = Callable[[str], tuple[Column, Column]]
"""Gives the steps of a run's progress bar, and the seconds on its clock at each."""


def _known(table: PointTable, field: str) -> Column:
    """A field as floats, with NaN for unknown."""
    return np.where((column := table.column(field)) < 0, np.nan, column)


def elapsed(run: str, table: PointTable, bar_clock: BarClock | None) -> Column:
    """Seconds since the first stamped point. Where most have no stamp, the bar's clock, unless it starts again."""
    seconds = _known(table, "time") / 1e6
    if bar_clock and np.isnan(seconds).mean() > 0.5:
        steps, clock = bar_clock(run)
        if len(steps) > 1 and (np.diff(steps) > 0).all():
            return np.interp(_known(table, "step"), steps, clock, np.nan, np.nan)
    return seconds - np.fmin.reduce(seconds)  # type: ignore[no-any-return]


def time_unit(seconds: float) -> tuple[str, int]:
    return ("hours", 3600) if seconds >= 3 * 3600 else ("minutes", 60) if seconds >= 180 else ("seconds", 1)


def beside(table: PointTable, rows: Column, others: Column) -> Column:
    """For each of `rows`, the value of one of `others`, which are another metric's rows; NaN where none fits.

    It is the one on the same line, else a neighbour with the same step, else the last above it, else any with its step.
    """
    if not len(others):
        return np.full(len(rows), np.nan)
    files, steps = table.column("file"), _known(table, "step")
    lines = table.column("line")
    lines = np.cumsum(np.append(True, (np.diff(lines) != 0) | (np.diff(files) != 0)))  # numbered in the table
    after = np.searchsorted(others, rows)
    above, below = others[np.maximum(after - 1, 0)], others[np.minimum(after, len(others) - 1)]
    by_step = others[np.argsort(steps[others], kind="stable")]
    anywhere = by_step[np.minimum(np.searchsorted(steps[by_step], steps[rows]), len(others) - 1)]
    # A line may hold many records. Where it has as many of one metric as of the other, they pair off.
    (first, end), (start, stop) = (
        [np.searchsorted(lines[among], lines[rows], side) for side in ("left", "right")]
        for among in (rows, others)
    )
    paired = others[np.minimum(start + np.arange(len(rows)) - first, len(others) - 1)]
    near = files[above] == files[rows], files[below] == files[rows]
    choices = [
        (end - first == stop - start, paired),
        (near[0] & (steps[above] == steps[rows]), above),
        (near[1] & (steps[below] == steps[rows]), below),
        (near[0] & (above < rows), above),
        (steps[anywhere] == steps[rows], anywhere),
    ]
    chosen = np.select([fits for fits, _ in choices], [found for _, found in choices], -1)
    return np.where(chosen >= 0, table.values[chosen], np.nan)
