"""Names the rank and host of a cause. Few error lines carry them, so launchers' notices and NCCL's lines help."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from logsearch.reports.roster import Roster
from logsearch.reports.why.evidence import Event, Evidence
from logsearch.reports.why.signatures import Role
from logsearch.runs.finding import read_lines
from logsearch.search.hits import Hit
from logsearch.store.catalog import Snapshot

_SUMMARY = 400  # lines from torchrun's notice of a failure to the end of its summary
_NOTICE = re.compile(r"failed \(exitcode: (-?\d+)\).*\(pid: (\d+)\)")
_CRASHED = re.compile(r"\[[\w.-]{1,255}:(\d+)(?: *:\d+:\d+)?\] (?:Caught signal|Signal:)")  # its pid
_ENTRY = re.compile(r"\b(host|rank|exitcode) +: (?:-?\d+ \(pid: )?([\w.-]+)")
_SRUN = re.compile(r"srun: error: (?P<host>[\w.-]+): tasks? (?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?[:,]")
_STATED = (
    _SRUN,
    re.compile(r"process rank (?P<rank>\d{1,9}) with PID \d+ on node (?P<host>[\w.-]+)"),  # mpirun
    re.compile(r"Rank (?P<rank>\d{1,9}), node (?P<host>[\w.-]+),"),  # Megatron
    re.compile(r"pdsh@[\w.-]+: (?P<host>[\w.-]+): "),
    re.compile(r"\[(?P<host>[\w.-]{1,255}):\d+\] Signal: "),  # Open MPI
)


class Culprit(NamedTuple):
    rank: int | None
    host: str | None


def _summary(snapshot: Snapshot, notice: Event) -> Iterator[tuple[str, Culprit]]:
    """The workers that torchrun lists after a notice, each with its pid."""
    entry: dict[str, str] = {}
    for hit in read_lines(snapshot, notice.file, notice.line, notice.line + _SUMMARY):
        entry.update(_ENTRY.findall(hit.text[:300]))
        if (pid := entry.pop("exitcode", None)) and entry.get("rank", "").isdecimal():
            yield pid, Culprit(int(entry["rank"][:9]), entry.get("host"))


def _stated(cause: Event, hit: Hit) -> Culprit:
    patterns = (cause.signature.match, *_STATED)
    named = [found.groupdict() for pattern in patterns if (found := pattern.search(cause.hit.text))]
    ranks = (int(rank) for groups in named if (rank := groups.get("rank") or "").isdecimal())
    # Slurm's notice of a failed node names the job's first node, not that one.
    own = None if cause.signature.cause == "node_failure" else hit.host
    return Culprit(next(ranks, hit.rank), next(filter(None, (groups.get("host") for groups in named)), own))


def _by_torchrun(snapshot: Snapshot, cause: Event, rank: int | None, later: list[Event]) -> Culprit | None:
    notices = [(event, found) for event in later if (found := _NOTICE.search(event.hit.text))]
    crashed = _CRASHED.search(cause.hit.text)
    for event, found in notices:
        # An error without a label is the dead worker's only if no other node reports one.
        own = rank is None and len(notices) == 1 and cause.role in (Role.CAUSE, Role.CRASH)
        same = own or event.line == cause.line
        for pid, worker in _summary(snapshot, event) if same or rank is not None else ():
            if pid == (crashed[1] if crashed else found[2]) if same else worker.rank == rank:
                return worker
    return None


def _by_srun(task: int | None, later: list[Event]) -> str | None:
    for event in later if task is not None else ():
        found = _SRUN.search(event.hit.text)
        if found and task in range(int(found["first"]), int(found["last"] or found["first"]) + 1):
            return found["host"]
    return None


def culprit(snapshot: Snapshot, roster: Roster, evidence: Evidence, cause: Event, hit: Hit) -> Culprit:
    """`hit` is the cause's record with its fields."""
    rank, host = _stated(cause, hit)
    later = [event for event in evidence.events(cause.file) if event.line >= cause.line]
    own_notice = bool(_NOTICE.search(cause.hit.text))
    if rank is not None and not host and not own_notice:
        host = roster.hosts.get(rank)
    if (own_notice or not host) and (worker := _by_torchrun(snapshot, cause, rank, later)):
        return worker
    return Culprit(rank, host or _by_srun(hit.task, later))
