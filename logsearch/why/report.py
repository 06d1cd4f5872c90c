"""The rows of `logsearch why`: one for each attempt."""

from collections import defaultdict

from logsearch.columns import ABSENT
from logsearch.formats.files import FormatFile
from logsearch.runs.events.event import Event
from logsearch.runs.events.repeats import Repeats, repeats_in
from logsearch.runs.events.table import EventTable
from logsearch.runs.roster import Roster, machine
from logsearch.runs.run import RunData
from logsearch.runs.statements import Statement
from logsearch.store.catalog import JOB
from logsearch.tables.rows import Row, spelled
from logsearch.why.blame import culprit, is_blamed
from logsearch.why.case import Case
from logsearch.why.suspects import Suspects
from logsearch.why.verdict import judge


def _place(shortened: Statement) -> Row:
    said = Statement(shortened.stretch, shortened.row, shortened.line)
    line = 1 if said.stretch.extent.by_record else said.line
    return {"file": spelled(said.file.path), "line": line, "text": said.text, "message": said.message}


def _last_time(case: Case) -> int | None:
    """The latest of its files' last stamps."""
    last: dict[int, int] = {}
    for stretch in reversed(case.data.stretches_with(case.attempt.lines)):
        if any(part.file.id not in last for part in stretch.parts) and stretch.has("minute"):
            rows = ((stretch["minute"] != ABSENT) & stretch.within(case.attempt.lines)).nonzero()[0]
            ends = rows.searchsorted(stretch.part_rows).tolist()
            for part, start, stop in zip(stretch.parts, ends, ends[1:], strict=False):
                if start < stop and part.file.id not in last:
                    last[part.file.id] = stretch.field("time").item(rows[stop - 1])
    return max((time for time in last.values() if time >= 0), default=None)


def _failure(case: Case, roster: Roster, cause: Event) -> Row:
    rank, host = culprit(case, roster, cause)
    return {
        "outcome": "failed",
        "cause": cause.signature.cause,
        **_place(cause.said),
        "rank": rank,
        "host": host,
        "blamed_hosts": [machine(host)] if host and is_blamed(case, cause) else [],
        "ranks": sorted(case.ranks_with(cause).union([] if rank is None else [rank])),
        "traceback": cause.traceback.text() if cause.traceback else [],
    }


def _row(case: Case) -> Row:
    attempt, (rule, cause, finish) = case.attempt, judge(case)
    by_record = any(part.extent.by_record for part in case.data.stretches_of(attempt.file)[:1])
    row: Row = {"attempt": attempt.number, "first_line": 1 if by_record else attempt.first_line, "rule": rule}
    row |= {"outcome": "unknown", "ranks": [], "suspects": [], "suspect_hosts": [], "traceback": []}
    row |= {"blamed_hosts": [], "time": _last_time(case)}
    if finish:
        return row | {"outcome": "ok", **_place(finish)}
    roster = Roster(case.data, attempt.lines)
    row |= _failure(case, roster, cause) if cause else {}
    suspects = Suspects(case, roster).of(cause)
    hosts = {machine(host): host for rank in suspects if (host := roster.hosts.get(rank))}
    row |= {"blamed_hosts": sorted(hosts)} if hosts and cause else {}
    return row | {"suspects": suspects, "suspect_hosts": sorted(hosts.values())}


def verdicts_of(data: RunData, *further: FormatFile) -> list[Row]:
    """The messages of `further` go before those of the index's formats."""
    if not data.is_job:
        return []
    data, repeats = data.by_record, defaultdict[int, dict[int, Repeats]](dict)
    table = EventTable(data, further) if further else data.derived(EventTable)
    for attempt, file, own in repeats_in(table):
        if data.reader.kind_of(id := data.files[file].id) == JOB:
            repeats[attempt][id] = own
    return [_row(Case(table, attempt, repeats[attempt.number])) for attempt in data.attempts]
