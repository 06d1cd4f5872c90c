"""The page of `logsearch report`: the views of runs, with every answer that they can ask for inside the file."""

import base64
import gzip
import html
import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

from logsearch.api import Archive
from logsearch.queries import runs
from logsearch.reports.failures import failures
from logsearch.web.page import chart_library, page
from logsearch.web.questions import QUESTIONS
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import as_json
from logsearch.web.questions.run import MOST_COMPARED
from logsearch.web.questions.runs import VERDICT, table_rows

MOST_LISTED = 20_000  # runs in the table
MOST_DETAILED = 200  # of them with a page of their own
_MOST_ATTEMPTS = 10  # of a run with their ranks and the lines around their cause
_SMOOTHING = (0.6, 0.9, 0.99)  # what the page offers
_BUCKETS = 300
_AROUND = 8  # records on each side of a cause


class Report(NamedTuple):
    html: str
    runs: int
    detailed: int


def _answer(archive: Archive, question: str, **values: object) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(as_json(QUESTIONS[question](archive, Asked.of(**values))))
    return answer


def _curve(archive: Archive, run: str, name: str) -> dict[str, Any]:
    """With each line's `smoothings`, since a thinned line cannot be smoothed afterwards."""
    plain, *smoothed = (
        _answer(archive, "curve", run=run, name=name, smooth=smooth, buckets=_BUCKETS)
        for smooth in (0, *_SMOOTHING)
    )
    for number, line in enumerate(plain["rows"]):
        line["smoothings"] = {
            smooth: [value and float(f"{value:.5g}") for value in curve["rows"][number]["smoothed"]]
            for smooth, curve in zip(_SMOOTHING, smoothed, strict=True)
        }
    return plain


def _details(archive: Archive, run: str, more_metrics: int) -> dict[str, Any]:
    found = {
        name: _answer(archive, name, run=run)
        for name in ("attempts", "summary", "series", "settings", "files")
    }
    attempts, series = found["attempts"]["rows"][-_MOST_ATTEMPTS:], found["series"]["rows"]
    names = {metric["name"] for row in found["summary"]["rows"] for metric in row["metrics"]}
    names.update([row["name"] for row in series if row["min"] != row["max"]][:more_metrics])
    found["series"]["rows"] = [row for row in series if row["name"] in names]
    found["curve"] = {name: _curve(archive, run, name) for name in sorted(names)}
    for question in "ranks", "communicators":
        found[question] = {
            row["attempt"]: _answer(archive, question, run=run, attempt=row["attempt"]) for row in attempts
        }
    found["log"] = {
        f"{row['file']}:{row['line']}": _answer(
            archive, "log", run=run, file=row["file"], line=row["line"], before=_AROUND, after=_AROUND
        )
        for row in attempts
        if row["outcome"] == "failed" and row["line"]
    }
    return found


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
    lines = (f"{row['run']}  {row['outcome'] or 'unknown'}  {row['cause'] or ''}" for row in rows)
    return "<noscript><pre>" + html.escape("\n".join(lines)) + "</pre></noscript>"


def report(
    archive: Archive, run: list[str], since: str | None, until: str | None, failed: bool, columns: list[str]
) -> Report | None:
    """None if no run is chosen. Where there are too many, failures and then the newest go first."""
    chart_library()  # a missing extra is an error now
    names, endings = runs.run_names(archive, run), runs.endings(archive, run, None, since, until)
    if since or until or failed:
        names = sorted({row["run"] for row in (failures(endings) if failed else endings)})
    if not names:
        return None
    grouped = _answer(archive, "failures", run=run, since=since, until=until)
    examples = {row.get("run") for row in grouped["messages"]["rows"]}
    rows = table_rows(archive, names, [*VERDICT, *columns])
    _add_failures(rows, endings)
    rows.sort(
        key=lambda row: (row["run"] in examples, row["outcome"] == "failed", row["modified"]), reverse=True
    )
    detailed = [row["run"] for row in rows[:MOST_DETAILED]]
    more_metrics = 24 if len(detailed) <= MOST_COMPARED else 0
    data = {
        "made": datetime.now(UTC).isoformat(),
        "chosen": {"run": run, "since": since, "until": until, "failed": failed},
        "columns": list(dict.fromkeys(key for row in rows for key in row["cells"])),
        "runs": json.loads(as_json({"rows": rows[:MOST_LISTED], "total": len(rows)})),
        "failures": grouped,
        "varying": _answer(archive, "varying", run=detailed),
        "details": [[name, _details(archive, name, more_metrics)] for name in detailed],
    }
    embedded = _packed("answers", json.dumps(data, separators=(",", ":")).encode())
    embedded += _packed("library", chart_library()) + _without_script(rows[:MOST_DETAILED])
    return Report(page(embedded).html, len(rows), len(detailed))
