"""The rows of `logsearch why`: one for each attempt."""

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import Role
from logsearch.reports.roster import Roster, machine
from logsearch.reports.why.culprit import blamed, culprit
from logsearch.reports.why.evidence import Event, Evidence
from logsearch.reports.why.signatures import Signatures, ends_of, shortened
from logsearch.reports.why.suspects import Suspects
from logsearch.reports.why.verdict import Verdict
from logsearch.runs.attempts import Attempt, attempts, last_time
from logsearch.runs.bare_returns import by_record
from logsearch.runs.formats import formats_of
from logsearch.runs.lines import read_lines
from logsearch.runs.mentions import find
from logsearch.runs.rows import Row, spelled
from logsearch.runs.run_data import RunData
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File, Run, Snapshot


class _Inquiry:
    """Makes the row of one attempt."""

    def __init__(self, data: RunData, attempt: Attempt) -> None:
        self._snapshot, self._attempt = data.snapshot, attempt
        self._files = {data.file_with_id[id]: lines for id, lines in attempt.lines.items() if lines}
        self._roster = Roster(data.snapshot, data.run, attempt)
        self._suspects = Suspects(data.snapshot, attempt, self._files, self._roster)

    def _record(self, event: Event) -> Statement:
        """The record in full. A line may hold several."""
        file, text = event.file, ends_of(event.hit.text)
        hits = list(read_lines(self._snapshot, file, event.line, event.line))
        return next((hit for hit in hits if ends_of(hit.text) == text), event.hit)

    def _failure(self, signatures: Signatures, cause: Event, evidence: Evidence) -> Row:
        hit = self._record(cause)
        rank, host = culprit(self._snapshot, signatures, self._roster, evidence, cause, hit)
        return {
            "outcome": "failed",
            "cause": cause.signature.cause,
            **_place(hit),
            "rank": rank,
            "host": host,
            "blamed_hosts": [machine(host)] if host and blamed(signatures, cause) else [],
            "ranks": sorted(evidence.ranks_with(cause).union([] if rank is None else [rank])),
            "traceback": cause.traceback.text() if cause.traceback else [],
        }

    def _gather(self, signatures: Signatures) -> Evidence:
        evidence = Evidence()
        run, lines = self._attempt.file.run, self._attempt.lines
        for statement in find(
            self._snapshot, signatures.queries, run, lines, signatures.classify, signatures.without_counters
        ):
            if signature := signatures.classify(statement):
                evidence.add(statement.place.file, statement, signature)
                if signature.role is Role.TIMEOUT:
                    evidence.waits.add(statement.rank, signatures.wait_in(shortened(statement)))
        return evidence

    def row(self, signatures: Signatures) -> Row:
        attempt, evidence = self._attempt, self._gather(signatures)
        row: Row = {"attempt": attempt.number, "first_line": _line(attempt.file, attempt.first_line)}
        row |= {"outcome": "unknown", "ranks": [], "suspects": [], "suspect_hosts": [], "traceback": []}
        row |= {"blamed_hosts": []}
        verdict = Verdict(self._snapshot, signatures, self._files, evidence)
        if cause := verdict.cause():
            row |= self._failure(signatures, cause, evidence)
        elif finish := verdict.proof():
            return row | {"outcome": "ok", **_place(finish)}
        stalls = [signatures.wait_in(stall.hit) for stall in verdict.stalls()]
        suspects = self._suspects.of(cause, evidence.waits, stalls)
        hosts = {machine(host): host for rank in suspects if (host := self._roster.hosts.get(rank))}
        row |= {"blamed_hosts": sorted(hosts)} if hosts and cause else {}
        return row | {"suspects": suspects, "suspect_hosts": sorted(hosts.values())}


def _line(file: File, line: int) -> int:
    return 1 if file.by_record else line


def _place(hit: Statement) -> Row:
    return {
        "file": spelled(hit.file),
        "line": _line(hit.place.file, hit.line),
        "text": hit.text,
        "message": hit.message,
    }


def verdicts_of(snapshot: Snapshot, run: Run, *further: FormatFile) -> list[Row]:
    """The messages of `further` go before those of the index's formats."""
    known: dict[tuple[FormatFile, ...], Signatures] = snapshot.cache.setdefault("signatures", {})
    if further not in known:
        known[further] = Signatures((*further, *formats_of(snapshot)))
    snapshot = by_record(snapshot, run)
    data, rows = RunData.of(snapshot, run), []
    for attempt in attempts(snapshot, run):
        inquiry = _Inquiry(data, attempt)
        rows.append(inquiry.row(known[further]) | {"time": last_time(data, attempt)})
    return rows
