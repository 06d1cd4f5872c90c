"""Turns metric points into panels of curves."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from logsearch.errors import LogsearchError
from logsearch.reports.plot.axes import TIME, BarClock, beside, elapsed, time_unit
from logsearch.runs.metrics.table import PointTable
from logsearch.shortening import shortened
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import groups_of

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]
_Line = tuple[str, Floats, Floats, Rows]  # its label, steps or counts, values, and rows in the table

MOST_PANELS = 12
_MOST_RANK_CURVES = 4  # beyond this, ranks that disagree are drawn as their median
_LARGEST = 1e300  # beyond this, an axis's span would overflow


class Curve(NamedTuple):
    label: str
    x: Floats
    y: Floats  # NaN breaks the line
    raw: Floats  # before smoothing
    remark: str  # on the points that cannot be drawn
    run: str
    rows: Rows  # where each point stands in its run's table


class Panel(NamedTuple):
    title: str
    x_label: str
    curves: list[Curve]

    @property
    def counted(self) -> bool:
        """Whether x takes only whole numbers."""
        return self.x_label in ("step", "point")


class _Series(NamedTuple):
    run: str
    step: Column  # ABSENT where unknown
    value: Floats
    rank: Column  # likewise
    rows: Rows


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _where(mask: Column, *columns: Column) -> Sequence[Column]:
    """The items of some columns at which a mask is true. That is mostly all, and a curve may have millions."""
    return columns if mask.all() else [column[mask] for column in columns]


def _rank_list(ranks: list[int]) -> str:
    if ranks == [-1]:
        return "no rank"
    ranks = [rank for rank in ranks if rank >= 0]
    if len(ranks) > 2 and ranks[-1] - ranks[0] == len(ranks) - 1:
        return f"ranks {ranks[0]}-{ranks[-1]}"
    listed = ",".join(map(str, ranks[:4])) + "…" * (len(ranks) > 4)
    return f"rank{'s' * (len(ranks) > 1)} {listed}"


def _agree(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> bool:
    """Whether one rank printed what another did, as far as it got."""
    count = min(len(a[0]), len(b[0]))
    return all(np.array_equal(p[:count], q[:count], equal_nan=True) for p, q in zip(a, b, strict=True))


def _medians(x: Floats, y: Floats, rows: Rows) -> tuple[Floats, Floats, Rows]:
    order = np.lexsort((y, x))
    places, starts, counts = np.unique(x[order], return_index=True, return_counts=True)
    lower, upper = order[starts + (counts - 1) // 2], order[starts + counts // 2]
    return places, y[lower] / 2 + y[upper] / 2, rows[lower]


def _has_steps(series: _Series) -> bool:
    """Whether steps can be the axis. A counter that starts again in each epoch cannot."""
    known = series.step >= 0
    if 2 * np.count_nonzero(known) < len(known):
        return False
    step, value = _where(known & (series.rank == series.rank[known.argmax()]), series.step, series.value)
    if not (span := np.ptp(step)):
        return len(np.unique(value)) == 1
    back = (step[1:] < step[:-1]).nonzero()[0]
    return bool((step[back] - step[back + 1] > 0.75 * span).sum() < 2)


def _by_rank(series: _Series, by_step: bool) -> Iterator[_Line]:
    """One line for each group of ranks that agree."""
    step, value, rank, rows = _where(series.step >= 0, *series[1:]) if by_step else series[1:]
    of_ranks = groups_of(rank)
    ranks, origins = [rank[own][0] for own in of_ranks], [rows[own] for own in of_ranks]
    lines = [
        (step[own].astype(np.float64) if by_step else np.arange(1.0, len(rank[own]) + 1), value[own])
        for own in of_ranks
    ]
    groups: list[list[int]] = []
    for place, line in enumerate(lines):
        if group := next((group for group in groups if _agree(lines[group[0]], line)), None):
            group.append(place)
        elif len(groups) == _MOST_RANK_CURVES:
            x, y = map(np.concatenate, zip(*lines, strict=True))
            yield f"{series.run} (median of {len(ranks)} ranks)", *_medians(x, y, np.concatenate(origins))
            return
        else:
            groups.append([place])
    for group in groups:
        suffix = f" ({_rank_list([int(ranks[place]) for place in group])})" if len(groups) > 1 else ""
        longest = max(group, key=lambda place: len(origins[place]))
        yield series.run + suffix, *lines[longest], origins[longest]


def _smoothed(y: Floats, smooth: float) -> Floats:
    """Below 1, the weight of a debiased exponential average, as in TensorBoard. Else a window's length."""
    result, finite = y.copy(), ~np.isnan(y)
    values = y[finite]
    if smooth >= 1:
        ends = np.arange(1, len(values) + 1)
        starts = np.maximum(ends - min(int(smooth), len(values)), 0)
        totals = np.concatenate([[0], np.cumsum(values, dtype=np.longdouble)])
        result[finite] = (totals[ends] - totals[starts]) / (ends - starts)
        return result
    mean = weight = 0.0
    means = []
    for value in values.tolist():
        weight = weight * smooth + 1
        mean += (value - mean) / weight
        means.append(mean)
    result[finite] = means
    return result


def _curve(run: str, line: _Line, x: Floats, x_label: str, smooth: float, log: bool) -> Curve:
    label, steps, y, rows = line
    fresh = np.ones(len(x), bool)
    again = (x[1:] == x[:-1]).nonzero()[0]
    fresh[again + 1] = (y[again + 1] != y[again]) & ~(np.isnan(y[again + 1]) & np.isnan(y[again]))
    x, steps, y, rows = _where(fresh, x, steps, y, rows)
    remarks = []
    if (lost := ~((y < _LARGEST) & (y > -_LARGEST))).any():
        remarks.append(
            f"{lost.sum()} NaN or infinite, first at {x_label} {x[lost][0]:.{15 if x_label == 'step' else 6}g}"
        )
    if log and (low := (y <= 0) & ~lost).any():
        remarks.append(f"{low.sum()} not above 0")
        lost |= low
    y = np.where(lost, np.nan, y) if lost.any() else y
    # Where the steps go back, the job was restarted: the line breaks, and smoothing starts afresh.
    restarts = np.flatnonzero((x[1:] < x[:-1]) | (steps[1:] < steps[:-1])) + 1
    smoothed = np.concatenate([_smoothed(part, smooth) for part in np.split(y, restarts)]) if smooth else y
    if len(restarts):
        smoothed, y = (np.insert(column, restarts, np.nan) for column in (smoothed, y))
        x, rows = np.insert(x, restarts, x[restarts]), np.insert(rows, restarts, rows[restarts])
    return Curve(printable(label), x, smoothed, y, "; ".join(remarks), run, rows)


def fields_for(x: str | None) -> tuple[str, ...]:
    """Those that a plot along this axis needs of the points."""
    return ("step", "rank", *{None: (), TIME: ("time",)}.get(x, ("file", "line")))


def series_in(run: str, table: PointTable) -> Iterator[tuple[str, _Series]]:
    """Each metric's name and points, in one run's table."""
    for name, own in table.by_name():
        rows = np.arange(table.size) if isinstance(own, slice) else own
        yield (
            name,
            _Series(run, table.column("step", own), table.values[own], table.column("rank", own), rows),
        )


def lines_of(series: _Series) -> Iterator[_Line]:
    """By step where it can be, else by the count of points."""
    return _by_rank(series, _has_steps(series))


def _lines_along(series: _Series, x: Floats) -> Iterator[tuple[str, _Line, Floats]]:
    """`x` has a place for each point. Ranks are still compared by step, since their clocks differ."""
    for label, steps, y, rows in lines_of(series):
        own = x[np.searchsorted(series.rows, rows)]
        if (known := np.abs(own) < _LARGEST).any():
            yield series.run, (label, steps[known], y[known], rows[known]), own[known]


def _placed(
    run: str, table: PointTable, x: str | None, bar_clock: BarClock | None
) -> Iterator[tuple[str, _Series, Floats | None]]:
    found = dict(series_in(run, table))
    others = found.pop(x).rows if x != TIME and x in found else np.zeros(0, np.int64)
    times = elapsed(run, table, bar_clock) if x == TIME and found else None
    for name, series in found.items():
        yield (
            name,
            series,
            times[series.rows] if times is not None else beside(table, series.rows, others) if x else None,
        )


def _lines(
    found: list[tuple[_Series, Floats | None]], x: str | None
) -> tuple[str, list[tuple[str, _Line, Floats]]]:
    """The axis's label, and each line with its run and its places on the axis."""
    if x is None:
        by_step = all(_has_steps(series) for series, _ in found)
        lines = [(series.run, line, line[1]) for series, _ in found for line in _by_rank(series, by_step)]
        return "step" if by_step else "point", lines
    lines = [line for series, own in found if own is not None for line in _lines_along(series, own)]
    if x != TIME:
        return printable(x), lines
    unit, seconds = time_unit(max((own.max() for *_, own in lines), default=0))
    return unit, [(run, line, own / seconds) for run, line, own in lines]


def panels(
    tables: Iterable[tuple[str, PointTable]],
    smooth: float,
    log: bool,
    x: str | None = None,
    bar_clock: BarClock | None = None,
) -> list[Panel]:
    """A panel for each metric in the tables, each of which comes with the name of its run.

    The axis is the step, or `x`: TIME, or the name of a metric in the tables, which then gets no panel.
    """
    if not 0 <= smooth < float("inf"):
        raise LogsearchError(f"smoothing takes a weight below 1 or a number of points, not {smooth:g}")
    by_name: dict[str, list[tuple[_Series, Floats | None]]] = defaultdict(list)
    units: dict[str, set[str | None]] = defaultdict(set)
    for run, table in tables:
        for name, series, places in _placed(run, table, x, bar_clock):
            by_name[name].append((series, places))
            units[name].update(unit for own, unit in table.series if own == name)
            if len(by_name) > MOST_PANELS:
                raise LogsearchError(f"more than {MOST_PANELS} metrics match; `logsearch metrics` lists them")
    result = []
    for name, found in by_name.items():
        x_label, lines = _lines(found, x)
        drawn = {run for run, *_ in lines}
        if lacking := [series.run for series, _ in found if series.run not in drawn]:
            more = f" and {len(lacking) - 1:,} more" * (len(lacking) > 1)
            warnings.warn(
                f"not drawn, as its {name} has no {x} to go with it: {lacking[0]}{more}", stacklevel=3
            )
        if curves := [_curve(*line, x_label, smooth, log) for line in lines]:
            unit = ", ".join(sorted(unit for unit in units[name] if unit))
            result.append(Panel(printable(f"{name} ({unit})" if unit else name), x_label, curves))
    return result


def short_labels(curves: list[Curve], width: int) -> list[str]:
    """The labels within a width, with all that they say of ranks."""
    runs = [printable(curve.run) for curve in curves]
    ranks = [curve.label.removeprefix(run) for curve, run in zip(curves, runs, strict=True)]
    short = shortened(runs, max(width - max(map(len, ranks)), width // 2))
    return [(short[run] + own)[:width] for run, own in zip(runs, ranks, strict=True)]
