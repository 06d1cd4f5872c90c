"""The question of a chart."""

import math
from typing import Any

from logsearch.api.archive import Archive
from logsearch.queries.chains import chain_named
from logsearch.queries.charts import Chart, Zoom, chart_lines
from logsearch.queries.metrics import summaries
from logsearch.search.names import closest
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import Ready
from logsearch.web.questions.run import named_runs

_BUCKETS, _MOST_BUCKETS = 600, 2000


def _why_empty(archive: Archive, chart: Chart) -> str:
    runs = chain_named(archive, chart.runs[0]).goodput["runs"] if chart.chain else chart.runs
    names = {row["name"] for row in summaries(archive, runs)}
    if names.isdisjoint((chart.name, "_".join(chart.name.split()))):
        return f"No metric is named {chart.name}{closest([chart.name], names)}."
    limits = [f"attempt {chart.attempt}"] * bool(chart.attempt) + [f"rank {chart.rank}"] * bool(chart.rank)
    return f"It has no points of {' and '.join(limits)}." if limits else "It has no points."


def drawn(archive: Archive, chart: Chart, zoom: Zoom, buckets: int) -> dict[str, Any]:
    """With no line, `hint` says why."""
    axis, rows = chart_lines(archive, chart, zoom, buckets)
    for row in rows:
        row["points"] = {name: column and Ready(column) for name, column in row["points"].items()}
    having = {row["run"] for row in rows}
    return {
        "axis": axis,
        "rows": rows,
        "lacking": Ready(run for run in chart.runs if run not in having),
        "hint": None if rows else _why_empty(archive, chart),
    }


def curve(archive: Archive, asked: Asked) -> dict[str, Any]:
    """Of some runs, or of one `chain`. `from` and `to` zoom in, if the chart's x is what `axis` names."""
    chart = Chart(
        asked.needed("name"),
        tuple(asked.texts("chain")[:1] or named_runs(archive, asked)),
        asked.whole("attempt", 0),
        asked.text("rank"),
        asked.number("smooth", 0),
        asked.flag("log"),
        chain=bool(asked.text("chain")),
    )
    zoom = Zoom(asked.text("axis"), asked.number("from", -math.inf), asked.number("to", math.inf))
    return drawn(archive, chart, zoom, max(asked.whole("buckets", _BUCKETS, _MOST_BUCKETS), 1))
