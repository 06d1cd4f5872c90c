"""The answers that a report holds for each run that has a page of its own."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from logsearch.api.archive import Archive
from logsearch.queries.alike import AlikeFailures
from logsearch.queries.charts import Chart, Zoom, read_points
from logsearch.queries.metrics import summaries
from logsearch.tables.rows import Row
from logsearch.web.questions import QUESTIONS
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.curves import drawn
from logsearch.web.questions.plain import plain
from logsearch.web.questions.run import MOST_ALIKE, MOST_COMPARED

_MOST_ATTEMPTS = 10  # of a run with their ranks, their settings and the lines around their cause
_MORE_CURVES = 24  # of a run, beside those of its main metrics
_SMOOTHING = (0.6, 0.9, 0.99)  # what the page offers
_BUCKETS = 300
_AROUND = 8  # records on each side of a cause


def answer_of(archive: Archive, question: str, **values: object) -> dict[str, Any]:
    answer: dict[str, Any] = plain(QUESTIONS[question](archive, Asked.of(**values)))
    return answer


def _curve(archive: Archive, chart: Chart) -> dict[str, Any]:
    """With each line's `smoothings`, since a thinned line cannot be smoothed afterwards."""
    unsmoothed, *smoothed = (
        drawn(archive, chart._replace(smooth=smooth), Zoom(), _BUCKETS) for smooth in (0, *_SMOOTHING)
    )
    answer: dict[str, Any] = plain(unsmoothed)
    for number, line in enumerate(answer["rows"]):
        line["smoothings"] = {
            smooth: [value and float(f"{value:.5g}") for value in column]
            for smooth, curve in zip(_SMOOTHING, smoothed, strict=True)
            if (column := curve["rows"][number]["points"]["smoothed"])
        }
    return answer


def scales_of(archive: Archive, chart: Chart) -> dict[str, Any]:
    """A curve on a `linear` scale, and also on a `log` scale if that cannot show all its points."""
    linear = _curve(archive, chart)
    positive = all(y is None or y > 0 for line in linear["rows"] for y in line["points"]["y"])
    return {"linear": linear} | ({} if positive else {"log": _curve(archive, chart._replace(log=True))})


def _charted(series: list[Row], main: list[str], popular: Collection[str], few_runs: bool) -> list[str]:
    """A run's main metrics, then those that a comparison with another run opens with, then others that vary."""
    own = {row["name"]: row["min"] != row["max"] for row in series}
    more = [name for name in popular if name in own] + [name for name in own if few_runs and own[name]]
    return list(dict.fromkeys([*main, *more]))[: len(main) + _MORE_CURVES]


def _of_attempts(archive: Archive, run: str, attempts: list[Row], alike: AlikeFailures) -> dict[str, Any]:
    found = {
        question: {
            row["attempt"]: answer_of(archive, question, run=run, attempt=row["attempt"]) for row in attempts
        }
        for question in ("ranks", "communicators", "settings")
    }
    found["log"] = {
        row["attempt"]: answer_of(
            archive,
            "log",
            **row["place"],
            before=_AROUND,
            after=_AROUND,
        )
        for row in attempts
        if row["outcome"] == "failed" and row["line"]
    }
    found["alike"] = {
        row["attempt"]: plain(alike.of(run, row["attempt"], MOST_ALIKE))
        for row in attempts
        if row["outcome"] == "failed"
    }
    return found


def details_of(archive: Archive, runs: list[str], alike: AlikeFailures) -> dict[str, dict[str, Any]]:
    """For each run its answers by question. `curves` has the scales of each metric, by axis."""
    details = {
        run: {name: answer_of(archive, name, run=run) for name in ("attempts", "summary", "files")}
        for run in runs
    }
    main = {run: own["summary"]["rows"][0]["metrics"] for run, own in details.items()}
    popular = dict(Counter(name for names in main.values() for name in names).most_common())
    curves: dict[tuple[str, str], dict[str, Any]] = {}
    for run, own in details.items():
        series = list(summaries(archive, run))
        last = [{name: row[name] for name in ("run", "name", "last")} for row in series]
        own["series"] = plain({"rows": last})
        own |= _of_attempts(archive, run, own["attempts"]["rows"][-_MOST_ATTEMPTS:], alike)
        names = _charted(series, main[run], popular, len(runs) <= MOST_COMPARED)
        for name in read_points(archive, run, names) if names else ():
            scales = scales_of(archive, Chart(name, (run,)))
            curves[run, name] = {scales["linear"]["axis"]: scales}
    # Beside a run whose points have no steps, every run is drawn along the count of its points.
    stepless = {name for (_, name), axes in curves.items() if "point" in axes}
    for (run, name), axes in curves.items():
        if name in stepless and "point" not in axes:
            axes["point"] = scales_of(archive, Chart(name, (run,), by_point=True))
        details[run].setdefault("curves", {})[name] = axes
    return details
