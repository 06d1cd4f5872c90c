"""The headline results as one picture: indexing speed, index size, and query times."""

import textwrap
from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from bench.data import GROWTH
from bench.report import amount, duration, machines, number
from bench.results import BASELINE, OURS, Results, Row
from bench.sections.growth import BASE
from bench.tools import CLICKHOUSE, CLP, RIPGREP, RIPGREP_ZSTD, SQLITE, TANTIVY, TANTIVY_DEFAULTS

STYLES = {
    OURS: ("#0072b2", "o"),
    RIPGREP: ("#d55e00", "s"),
    RIPGREP_ZSTD: ("#cc79a7", "v"),
    CLICKHOUSE.name: ("#e69f00", "D"),
    TANTIVY.name: ("#009e73", "^"),
    TANTIVY_DEFAULTS.name: ("#66c5ab", "^"),
    SQLITE.name: ("#888888", "x"),
    CLP.name: ("#7b52ab", "P"),
}


def _timed(results: Results, name: str) -> list[Row]:
    """Ours and the peers'. A baseline is for the developers, and plain zstd is not timed."""
    section = results.sections.get(name)
    rows = section.rows if section and not section.error else []
    return [row for row in rows if row.seconds and row.tool != BASELINE]


def _bars(axes: Axes, title: str, rows: list[Row], values: list[float], form: Callable[[float], str]) -> None:
    names = [f"{row.tool}\n({row.note})" if row.note else row.tool.replace(", ", ",\n") for row in rows]
    bars = axes.barh(names, values, color=[STYLES[row.tool][0] for row in rows])
    axes.bar_label(bars, list(map(form, values)), padding=4)
    axes.set(xticks=[], xlim=(0, 1.25 * max(values)))
    axes.spines["bottom"].set_visible(False)
    axes.set_title(title, loc="left", fontweight="bold")


def _dots(axes: Axes, title: str, rows: list[Row]) -> None:
    cases = list(dict.fromkeys(row.case for row in rows))
    for tool, (colour, marker) in STYLES.items():
        if mine := [row for row in rows if row.tool == tool]:
            places = [row.seconds or 0 for row in mine], [cases.index(row.case) for row in mine]
            axes.scatter(*places, 55, colour, marker=marker, label=tool, zorder=3 + (tool == OURS))
    axes.set_yticks(range(len(cases)), [case.replace("`", "") for case in cases])
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: duration(seconds)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(color="#e4e4e4")
    axes.set_title(title, loc="left", fontweight="bold")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2, frameon=False)


def draw(results: Results, path: Path) -> None:
    """Leaves no file when the sections that it shows have not run."""
    indexing = _timed(results, "index")
    # SQLite searches only a part of the data, so its times would mislead here.
    queries = [row for row in _timed(results, "queries") if row.tool != SQLITE.name]
    grown = [row for row in _timed(results, "growth") if not row.size and not row.case.endswith(BASE)]
    layout = [["speed", "size"]] if indexing else []
    if searches := [name for name, rows in (("queries", queries), ("grown", grown)) if rows]:
        layout.append([searches[0], searches[-1]])
    if not layout:
        path.unlink(missing_ok=True)
        return
    heights = [3.5 if "speed" in line else 4.6 for line in layout]
    figure = Figure((12.5, 1 + sum(heights)), layout="constrained")
    panels = figure.subplot_mosaic(layout, height_ratios=heights)  # type: ignore[arg-type]
    if indexing:
        speeds = [(row.size or 0) / (row.seconds or 1) for row in indexing]
        _bars(panels["speed"], "Indexing speed", indexing, speeds, lambda speed: f"{amount(speed)}/s")
        unscaled = _timed(results, "size")
        sizes = unscaled or indexing
        shares = [100 * (row.stored or 0) / (row.size or 1) for row in sizes]
        title = "Index size with text, unscaled logs" if unscaled else "Index size, text included"
        _bars(panels["size"], title, sizes, shares, lambda share: f"{number(share)}%")
    if queries:
        _dots(panels["queries"], f"Query time on {amount(results.size)}, less is better", queries)
    if grown:
        _dots(panels["grown"], f"Query time on {amount(GROWTH * results.size)}", grown)
    for axes in panels.values():
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{amount(results.size)} of {results.logs}, whole processes", parse_math=False)
    footer = "\n".join(textwrap.fill(machine, 190) for machine in machines(results))
    figure.supxlabel(footer, fontsize=8, color="#555555", parse_math=False)
    figure.savefig(path, dpi=110)
