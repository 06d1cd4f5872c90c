"""The questions of the view of all runs."""

import glob
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from logsearch.api.archive import Archive
from logsearch.errors import LogsearchError
from logsearch.queries.overview import failure_groups, names_like
from logsearch.queries.runs import commit_of, endings, run_names, run_rows, sorted_names
from logsearch.search.names import closest
from logsearch.store.recent import Recent
from logsearch.tables.rows import Row
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.paging import PAGE, page_of
from logsearch.web.questions.plain import first_rows

MOST_COLUMNS = 24
VERDICT = ["outcome", "cause", "duration"]
TOTALS = ["run", "files", "bytes", "modified", "kind"]
_ENDING = ("since", "outcome", "cause", "host", "message")
_CHOOSING = ("run", "where", "kind", *_ENDING, "sort", "reverse")
_MOST_GROUPS = 200
_MOST_NAMES = 2000
_UNKNOWN_NAME = "no run has"  # starts the warning about a name that is no setting or metric

_chosen_lately: Recent[list[str]] = Recent(500_000)  # names, so that turning a page sorts nothing


@contextmanager
def _unknown_names(among: str | None) -> Iterator[None]:
    """Says which runs a warning about an unknown name holds for, such as "on this page". With None, it is dropped."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for each in caught:
        if not (text := str(each.message)).startswith(_UNKNOWN_NAME):
            warnings.warn(each.message, stacklevel=1)
        elif among is not None:
            warnings.warn(
                text.replace("run has", f"run {among} has" if among else "run has", 1), stacklevel=1
            )


def _named(archive: Archive, asked: Asked) -> list[str] | None:
    """The runs that pass the filter on names. None without such a filter."""
    texts = [text for text in asked.texts("run") if text.strip()]
    return names_like(archive, texts) if texts else None


def _filters(asked: Asked) -> dict[str, Any]:
    where = asked.texts("where") + [f"kind={kind}" for kind in asked.texts("kind")]
    return {"where": where} | {name: asked.text(name) for name in _ENDING}


def _chosen(archive: Archive, asked: Asked) -> list[str]:
    """The names of the runs that pass the filters, in the order asked for."""
    key = archive.path, commit_of(archive), tuple(pair for pair in asked.pairs if pair[0] in _CHOOSING)
    if asked.follows_the_clock or (names := _chosen_lately.get(key)) is None:
        if (names := _named(archive, asked)) != []:
            with _unknown_names(None):  # which would be given only the first time
                names = sorted_names(
                    archive, names, **_filters(asked), sort=asked.text("sort"), reverse=asked.flag("reverse")
                )
        _chosen_lately.put(key, names or [], len(names or []) + 1)
    return names or []


def _why_none(archive: Archive, asked: Asked) -> str | None:
    """Tells of a mistyped name, of a run by its result and of a setting or metric by a warning."""
    if (names := _named(archive, asked)) == []:
        offer = closest([text.strip() for text in asked.texts("run")], run_names(archive, None)[:20_000])
        return f"No name contains that{offer}."
    if where := asked.texts("where"):
        names = names or run_names(archive, None)
        with _unknown_names(f"of the first {10 * PAGE:,}" if len(names) > 10 * PAGE else ""):
            run_rows(archive, names[: 10 * PAGE], where)
    return None


def table_rows(archive: Archive, names: list[str], more: list[str]) -> tuple[list[Row], list[str]]:
    """A row for each name, in that order, and the columns that `more` came to. Their values are in its `cells`."""
    rows, columns = run_rows(archive, names, columns=more) if names else ([], [])
    columns = [name for name in columns if name not in (*TOTALS, *VERDICT)]
    found = {
        row["run"]: {key: row.get(key) for key in (*TOTALS, *VERDICT)}
        | {"cells": {name: row[name] for name in columns if row[name] is not None}}
        for row in rows
    }
    return [found[name] for name in names], columns


def runs(archive: Archive, asked: Asked) -> dict[str, Any]:
    """A page of the table. With `bare`, only what the catalog knows, which never takes long."""
    if len(more := asked.texts("column")) > MOST_COLUMNS:
        raise LogsearchError(f"the table takes up to {MOST_COLUMNS} columns")
    if not (names := _chosen(archive, asked)):
        return {"rows": [], "total": 0, "start": 0, "hint": _why_none(archive, asked)}
    page = page_of(names, asked)
    shown = [] if asked.flag("bare") else [*VERDICT, *map(glob.escape, more)]
    with _unknown_names("on this page"):
        rows, _ = table_rows(archive, page["rows"], shown)
    return page | {"rows": rows}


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


def grouped_failures(attempts: list[Row]) -> dict[str, Any]:
    """The failed ones of some `endings` by cause, by host and by message, each group with the number of its runs."""
    groups = failure_groups(attempts)
    for row in (*groups["cause"], *groups["host"]):
        row["runs"] = len(row["runs"])
        row.pop("hosts", None)
    failed = sum(row["failures"] for row in groups["cause"])
    return {"failed": failed} | {f"{key}s": first_rows(rows, _MOST_GROUPS) for key, rows in groups.items()}


def failures(archive: Archive, asked: Asked) -> dict[str, Any]:
    """Those of the runs in the table."""
    names = _named(archive, asked)
    with _unknown_names(None):  # which the table tells of
        return grouped_failures([] if names == [] else endings(archive, names, **_filters(asked)))
