"""Draws panels into an image file with matplotlib, leaving its global state alone."""

import os
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from logsearch.errors import LogsearchError
from logsearch.reports.plot.curves import Panel, short_labels
from logsearch.reports.plot.picking import picked

FORMATS = ("png", "svg", "pdf")
_STYLE = {
    "text.usetex": False,
    "agg.path.chunksize": 20_000,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_DASHES = ("-", "--", ":")


def image_format(path: str) -> str:
    suffix = os.path.splitext(path)[1][1:].lower()
    if suffix not in FORMATS:
        raise LogsearchError(f"cannot draw {path}: the name must end in .png, .svg or .pdf")
    return suffix


def _draw(axes: Axes, panel: Panel, log: bool) -> None:
    (named, others, remark), lines = picked(panel), []
    for number, curve in enumerate(named):
        colour = f"C{number % 10}"
        if not np.array_equal(curve.y, curve.raw, equal_nan=True):
            axes.plot(curve.x, curve.raw, color=colour, alpha=0.2, linewidth=0.7, zorder=1)
        # A point between two gaps has no line to show it.
        gaps = np.pad(np.isnan(curve.y), 1, constant_values=True)
        marked = np.flatnonzero((gaps[:-2] & gaps[2:]) | (len(curve.y) <= 30)).tolist()
        style = {"linestyle": _DASHES[number // 10 % 3], "marker": "o" if marked else "", "markevery": marked}
        lines += axes.plot(curve.x, curve.y, color=colour, linewidth=1.4, markersize=3.5, **style)  # type: ignore[arg-type]
    if log and any(not np.isnan(curve.y).all() for curve in panel.curves):
        axes.set_yscale("log")
    labels = [
        f"{label}\nnot drawn: {curve.remark}" if curve.remark else label
        for label, curve in zip(short_labels(named, 64), named, strict=True)
    ]
    if others:  # as one line with gaps, since thousands of them would be slow
        x = np.concatenate([np.append(curve.x, np.nan) for curve in others])
        y = np.concatenate([np.append(curve.y, np.nan) for curve in others])
        lines += axes.plot(x, y, color="0.75", linewidth=0.6, zorder=0.5)
        labels.append(remark)
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(lines) > 5 else {"loc": "upper right"}
    if len(lines) <= 5 and sum(len(curve.x) for curve in panel.curves) < 50_000:
        place["loc"] = "best"  # slow with many points
    for text in axes.legend(lines, labels, fontsize=8, edgecolor="none", **place).get_texts():
        text.set_parse_math(False)
    axes.set_title(panel.title[:80], loc="left", fontweight="bold", parse_math=False)
    axes.set_xlabel(panel.x_label, parse_math=False)
    if panel.counted:
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.grid(alpha=0.25)


def save(panels: list[Panel], path: str, log: bool) -> None:
    columns = 1 if len(panels) < 4 else 2
    rows = -(-len(panels) // columns)
    most = max(len(picked(panel).named) for panel in panels)
    width = (9 if columns == 1 else 7) + 4 * (max(len(panel.curves) for panel in panels) > 5)
    height = max(4.5 if rows == 1 else 3.3, 1 + most / 5)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
        for number, panel in enumerate(panels, 1):
            _draw(figure.add_subplot(rows, columns, number), panel, log)
        figure.savefig(path, format=image_format(path), dpi=130)
