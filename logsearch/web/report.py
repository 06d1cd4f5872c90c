"""The page of `logsearch report`: the views of runs, with every answer that they can ask for inside the file."""

import base64
import gzip
import html
import json
import warnings
from datetime import UTC, datetime
from typing import Any, NamedTuple

from logsearch.api.archive import Archive
from logsearch.queries import runs
from logsearch.queries.alike import AlikeFailures
from logsearch.queries.differences import differing_settings
from logsearch.reports.failures import failures
from logsearch.store.catalog import JOB
from logsearch.tables.rows import Row
from logsearch.web.page import chart_library, page
from logsearch.web.questions.plain import as_json
from logsearch.web.questions.run import variant_rows
from logsearch.web.questions.runs import TOTALS, VERDICT, grouped_failures, table_rows
from logsearch.web.report_cluster import cluster_of
from logsearch.web.report_details import details_of

MOST_LISTED = 20_000  # runs in the table
MOST_DETAILED = 200  # of them with a page of their own


class Report(NamedTuple):
    html: str
    runs: int
    detailed: int


def _orders(archive: Archive, rows: list[Row], columns: list[str]) -> list[tuple[str, list[list[int]]]]:
    """For each column, the places of the rows as `runs --sort` orders them, without `--reverse` and with it."""
    places = {row["run"]: place for place, row in enumerate(rows)}

    def order(column: str, reverse: bool) -> list[int]:
        return [places[name] for name in runs.sorted_names(archive, list(places), None, column, reverse)]

    return [(column, [order(column, False), order(column, True)]) for column in columns]


def _add_failures(rows: list[dict[str, Any]], endings: list[dict[str, Any]]) -> None:
    """A click on a cause, a host or a message narrows the table by these."""
    by_name = {row["run"]: row for row in rows}
    for each in failures(endings):
        by_name[each["run"]].setdefault("failures", []).append(
            [each["cause"], each["blamed_hosts"], each["pattern"]]
        )


def _packed(id: str, content: bytes) -> str:
    """In base 64, no log text can end the element."""
    text = base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()
    return f'<script type="application/gzip" id="{id}">{text}</script>'


def _without_script(rows: list[dict[str, Any]]) -> str:
    """What a mail program's preview shows."""
    lines = [
        f"{row['run']}  {(row['outcome'] or 'unknown') if row['kind'] == JOB else row['kind']}  {row['cause'] or ''}"
        for row in rows[:MOST_DETAILED]
    ]
    lines += [f"… and {len(rows) - len(lines):,} more, which a browser shows"] * (len(rows) > len(lines))
    return "<noscript><pre>" + html.escape("\n".join(lines)) + "</pre></noscript>"


def report(
    archive: Archive, run: list[str], since: str | None, until: str | None, failed: bool, columns: list[str]
) -> Report | None:
    """None if no run is chosen. Where there are too many, failures go first, then other jobs, each the newest first."""
    chart_library()  # a missing extra is an error now
    names, endings = runs.run_names(archive, run), runs.endings(archive, run, None, since, until)
    if since or until or failed:
        names = sorted({row["run"] for row in (failures(endings) if failed else endings)})
    if not names:
        return None
    grouped = grouped_failures(endings)
    examples = {row["run"] for row in grouped["messages"]["rows"]}
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        rows, columns = table_rows(archive, names, [*VERDICT, *columns])
    for note in notes:  # for whoever makes the report, as well as whoever reads it
        warnings.warn(note.message, stacklevel=1)
    _add_failures(rows, endings)
    rows.sort(
        key=lambda row: (
            row["run"] in examples,
            row["outcome"] == "failed",
            row["kind"] == JOB,
            row["modified"],
        ),
        reverse=True,
    )
    listed, detailed = rows[:MOST_LISTED], [row["run"] for row in rows[:MOST_DETAILED]]
    said = [str(note.message) for note in notes if issubclass(note.category, UserWarning)]
    data = {
        "made": datetime.now(UTC).isoformat(),
        "chosen": {"run": run, "since": since, "until": until, "failed": failed},
        "columns": columns,
        **json.loads(
            as_json({"runs": {"rows": listed, "total": len(rows), "notes": said}, "failures": grouped})
        ),
        "orders": _orders(archive, listed, [*TOTALS, *VERDICT, *columns]),
        "varying": variant_rows(differing_settings(archive, detailed)),
        "details": list(details_of(archive, detailed, AlikeFailures(archive, run)).items()),
        **cluster_of(archive, run, since, until),
    }
    embedded = _packed("answers", json.dumps(data, separators=(",", ":")).encode())
    embedded += _packed("library", chart_library()) + _without_script(rows)
    return Report(page(embedded).html, len(rows), len(detailed))
