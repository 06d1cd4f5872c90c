"""Draws panels with braille characters, each a grid of 2 by 4 dots."""

import numpy as np
from numpy.typing import NDArray

from logsearch.reports.plot.curves import Curve, Floats, Panel, short_labels
from logsearch.reports.plot.picking import picked

_COLOURS = (36, 33, 35, 32, 31, 34, 96, 93, 95, 92, 91, 94)
_FAINT, _FAINT_MARK = 90, "."
_MARKS = "*o+x#@%=abcdefghijklmnpq"  # tell curves apart where there is no colour
_AT_ONCE = 1 << 15  # points, which stay in the processor's cache
_DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])


def _span(values: Floats, log: bool = False) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    margin = 0.0 if high > low else 1.0 if log else abs(low) / 10 or 1.0
    return low - margin, high + margin


def _thinned(x: Floats, y: Floats, left: float, right: float, columns: int) -> tuple[Floats, Floats]:
    """Of each series of points within one column of dots: the first, the extremes and the last, which draw the same."""
    if len(x) <= 4 * columns:
        return x, y
    edges = [np.zeros(1, np.int64)]
    for start in range(0, len(x), _AT_ONCE):
        own = slice(start, start + _AT_ONCE + 1)
        column, lost = np.rint((x[own] - left) / (right - left) * (columns - 1)), np.isnan(y[own])
        edges.append(start + 1 + np.flatnonzero((column[1:] != column[:-1]) | (lost[1:] != lost[:-1])))
    starts = np.concatenate(edges)
    heights = (
        y[starts],
        np.minimum.reduceat(y, starts),
        np.maximum.reduceat(y, starts),
        y[np.append(starts[1:], 0) - 1],
    )
    return x[starts].repeat(4), np.column_stack(heights).ravel()


def _pixels(x: Floats, y: Floats, shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The dots on the line through points whose coordinates go from 0 to 1."""
    grid = np.zeros(shape, bool)
    drawn = ~np.isnan(y)
    row = np.rint((1 - np.nan_to_num(y)) * (shape[0] - 1)).astype(np.int64)
    column = np.rint(np.where(drawn, x, 0) * (shape[1] - 1)).astype(np.int64)
    grid[row[drawn], column[drawn]] = True
    place = row * shape[1] + column
    strokes = (place[:-1] * grid.size + place[1:])[drawn[:-1] & drawn[1:]]
    if len(strokes) > grid.size:  # few strokes between dots are distinct
        strokes = np.unique(strokes)
    (rows, columns), (to_rows, to_columns) = (
        np.divmod(end, shape[1]) for end in np.divmod(strokes, grid.size)
    )
    lengths = np.maximum(np.maximum(abs(to_rows - rows), abs(to_columns - columns)), 1)
    for along in range(1, int(lengths.max(initial=0))):
        part = np.minimum(along / lengths, 1)
        on_rows = np.rint(rows + (to_rows - rows) * part).astype(np.int64)
        grid[on_rows, np.rint(columns + (to_columns - columns) * part).astype(np.int64)] = True
    return grid


def _ticks(values: Floats) -> list[str]:
    """The values with just enough digits to differ."""
    for digits in range(3, 13):
        texts = [
            f"{value:.0f}" if 100 <= abs(value) < 1e7 and digits == 3 else f"{value:.{digits}g}"
            for value in values
        ]
        if len(set(texts)) == len(texts):
            break
    return texts


def _x_text(value: float, counted: bool) -> str:
    power = 0 if counted or abs(value) < 1e4 or abs(value) >= 1e15 else int(np.log10(abs(value))) // 3
    return f"{value + 0:.0f}" if counted else f"{value / 1000**power + 0:.10g}" + " kMGT"[power].strip()


def _x_axis(low: float, high: float, width: int, counted: bool) -> tuple[str, str]:
    """The rule, and round numbers under their marks."""
    rough = max((high - low) / max(width // 12, 1), 1 if counted else 1e-300)
    power = 10 ** np.floor(np.log10(rough))
    stride = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    rule, labels = ["─"] * width, ""
    for value in np.arange(np.ceil(low / stride), np.floor(high / stride) + 1) * stride:
        column = min(max(round((value - low) / (high - low) * (2 * width - 1)) // 2, 0), width - 1)
        text = _x_text(value, counted)
        start = min(max(column - len(text) // 2, 0), width - len(text))
        if not labels or start > len(labels):
            rule[column], labels = "┬", labels.ljust(start) + text
    return "".join(rule), labels


def _paint(text: str, curve: int, colour: bool) -> str:
    """A curve's number is negative if it is one of the many that are not named."""
    return (
        f"\x1b[{_FAINT if curve < 0 else _COLOURS[curve % len(_COLOURS)]}m{text}\x1b[0m" if colour else text
    )


def _legend(curves: list[Curve], width: int, colour: bool, marks: bool) -> list[str]:
    lines = []
    for number, (curve, label) in enumerate(zip(curves, short_labels(curves, width - 22), strict=True)):
        key = _MARKS[number % len(_MARKS)] * 2 if marks else "⠒⠒"
        values = curve.raw[~np.isnan(curve.raw)] if np.isnan(curve.raw[-1]) else curve.raw
        lines.append(
            f"{_paint(key, number, colour)} {label}" + (f"  last {values[-1]:.6g}" if len(values) else "")
        )
        if curve.remark:
            lines.append(f"   not drawn: {curve.remark}"[:width])
    return lines


def _panel(panel: Panel, width: int, height: int, log: bool, colour: bool) -> list[str]:
    named, others, remark = picked(panel)
    curves = others + named[:: -1 if others else 1]  # in the order of drawing, with the best on top
    numbers = [-1] * len(others) + list(range(len(named)))[:: -1 if others else 1]
    marks = len(curves) > 1 and (not colour or len(named) > len(_COLOURS))
    legend = _legend(named, width, colour, marks)
    legend += (
        [f"{_paint(_FAINT_MARK * 2 if marks else '⠒⠒', -1, colour)} {remark[: width - 3]}"] if others else []
    )
    title = f"{panel.title} by {panel.x_label}{', log scale' * log}"[:width]
    every = np.array([best.reduce(curve.y) for curve in curves for best in (np.fmin, np.fmax)])
    every = np.log10(every) if log else every
    if np.isnan(every).all():
        return [title, *legend]
    bottom, top = _span(every[~np.isnan(every)], log)
    left, right = _span(np.array([end for curve in curves for end in (curve.x.min(), curve.x.max())]))
    labelled = np.linspace(0, height - 1, min(5, height)).round().astype(int)
    levels = top - (top - bottom) * labelled / (height - 1)
    ticks = dict(zip(labelled.tolist(), _ticks(10**levels if log else levels), strict=True))
    margin = max(map(len, ticks.values()))
    columns = width - margin - 2
    dots, owners = np.zeros((height, columns), int), np.zeros((height, columns), int)
    for number, curve in zip(numbers, curves, strict=True):
        shape = (height, columns) if marks else (4 * height, 2 * columns)
        x, y = _thinned(curve.x, curve.y, left, right, shape[1])
        grid = _pixels(
            (x - left) / (right - left), ((np.log10(y) if log else y) - bottom) / (top - bottom), shape
        )
        cells = grid if marks else np.einsum("rycx,yx->rc", grid.reshape(height, 4, columns, 2), _DOTS)
        dots[(cells > 0) & (owners < 0) & (number >= 0)] = 0  # a cell has one colour
        dots |= cells
        owners[cells > 0] = number

    def cell(pattern: int, owner: int) -> str:
        if not pattern:
            return " "
        mark = _FAINT_MARK if owner < 0 else _MARKS[owner % len(_MARKS)]
        return _paint(mark if marks else chr(0x2800 + pattern), owner, colour)

    lines = [title]
    for row in range(height):
        axis = f"{ticks.get(row, ''):>{margin}} {'┤' if row in ticks else '│'}"
        lines.append((axis + "".join(map(cell, dots[row].tolist(), owners[row].tolist()))).rstrip())
    rule, labels = _x_axis(left, right, columns, panel.counted)
    return [*lines, f"{'':{margin}} └{rule}", f"{'':{margin}}  {labels}", *legend]


def draw(panels: list[Panel], width: int, height: int, log: bool, colour: bool) -> str:
    """The panels one below another, each `height` rows high without its axis and legend."""
    width, height = min(max(width, 40), 400), min(max(height, 4), 200)
    return "\n".join("\n".join(_panel(panel, width, height, log, colour)) + "\n" for panel in panels)
