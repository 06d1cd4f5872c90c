"""Compares two runs: the settings that differ, the metrics' last values and medians, and the messages only one has."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from logsearch.credentials import masked_setting, masked_value
from logsearch.errors import LogsearchError
from logsearch.reports.patterns.report import patterns
from logsearch.runs.metrics.names import is_duration, is_rate
from logsearch.runs.metrics.summaries import summaries_by_run
from logsearch.runs.reader import IndexReader
from logsearch.runs.settings.kept import as_text, identity, latest, settings_by_run
from logsearch.search.names import select_runs
from logsearch.store.catalog import Run
from logsearch.tables.arrow_rows import table_of
from logsearch.tables.rows import Row

SCHEMA = pa.schema(
    [("part", pa.string()), ("key", pa.string())]
    + [
        (side + suffix, pa.int64() if suffix == "_line" else pa.string())
        for side in "ab"
        for suffix in ("", "_type", "_file", "_line")
    ]
    + [("a_median", pa.float64()), ("b_median", pa.float64()), ("by", pa.string())]
)


class _Side(NamedTuple):
    value: Any
    file: str
    line: int
    summary: Row | None = None  # of a metric


_Pairs = Iterator[tuple[str, _Side | None, _Side | None]]


def one_run(reader: IndexReader, pattern: str) -> Run:
    runs = select_runs(reader, [pattern])
    if len(runs) > 1:
        names = ", ".join(run.name for run in runs[:5]) + ", …" * (len(runs) > 5)
        raise LogsearchError(f"{pattern} matches {len(runs)} runs, and diff needs one: {names}")
    return runs[0]


def _config(reader: IndexReader, *runs: Run) -> _Pairs:
    """Keys that both runs have come first. A key with several values, as between ranks, has them as a list."""
    a, b = (latest(dict(settings_by_run(reader, [run])).get(run, [])) for run in runs)
    for key in sorted(a.keys() | b.keys(), key=lambda key: (key not in a, key not in b, key)):
        found = a.get(key, []), b.get(key, [])
        if {identity(each.value) for each in found[0]} != {identity(each.value) for each in found[1]}:
            left, right = (
                _Side(
                    [each.value for each in side] if side[1:] else side[0].value,
                    side[0].file,
                    side[0].line,
                )
                if side
                else None
                for side in found
            )
            yield key, left, right


def _metrics(reader: IndexReader, *runs: Run) -> _Pairs:
    a, b = (
        {name: _Side(it["last"], it["file"], it["line"], it) for name, it in summaries.items()}
        for run in runs
        for _, summaries in summaries_by_run(reader, [run])
    )
    for name in sorted(a.keys() | b.keys(), key=lambda name: (name not in a, name not in b, name)):
        yield name, a.get(name), b.get(name)


def _medians(*sides: _Side | None) -> tuple[float | None, float | None, str | None]:
    """Those of a metric, and which of its values to compare. A time that only adds up goes by its last."""
    a, b = (side.summary if side else None for side in sides)
    if not (known := [each for each in (a, b) if each]):
        return None, None, None
    name, unit = known[0]["name"], known[0]["unit"]
    adds_up = all(
        each["first"] == each["min"] <= each["median"] / 2 and each["last"] == each["max"] for each in known
    )
    by_median = is_rate(name, unit) or (is_duration(name, unit) and not adds_up)
    return a["median"] if a else None, b["median"] if b else None, "median" if by_median else "last"


def _messages(reader: IndexReader, *runs: Run) -> _Pairs:
    """In the order they were first printed. The values are counts. A run's own name, as in a path, is no difference."""
    a, b = (
        {row["pattern"]: _Side(row["count"], row["file"], row["line"]) for row in patterns(reader, [run])}
        for run in runs
    )
    names = [run.name.rpartition("/")[2] for run in runs]
    for own, other, (name, other_name) in (a, b, names), (b, a, names[::-1]):
        for pattern in sorted(own.keys() - other.keys(), key=lambda key: (own[key].file, own[key].line, key)):
            if pattern.replace(name, other_name) not in other:
                yield pattern, a.get(pattern), b.get(pattern)


PARTS = {"config": _config, "metrics": _metrics, "messages": _messages}


def diff(reader: IndexReader, a: Run, b: Run, parts: Sequence[str], reveal: bool) -> pa.Table:
    def cells(key: str, side: _Side | None) -> tuple[Any, ...]:
        if not side:
            return (None,) * 4
        return *as_text(side.value if reveal else masked_setting(key, side.value)), side.file, side.line

    rows = [
        (
            part,
            key if reveal else masked_value("", key),
            *cells(named, left),
            *cells(named, right),
            *_medians(left, right),
        )
        for part in parts
        for key, left, right in PARTS[part](reader, a, b)
        for named in [key if part == "config" else ""]
    ]
    return table_of(rows, SCHEMA)
