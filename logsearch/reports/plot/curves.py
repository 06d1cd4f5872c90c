"""Turns metric points into panels of curves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logsearch.errors import LogsearchError
from logsearch.runs.arrow_columns import to_arrow
from logsearch.runs.arrow_rows import numbers_of

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

MOST_PANELS = 12
MOST_CURVES = 24  # in a panel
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


class _Series(NamedTuple):
    run: str
    step: Floats  # NaN where unknown
    value: Floats
    rank: Floats  # likewise
    rows: Rows


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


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
    rank = np.nan_to_num(series.rank, nan=-1)
    known = ~np.isnan(series.step)
    if known.mean() < 0.5:
        return False
    own = known & (rank == rank[known][0])
    step = series.step[own]
    if not (span := np.ptp(step)):
        return len(np.unique(series.value[own])) == 1
    return bool((np.diff(step) < -0.75 * span).sum() < 2)


def _by_rank(series: _Series, by_step: bool) -> Iterator[tuple[str, Floats, Floats, Rows]]:
    """One line for each group of ranks that agree."""
    keep = ~np.isnan(series.step) if by_step else slice(None)
    step, value, rank = series.step[keep], series.value[keep], np.nan_to_num(series.rank[keep], nan=-1)
    order = np.argsort(rank, kind="stable")
    ranks, starts = np.unique(rank[order], return_index=True)
    lines = [
        (step[rows] if by_step else np.arange(1.0, len(rows) + 1), value[rows])
        for rows in np.split(order, starts[1:])
    ]
    origins = np.split(series.rows[keep][order], starts[1:])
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


def _curve(
    run: str, label: str, x: Floats, y: Floats, rows: Rows, x_label: str, smooth: float, log: bool
) -> Curve:
    fresh = np.ones(len(x), bool)
    fresh[1:] = (x[1:] != x[:-1]) | ((y[1:] != y[:-1]) & ~(np.isnan(y[1:]) & np.isnan(y[:-1])))
    x, y, rows = x[fresh], y[fresh], rows[fresh]
    remarks = []
    if (lost := ~(np.abs(y) < _LARGEST)).any():
        remarks.append(f"{lost.sum()} NaN or infinite, first at {x_label} {x[lost][0]:.0f}")
    if log and (low := (y <= 0) & ~lost).any():
        remarks.append(f"{low.sum()} not above 0")
        lost |= low
    y = np.where(lost, np.nan, y)
    # Where the steps go back, the job was restarted: the line breaks, and smoothing starts afresh.
    restarts = np.flatnonzero(x[1:] < x[:-1]) + 1
    smoothed = np.concatenate([_smoothed(part, smooth) for part in np.split(y, restarts)]) if smooth else y
    smoothed, y = (np.insert(column, restarts, np.nan) for column in (smoothed, y))
    x, rows = np.insert(x, restarts, x[restarts]), np.insert(rows, restarts, rows[restarts])
    return Curve(printable(label), x, smoothed, y, "; ".join(remarks), run, rows)


def panels(tables: Iterable[pa.Table], smooth: float, log: bool) -> list[Panel]:
    """A panel for each metric in the tables, each of which has the points of one run."""
    if not 0 <= smooth < float("inf"):
        raise LogsearchError(f"smoothing takes a weight below 1 or a number of points, not {smooth:g}")
    by_name: dict[str, list[_Series]] = defaultdict(list)
    units: dict[str, set[str | None]] = defaultdict(set)
    for table in tables:
        names = table["name"].combine_chunks().dictionary_encode()
        which = numbers_of(pa.chunked_array([names.indices]))
        for number, name in enumerate(names.dictionary.to_pylist()):
            chosen = np.flatnonzero(which == number)
            rows = table.take(to_arrow(chosen)) if len(chosen) < len(table) else table
            step, value, rank = (numbers_of(rows[column]) for column in ("step", "value", "rank"))
            by_name[name].append(_Series(rows["run"][0].as_py(), step, value, rank, chosen))
            units[name].update(rows["unit"].unique().to_pylist())
            if len(by_name) > MOST_PANELS:
                raise LogsearchError(f"more than {MOST_PANELS} metrics match; `logsearch metrics` lists them")
            if len(by_name[name]) > MOST_CURVES:
                raise LogsearchError(f"more than {MOST_CURVES} runs have {name}; choose some with --run")
    result = []
    for name, found in by_name.items():
        by_step = all(map(_has_steps, found))
        x_label = "step" if by_step else "point"
        curves = [
            _curve(series.run, *line, x_label, smooth, log)
            for series in found
            for line in _by_rank(series, by_step)
        ]
        unit = ", ".join(sorted(unit for unit in units[name] if unit))
        result.append(Panel(printable(f"{name} ({unit})" if unit else name), x_label, curves))
    return result


def short_labels(curves: list[Curve], width: int) -> list[str]:
    """The labels within a width. Run names mostly differ at their ends."""
    return [curve.label if len(curve.label) <= width else "…" + curve.label[1 - width :] for curve in curves]
