"""The table of `logsearch why`: a row per attempt."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa

from logsearch.reports.nccl.communicators import communicators
from logsearch.reports.nccl.members import INIT_QUERIES, Members
from logsearch.reports.placing import placed
from logsearch.reports.roster import Roster
from logsearch.reports.rows import table_of
from logsearch.reports.why import progress
from logsearch.reports.why.evidence import Event, Evidence
from logsearch.reports.why.signatures import FINISHES, Role, Signatures
from logsearch.reports.why.verdict import Verdict
from logsearch.search.attempts import Attempt, attempts_by_run
from logsearch.search.hits import Hit
from logsearch.search.query import Query
from logsearch.search.reading import read_lines
from logsearch.search.scan import matches
from logsearch.search.sweep import sweep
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
    }
)
_TAIL = 60  # lines at the end of a file in which to look for its last step
_SUMMARY = 400  # lines from torchrun's notice of a failure to the end of its summary
_PID = re.compile(r"failed \(exitcode: .*\(pid: (\d+)\)")
_ENTRY = re.compile(r"\b(host|rank|exitcode) +: (?:-?\d+ \(pid: )?([\w.-]+)")


class _Inquiry:
    """Makes the row of one attempt."""

    def __init__(
        self, snapshot: Snapshot, run: Run, files: list[File], attempts: list[Attempt], attempt: Attempt
    ) -> None:
        self._snapshot, self._run, self._attempts, self._attempt = snapshot, run, attempts, attempt
        self._files = files
        self._roster = Roster(snapshot, run, attempt)

    def _with_fields(self, file: File, line: int, text: str | None = None) -> Hit:
        """The record in full. A line may hold several, of which an error is rarely any but the last."""
        hits = list(read_lines(self._snapshot, file, line, line, fields=True))
        return next((hit for hit in hits if hit.text == text), hits[-1])

    def _final_steps(self) -> Iterator[tuple[File, progress.Step]]:
        for file in self._files:
            if lines := self._attempt.lines.get(file.id):
                steps = progress.steps_in(
                    self._snapshot, file, max(lines.start, lines.stop - _TAIL), lines[-1]
                )
                yield from ((file, step) for step in steps[-1:])

    def _stuck_in_init(self) -> list[int]:
        """The ranks that the first unfinished NCCL init was waiting for."""
        members = Members()
        blocks = matches(self._snapshot, Query(INIT_QUERIES), [self._run])
        for number, _, hit in placed(self._snapshot, self._attempts, blocks):
            if number == self._attempt.number:
                members.add(hit)
        for comm in communicators(members.finish()):
            began = [member for member in comm.members.values() if not member.complete]
            if began and comm.size == len(self._roster.world):
                return comm.absent or (comm.missing if comm.complete else [])
            if began and comm.complete:
                return sorted(member.hit.rank for member in began if member.hit.rank is not None)
        return []

    def _suspects(self, cause: Event | None, evidence: Evidence) -> list[int]:
        if cause and cause.role is Role.TIMEOUT:
            return self._stuck_in_init() or evidence.waits.suspects(self._roster.world)
        # A job that hangs in init often prints nothing more until it is stopped.
        return self._stuck_in_init() if not cause or cause.role in (Role.STOP, Role.EXIT) else []

    def _dead_worker(self, cause: Event, pid: str) -> dict[str, Any]:
        """The rank and host that torchrun's summary gives for a process."""
        entry: dict[str, str] = {}
        for hit in read_lines(self._snapshot, cause.file, cause.line, cause.line + _SUMMARY):
            entry.update(_ENTRY.findall(hit.text[:300]))
            if entry.get("exitcode") == pid and entry.get("rank", "").isdigit():
                return {"rank": int(entry["rank"]), "host": entry.get("host")}
        return {}

    def _failure(self, cause: Event, evidence: Evidence) -> dict[str, Any]:
        hit = self._with_fields(cause.file, cause.line, cause.hit.text)
        row = {
            "outcome": "failed",
            "cause": cause.signature.cause,
            **_place(hit),
            "rank": hit.rank,
            "host": hit.host,
        }
        named = cause.signature.match.search(cause.hit.text)
        if named and (host := named.groupdict().get("host")):
            row["host"] = host
        elif cause.signature.cause == "node_failure":
            row["host"] = None  # Slurm's notice names the job's first node, not the one that failed
        if pid := _PID.search(cause.hit.text):
            row |= self._dead_worker(cause, pid[1])
        if row["rank"] is not None and not row["host"]:
            row["host"] = self._roster.hosts.get(row["rank"])
        row["ranks"] = sorted({row["rank"], *evidence.ranks_with(cause)} - {None})
        if cause.traceback:
            row["traceback"] = cause.traceback.text()
        return row

    def row(self, signatures: Signatures, evidence: Evidence) -> dict[str, Any]:
        row = {"run": self._run.name, "attempt": self._attempt.number, "first_line": self._attempt.first_line}
        row |= {"outcome": "unknown", "ranks": [], "suspects": [], "suspect_hosts": [], "traceback": []}
        verdict = Verdict(self._snapshot, signatures, self._attempt, evidence)
        if cause := verdict.cause():
            row |= self._failure(cause, evidence)
        elif verdict.finish:
            return row | {"outcome": "ok", **_place(verdict.finish.hit)}
        elif steps := list(self._final_steps()):
            last = next(((file, step) for file, step in steps if step.last), None)
            return (
                row | {"outcome": "ok", **_place(self._with_fields(last[0], last[1].line))} if last else row
            )
        suspects = self._suspects(cause, evidence)
        hosts = {self._roster.hosts.get(rank) for rank in suspects}
        return row | {"suspects": suspects, "suspect_hosts": sorted(filter(None, hosts))}


def _place(hit: Hit) -> dict[str, Any]:
    return {"file": hit.file, "line": hit.line, "text": hit.text}


def _gather(
    snapshot: Snapshot, signatures: Signatures, attempts: list[Attempt], blocks: Iterable[Found]
) -> dict[int, Evidence]:
    """The evidence of each attempt. Working ranks out reads the run's tables, which only faults are worth."""
    evidence: dict[int, Evidence] = defaultdict(Evidence)
    for found in blocks:
        known = [signatures.classify(text.decode(errors="replace")) for text in found.texts]
        faults = any(signature and signature.role not in FINISHES for signature in known)
        hits = placed(snapshot, attempts, [found], fields=faults) if any(known) else ()
        for (number, file, hit), signature in zip(hits, known, strict=False):
            if signature:
                evidence[number].add(file, hit, signature)
    return evidence


def _rows(snapshot: Snapshot, runs: list[Run], signatures: Signatures) -> Iterator[dict[str, Any]]:
    groups = groupby(sweep(snapshot, signatures.query, runs), lambda found: found.place.file.run)
    group = next(groups, None)
    for run, attempts in attempts_by_run(snapshot, runs):
        files = snapshot.files(run)
        evidence: dict[int, Evidence] = defaultdict(Evidence)
        if group and group[0] == run:
            evidence = _gather(snapshot, signatures, attempts, group[1])
            group = next(groups, None)
        for attempt in attempts:
            yield _Inquiry(snapshot, run, files, attempts, attempt).row(signatures, evidence[attempt.number])


def why(snapshot: Snapshot, runs: list[Run], signature_files: Sequence[str] = ()) -> pa.Table:
    """A row per attempt of each run."""
    return table_of(list(_rows(snapshot, runs, Signatures(signature_files))), SCHEMA)
