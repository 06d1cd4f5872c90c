"""The alerts: a row of `why`, with an `event`, and for a stall the step and the ranks that are behind."""

from statistics import median_high

from logsearch.following.pulse import Pulse
from logsearch.reports.definitions import RANKS, WHY
from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import Run
from logsearch.tables.rows import Row, spelled

_EVENTS = {"failed": "failed", "ok": "finished", "unknown": "stall"}


def alert_of(verdict: Row) -> Row:
    facts = {name: verdict[name] for name in WHY.columns if name != "outcome"}
    return {"event": _EVENTS[verdict["outcome"]], **facts, "step": None, "seconds": None}


def _behind(ranks: list[Row], counter: str) -> list[Row]:
    """Those short of what half of all have reached. Where most ranks print no counter, the rest say nothing."""
    counts = [-1 if row[counter] is None else row[counter] for row in ranks]
    usual = median_high(counts or [-1])
    return [row for row, count in zip(ranks, counts, strict=True) if count < usual]


def stall_of(reader: IndexReader, run: Run, verdict: Row, pulse: Pulse, seconds: float) -> Row | None:
    """None for what shows no sign of being a job, such as a file of settings.

    It points at the last words of a rank that is behind, else at the last step, else at any rank's last words.
    """
    ranks = [row for row in RANKS.rows(reader, [run]) if row["attempt"] == verdict["attempt"]]
    if not ranks and not pulse.lines:
        return None
    behind = (
        [row for row in ranks if row["suspect"]]
        or _behind(ranks, "last_step")
        or _behind(ranks, "last_collective")
    )
    alert = alert_of(verdict) | {
        "suspects": [row["rank"] for row in behind],
        "suspect_hosts": sorted({row["host"] for row in behind} - {None}),
        "step": max((row["last_step"] for row in ranks if row["last_step"] is not None), default=None),
        "seconds": round(seconds, 1),
    }
    places = [row for row in (behind if pulse.lines else behind + ranks) if row["file"]]
    for id, line in list(pulse.lines.items())[-1:]:
        if file := reader.run(run).file_with_id.get(id):
            said = list(reader.run(run).lines(file).read(line, line))
            steps = [step for each in said if (step := each.field("step")) is not None]
            alert["step"] = steps[-1] if steps and alert["step"] is None else alert["step"]
            places += [{"file": spelled(file.path), "line": line, "text": each.text} for each in said[-1:]]
    return alert | {name: place[name] for place in places[:1] for name in ("file", "line", "text")}
