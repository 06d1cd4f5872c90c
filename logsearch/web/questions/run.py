"""The questions of the view of one run. Each gives `rows`, and the `total` of which they are the first."""

from typing import Any

from logsearch.api import Archive
from logsearch.errors import LogsearchError
from logsearch.queries.runs import files_of, run_names
from logsearch.tables.arrow_rows import rows_of
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import MOST_ITEMS, first_rows, shortened

MOST_COMPARED = 12
_MOST_ROWS = 5000
_MOST_ATTEMPTS = 500
_MOST_COMMUNICATORS = 200
_LAST_WORDS = 300  # characters


def named_runs(archive: Archive, asked: Asked) -> list[str]:
    """A link names its runs in full, so one that was removed must not stand for others that contain its name."""
    asked.needed("run")
    if len(names := asked.texts("run")) > MOST_COMPARED:
        raise LogsearchError(f"up to {MOST_COMPARED} runs can be compared")
    if unknown := set(names).difference(run_names(archive, names)):
        raise LogsearchError(f"no run is named {min(unknown)!r}")
    return names


def attempts(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The last, if there are too many."""
    table = archive.why(run=named_runs(archive, asked))
    last = table.slice(max(table.num_rows - _MOST_ATTEMPTS, 0))
    return {"rows": list(rows_of(last)), "total": table.num_rows}


def summary(archive: Archive, asked: Asked) -> dict[str, Any]:
    rows = [row for name in named_runs(archive, asked) for row in rows_of(archive.show(name))]
    return {"rows": [{**row, "stalls": row["stalls"][:100]} for row in rows], "total": len(rows)}


def series(archive: Archive, asked: Asked) -> dict[str, Any]:
    return first_rows(archive.metrics(run=named_runs(archive, asked)), _MOST_ROWS)


def settings(archive: Archive, asked: Asked) -> dict[str, Any]:
    return first_rows(archive.config(run=named_runs(archive, asked)).drop_columns("number"), _MOST_ROWS)


def _of_attempt(rows: list[dict[str, Any]], asked: Asked) -> list[dict[str, Any]]:
    attempt = asked.whole("attempt", 1)
    return [row for row in rows if row["attempt"] == attempt]


def communicators(archive: Archive, asked: Asked) -> dict[str, Any]:
    """Of one attempt, with those that did not complete first, and then the largest."""
    table = archive.nccl(run=named_runs(archive, asked)).drop_columns(["rings", "global_ranks"])
    rows = sorted(
        _of_attempt(list(rows_of(table)), asked), key=lambda row: (not row["missing"], -(row["nranks"] or 0))
    )
    return {"rows": rows[:_MOST_COMMUNICATORS], "total": len(rows)}


def ranks(archive: Archive, asked: Asked) -> dict[str, Any]:
    """Of one attempt, with the suspects first."""
    rows = _of_attempt(list(rows_of(archive.ranks(run=named_runs(archive, asked)))), asked)
    shown = sorted(rows, key=lambda row: not row["suspect"])[:MOST_ITEMS]
    for row in shown:
        row["text"] = shortened(row["text"] or "", _LAST_WORDS)
    return {"rows": shown, "total": len(rows)}


def files(archive: Archive, asked: Asked) -> dict[str, Any]:
    found = files_of(archive, named_runs(archive, asked)[0])
    rows = [{"file": file.path, "lines": file.lines, "bytes": file.size} for file in found[:_MOST_ROWS]]
    return {"rows": rows, "total": len(found)}
