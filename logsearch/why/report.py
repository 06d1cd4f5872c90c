"""The rows of `logsearch why`: one for each attempt."""

from collections import defaultdict

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import Role
from logsearch.indexer.sources.job_names import file_name, job_of
from logsearch.runs.events.event import Event
from logsearch.runs.events.repeats import Repeats, repeats_in
from logsearch.runs.events.table import EventTable
from logsearch.runs.run import RunData
from logsearch.runs.statements import Statement
from logsearch.runs.tools.nccl.waits import MISMATCH
from logsearch.search.host_lists import machine
from logsearch.store.catalog import NODE
from logsearch.tables.rows import Row, spelled
from logsearch.why.blame import blame
from logsearch.why.case import Case
from logsearch.why.culprit import culprit
from logsearch.why.evidence import place_of
from logsearch.why.extent import extent_of
from logsearch.why.suspects import Suspects, Suspicion
from logsearch.why.verdict import judge

_NOTICES = 4  # of a file's last errors, among which a scheduler names the job


def _place(shortened: Statement) -> Row:
    said = Statement(shortened.stretch, shortened.row, shortened.line)
    return place_of(said) | {"text": said.text, "message": said.message}


def _job(case: Case) -> Row:
    """What the scheduler would know of it. Its `job_name` and `job_index` are no columns."""
    attempt, roster = case.attempt, case.roster
    events = (event for file in case.files.values() for event in reversed(file.faults[-_NOTICES:]))
    told = (groups.get("job") for event in events for groups in case.classifier.culprits_in(event.said))
    named = [job for lines in case.lines.values() if (job := job_of(file_name(lines.file.path)))]
    indexes = {job.task for job in named}
    return {
        "job_id": attempt.job or next(filter(None, told), None),
        "job_name": next((job.name for job in named if job.name), None),
        "job_index": indexes.pop() if len(indexes) == 1 else None,
        "start_time": case.start_time,
        "end_time": case.end_time,
        "time": case.end_time,
        "gpus": roster.size,
        "hosts": roster.machines,
    }


def _failure(case: Case, cause: Event, suspicion: Suspicion) -> Row:
    rank, host = culprit(case, cause)
    ranks = sorted(case.ranks_with(cause).union([] if rank is None else [rank]))
    points_at, blamed, evidence = blame(case, cause, host, ranks, suspicion)
    if cause.role is Role.ECHO and cause.signature.cause == "network_error":
        rank = None  # it only saw another go
    place = _place(cause.said)
    return place | {
        "outcome": "failed",
        "cause": MISMATCH if suspicion.is_mismatch else cause.signature.cause,
        "message": place["message"] if cause.traceback else case.classifier.notice_in(place["message"]),
        "rank": rank,
        "host": host,
        "ranks": ranks,
        "traceback": cause.traceback.text() if cause.traceback else [],
        "points_at": points_at,
        "blamed_hosts": list(blamed),
        "evidence": list(evidence),
    }


def _row(case: Case) -> Row:
    attempt, (rule, cause, finish) = case.attempt, judge(case)
    by_record = any(part.extent.by_record for part in case.data.stretches_of(attempt.file)[:1])
    row: Row = {"attempt": attempt.number, "first_line": 1 if by_record else attempt.first_line, "rule": rule}
    row |= {
        "first_file": spelled(attempt.file.path),
        "outcome": "unknown",
        "ranks": [],
        "suspects": [],
        "suspect_hosts": [],
        "traceback": [],
    }
    row |= {"blamed_hosts": [], "evidence": [], **_job(case), **extent_of(case)}
    if finish:
        return row | {"outcome": "ok", **_place(finish)}
    suspicion = Suspects(case).of(cause)
    row |= _failure(case, cause, suspicion) if cause else {"evidence": list(suspicion.evidence)}
    hosts = {machine(host): host for rank in suspicion.ranks if (host := case.roster.hosts.get(rank))}
    return row | {"suspects": suspicion.ranks, "suspect_hosts": sorted(hosts.values())}


def _counts_from_boot(data: RunData) -> bool:
    """Whether it is a node's log that has no times, and so cannot be tied to any job."""
    own = data.files_of_kind(NODE)
    return bool(own) and not any(data.lines(file).first_time() for file in own)


def verdicts_of(data: RunData, *further: FormatFile) -> list[Row]:
    """The messages of `further` go before those of the index's formats."""
    if not data.is_job and not _counts_from_boot(data):
        return []
    data, repeats = data.by_record, defaultdict[int, dict[int, Repeats]](dict)
    table = EventTable(data, further) if further else data.derived(EventTable)
    for attempt, file, own in repeats_in(table):
        if (id := data.files[file].id) in data.judged_files:
            repeats[attempt][id] = own
    return [_row(Case(table, attempt, repeats[attempt.number])) for attempt in data.attempts]
