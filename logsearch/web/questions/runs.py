"""The questions of the view of all runs, and of comparing some."""

import glob
import warnings
from collections import Counter
from typing import Any

import pyarrow as pa

from logsearch.api import Archive
from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.queries.runs import commit_of, endings, run_names, sorted_names
from logsearch.reports import failures as summary
from logsearch.store.recent import Recent
from logsearch.tables.arrow_rows import rows_of
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import first_rows

PAGE = 100  # rows
MOST_COLUMNS = 24
VERDICT = ["outcome", "cause", "duration"]
_TOTALS = ("run", "files", "lines", "bytes", "modified")
_ENDING = ("since", "outcome", "cause", "host", "message")
_CHOOSING = ("run", "where", *_ENDING, "sort", "reverse")
_MOST_GROUPS = 200
_MOST_NAMES = 2000

_chosen_lately: Recent[list[str]] = Recent(500_000)  # names, so that turning a page sorts nothing


def _filters(asked: Asked) -> dict[str, Any]:
    return {"run": asked.texts("run"), "where": asked.texts("where")} | {
        name: asked.text(name) for name in _ENDING
    }


def _chosen(archive: Archive, asked: Asked) -> list[str]:
    """The names of the runs that pass the filters, in the order asked for."""
    key = archive.path, commit_of(archive), tuple(pair for pair in asked.pairs if pair[0] in _CHOOSING)
    if asked.follows_the_clock or (names := _chosen_lately.get(key)) is None:
        names = sorted_names(
            archive, **_filters(asked), sort=asked.text("sort"), reverse=asked.flag("reverse")
        )
        _chosen_lately.put(key, names, len(names) + 1)
    return names


def _unmatched(archive: Archive, asked: Asked) -> str | None:
    """A filter that names no run is no error while it is being typed."""
    try:
        if patterns := asked.texts("run"):
            run_names(archive, patterns)
    except DamagedIndexError:
        raise
    except LogsearchError as error:
        return str(error)
    return None


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key not in (*_TOTALS, *VERDICT) and value is not None}


def table_rows(archive: Archive, names: list[str], more: list[str]) -> list[dict[str, Any]]:
    """A row for each name, in that order. Settings and metrics are in its `cells`."""
    found = {row["run"]: row for row in rows_of(archive.runs(run=names, columns=more))} if names else {}
    return [
        {**{key: found[name].get(key) for key in (*_TOTALS, *VERDICT)}, "cells": _cells(found[name])}
        for name in names
    ]


def runs(archive: Archive, asked: Asked) -> dict[str, Any]:
    """A page of the table. With `bare`, only what the catalog knows, which never takes long."""
    if len(more := asked.texts("column")) > MOST_COLUMNS:
        raise LogsearchError(f"the table takes up to {MOST_COLUMNS} columns")
    if hint := _unmatched(archive, asked):
        return {"rows": [], "total": 0, "start": 0, "hint": hint}
    names = _chosen(archive, asked)
    start = min(max(asked.whole("page", 1) - 1, 0), max(len(names) - 1, 0) // PAGE) * PAGE
    shown = [] if asked.flag("bare") else [*VERDICT, *map(glob.escape, more)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no run has")  # of this page, but those of another may
        rows = table_rows(archive, names[start : start + PAGE], shown)
    return {"rows": rows, "total": len(names), "start": start}


def _commonest(names: pa.ChunkedArray) -> list[str]:
    return [name for name, _ in Counter(names.to_pylist()).most_common(_MOST_NAMES)]


def columns(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The metrics and settings that the runs of a page have, the commonest first."""
    names = [row["run"] for row in runs(archive, Asked((("bare", "1"), *asked.pairs)))["rows"]]
    if not names:
        return {"metrics": [], "settings": []}
    return {
        "metrics": _commonest(archive.metrics(run=names)["name"]),
        "settings": _commonest(archive.config(run=names)["key"]),
    }


def failures(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The failed attempts by message and by host."""
    failed = []
    if not _unmatched(archive, asked):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "no run has")  # which the table says
            failed = summary.failures(endings(archive, **_filters(asked), until=asked.text("until")))
    messages, hosts = (summary.failures_by(failed, by) for by in ("message", "host"))
    attempt_at = {(row["file"], row["line"]): row for row in failed}
    for row in messages:
        example = attempt_at[row["file"], row["line"]]
        row.update(run=example["run"], attempt=example["attempt"])
    return {
        "failed": len(failed),
        "messages": {"rows": messages[:_MOST_GROUPS], "total": len(messages)},
        "hosts": {
            "rows": [{**row, "runs": len(row["runs"])} for row in hosts[:_MOST_GROUPS]],
            "total": len(hosts),
        },
    }


def varying(archive: Archive, asked: Asked) -> dict[str, Any]:
    """Each run's values of the settings that differ among them."""
    asked.needed("run")
    table = archive.runs(run=asked.texts("run"), varying=True)
    found = first_rows(table.select(table.column_names[:_MOST_NAMES]), 10 * PAGE)
    return {**found, "rows": [{"run": row["run"], "cells": _cells(row)} for row in found["rows"]]}
