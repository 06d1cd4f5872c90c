"""The table of `logsearch why`: a row per attempt."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa

from logsearch.formats.files import read_file
from logsearch.reports.placing import placed
from logsearch.reports.roster import Roster, machine
from logsearch.reports.rows import table_of
from logsearch.reports.why.culprit import blamed, culprit
from logsearch.reports.why.evidence import Event, Evidence
from logsearch.reports.why.signatures import Signatures, ends_of
from logsearch.reports.why.suspects import Suspects
from logsearch.reports.why.verdict import Verdict
from logsearch.runs.attempts import Attempt, attempts_by_run
from logsearch.runs.finding import formats_of, matches
from logsearch.runs.statements import Statement, read_lines, statements_in
from logsearch.search.text import Found
from logsearch.store.catalog import File, Run, Snapshot

_RANKS, _TEXTS = pa.list_(pa.int64()), pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "run": pa.string(),
        "attempt": pa.int64(),
        "first_line": pa.int64(),
        "outcome": pa.string(),
        "cause": pa.string(),
        "file": pa.string(),
        "line": pa.int64(),
        "text": pa.string(),
        "rank": pa.int64(),
        "host": pa.string(),
        "ranks": _RANKS,
        "suspects": _RANKS,
        "suspect_hosts": _TEXTS,
        "traceback": _TEXTS,
        "message": pa.string(),
        "blamed_hosts": _TEXTS,
    }
)


class _Inquiry:
    """Makes the row of one attempt."""

    def __init__(
        self, snapshot: Snapshot, files: list[File], attempts: list[Attempt], attempt: Attempt
    ) -> None:
        self._snapshot, self._attempt = snapshot, attempt
        self._files = {file: lines for file in files if (lines := attempt.lines.get(file.id))}
        self._roster = Roster(snapshot, attempt.file.run, attempt)
        self._suspects = Suspects(snapshot, attempts, attempt, self._files, self._roster)

    def _record(self, event: Event) -> Statement:
        """The record in full. A line may hold several."""
        file, text = event.file, ends_of(event.hit.text)
        hits = list(read_lines(self._snapshot, file, event.line, event.line))
        if file.lines == 1 and len(hits) > 1:
            warnings.warn(
                f"{file.path} ends its lines in bare CRs, so it is one line and its errors have no order; "
                r"convert it with `tr '\r' '\n'` for a sure answer",
                stacklevel=1,
            )
        return next((hit for hit in hits if ends_of(hit.text) == text), event.hit)

    def _failure(self, signatures: Signatures, cause: Event, evidence: Evidence) -> dict[str, Any]:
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

    def row(self, signatures: Signatures, evidence: Evidence) -> dict[str, Any]:
        attempt = self._attempt
        row = {"run": attempt.file.run.name, "attempt": attempt.number, "first_line": attempt.first_line}
        row |= {"outcome": "unknown", "ranks": [], "suspects": [], "suspect_hosts": [], "traceback": []}
        row |= {"blamed_hosts": []}
        verdict = Verdict(self._snapshot, signatures, self._files, evidence)
        if cause := verdict.cause():
            row |= self._failure(signatures, cause, evidence)
        elif finish := verdict.proof():
            return row | {"outcome": "ok", **_place(finish)}
        suspects = self._suspects.of(cause, evidence.waits, verdict.stalls())
        hosts = {machine(host): host for rank in suspects if (host := self._roster.hosts.get(rank))}
        row |= {"blamed_hosts": sorted(hosts)} if hosts and cause else {}
        return row | {"suspects": suspects, "suspect_hosts": sorted(hosts.values())}


def _place(hit: Statement) -> dict[str, Any]:
    return {"file": hit.file, "line": hit.line, "text": hit.text, "message": hit.message}


def _gather(
    snapshot: Snapshot, signatures: Signatures, attempts: list[Attempt], blocks: Iterable[Found]
) -> dict[int, Evidence]:
    """The evidence of each attempt."""
    evidence: dict[int, Evidence] = defaultdict(Evidence)
    for number, statement in placed(attempts, statements_in(snapshot, blocks)):
        if signature := signatures.classify(statement):
            evidence[number].add(statement.place.file, statement, signature)
    return evidence


def _rows(snapshot: Snapshot, runs: list[Run], signatures: Signatures) -> Iterator[dict[str, Any]]:
    groups = groupby(
        matches(snapshot, signatures.query.as_spoken(), runs), lambda found: found.place.file.run
    )
    group = next(groups, None)
    for run, attempts in attempts_by_run(snapshot, runs):
        files = snapshot.files(run)
        evidence: dict[int, Evidence] = defaultdict(Evidence)
        if group and group[0] == run:
            evidence = _gather(snapshot, signatures, attempts, group[1])
            group = next(groups, None)
        for attempt in attempts:
            yield _Inquiry(snapshot, files, attempts, attempt).row(signatures, evidence[attempt.number])


def why(snapshot: Snapshot, runs: list[Run], signature_files: Sequence[str] = ()) -> pa.Table:
    """A row per attempt of each run."""
    signatures = Signatures((*map(read_file, signature_files), *formats_of(snapshot)))
    return table_of(list(_rows(snapshot, runs, signatures)), SCHEMA)
