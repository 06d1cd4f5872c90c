"""The table of `logsearch show`: one row that sums a run up."""

import re
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logsearch.reports.pace import Tick, bar_seconds, bar_ticks, stalls
from logsearch.reports.patterns import patterns
from logsearch.reports.rows import table_of
from logsearch.reports.why import report as why
from logsearch.runs.points import points
from logsearch.runs.run_data import RunData
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run, Snapshot

CURVE = 24  # values in a metric's outline
_METRICS = 6
_WARNINGS = 3

_NUMBER, _COUNT, _TEXT = pa.float64(), pa.int64(), pa.string()
_PLACE = {"file": _TEXT, "line": _COUNT}
_FROM_WHY = ("outcome", "cause", "file", "line", "text", "rank", "host", "suspects", "suspect_hosts")
_SERIES = {"name": _TEXT, "count": _COUNT, **dict.fromkeys(("first", "last", "min", "max"), _NUMBER)}
SCHEMA = pa.schema(
    {
        "run": _TEXT,
        "attempts": _COUNT,
        **{name: why.SCHEMA.field(name).type for name in _FROM_WHY},
        "files": _COUNT,
        "lines": _COUNT,
        "bytes": _COUNT,
        "start": pa.timestamp("us", "UTC"),
        "seconds": _NUMBER,
        "hosts": pa.list_(_TEXT),
        "ranks": pa.list_(_COUNT),
        "last_step": _COUNT,
        "metrics": pa.list_(pa.struct({**_SERIES, "curve": pa.list_(_NUMBER)})),
        "stalls": pa.list_(pa.struct({"step": _COUNT, "seconds": _NUMBER, "usual": _NUMBER, **_PLACE})),
        "warnings": pa.list_(pa.struct({"pattern": _TEXT, "count": _COUNT, **_PLACE})),
        "message": _TEXT,
    }
)
# What people look at first. Each gives one series: of those that match, the one with the most points.
_MAIN = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"^(?!eval|val|test)(?:\w*[_/])?loss$",
        r"^(?:eval|val|test).*loss",
        r"acc|ppl|perplexity|bleu|reward",
        r"grad_?norm|gnorm",
        r"(?:^|[_/])lr$|learning_rate",
        r"tflop|mfu|throughput|per_sec|^tps$|^wps$|time_per|step_avg",
    )
]
_COUNTERS = re.compile(r"(?i)epoch|step|iter|consumed|samples$|^bar_count")


def _main_names(table: pa.Table) -> list[str]:
    counts = {entry["values"]: entry["counts"] for entry in pc.value_counts(table["name"]).to_pylist()}
    names = sorted(counts, key=lambda name: (-counts[name], len(name)))
    main = [next(filter(pattern.search, names), None) for pattern in _MAIN]
    spans = table.group_by("name").aggregate([("value", "min"), ("value", "max")]).to_pylist()
    varying = {row["name"] for row in spans if row["value_min"] != row["value_max"]}
    others = [name for name in names if name in varying and not _COUNTERS.search(name)]
    return list(dict.fromkeys(filter(None, main + others)))[:_METRICS]


def _series(table: pa.Table, name: str) -> pa.Table:
    """One rank's points, since a curve through all ranks' would jump between them.

    It is the last rank with the most points that vary: in a pipeline, only one stage knows the loss.
    """
    series = table.filter(pc.equal(table["name"], name))
    counts = series.group_by("rank").aggregate([("value", "count_distinct"), ("value", "count")]).to_pylist()
    rank = max(
        counts,
        key=lambda row: (
            row["value_count_distinct"] > 1,
            row["value_count"],
            row["rank"] is not None,
            row["rank"],
        ),
    )["rank"]
    return series.filter(pc.is_null(series["rank"]) if rank is None else pc.equal(series["rank"], rank))


def _outline(name: str, series: pa.Table) -> dict[str, Any]:
    values = series["value"].to_numpy()
    known = values[~np.isnan(values)]
    with np.errstate(all="ignore"):
        curve = [part.mean() for part in np.array_split(values, min(CURVE, len(values)))]
    extremes = {"min": known.min(), "max": known.max()} if len(known) else {}
    return {
        "name": name,
        "count": len(values),
        "first": values[0],
        "last": values[-1],
        **extremes,
        "curve": curve,
    }


def _stamped_ticks(series: pa.Table) -> list[Tick]:
    ticks: list[Tick] = []
    for point in series.select(["step", "time", "file", "line"]).drop_null().to_pylist():
        if not ticks or ticks[-1].step != point["step"]:
            ticks.append(Tick(point["step"], point["time"].timestamp(), point["file"], point["line"]))
    return ticks


def _extent(data: RunData) -> dict[str, Any]:
    hosts: set[str] = set()
    ranks: set[int] = set()
    times: list[datetime] = []
    for file in data.files:
        for table in data.records(file):
            hosts.update(pc.unique(table["host"]).drop_null().to_pylist())
            ranks.update(pc.unique(table["rank"]).drop_null().to_pylist())
            times += filter(None, pc.min_max(table["time"]).as_py().values())
    return {
        "files": len(data.files),
        "lines": sum(file.lines for file in data.files),
        "bytes": sum(file.size for file in data.files),
        "start": min(times, default=None),
        "seconds": (max(times) - min(times)).total_seconds() if times else None,
        "hosts": sorted(hosts),
        "ranks": sorted(ranks),
    }


def _row(snapshot: Snapshot, run: Run) -> dict[str, Any]:
    data = RunData(snapshot, run)
    attempts = why.why(snapshot, [run]).to_pylist()
    table = points(data, ["*"])
    series = {name: _series(table, name) for name in _main_names(table)}
    bar = bar_ticks(snapshot, run)
    ticks = max([*map(_stamped_ticks, series.values()), bar], key=len)
    extent = _extent(data)
    # Many trainers stamp only their first lines, and then leave the time to a bar.
    durations = [extent["seconds"], bar_seconds(bar)]
    return {
        "run": run.name,
        "attempts": len(attempts),
        **({name: attempts[-1][name] for name in (*_FROM_WHY, "message")} if attempts else {}),
        **extent,
        "seconds": max(filter(None, durations), default=None),
        "last_step": pc.max(table["step"]).as_py(),
        "metrics": [_outline(name, values) for name, values in series.items()],
        "stalls": list(stalls(ticks)),
        "warnings": patterns(snapshot, None, [run], Filters(level="warning")).slice(0, _WARNINGS).to_pylist(),
    }


def show(snapshot: Snapshot, runs: list[Run]) -> pa.Table:
    return table_of([_row(snapshot, run) for run in runs], SCHEMA)
