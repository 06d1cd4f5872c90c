"""Names the rank and host of a cause. Few error lines carry them, so launchers' notices and NCCL's lines help."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.reports.dead_workers import listed_after
from logsearch.reports.roster import Roster
from logsearch.reports.why.evidence import Event, Evidence
from logsearch.reports.why.signatures import Signatures
from logsearch.runs.lines import read_lines
from logsearch.runs.statements import Statement
from logsearch.store.catalog import Snapshot

_BANNER = 4  # lines of a launcher's notice that may name the host
_NOTICE = re.compile(r"failed \(exitcode: (-?\d+)\).*\(pid: (\d+)\)")
_CRASHED = re.compile(r"\[[\w.-]{1,255}:(\d+)(?: *:\d+:\d+)?\] (?:Caught signal|Signal:)")  # its pid
_WITNESSES = (Role.TIMEOUT, Role.STOP, Role.ECHO)
# The program, its settings or a shared disk would have failed so on any host.
_BLAMELESS = frozenset(
    "exception divergence usage_error fatal_error exit cuda_oom host_oom disk_full launch_error".split()
)


class Culprit(NamedTuple):
    rank: int | None
    host: str | None


def _summary(snapshot: Snapshot, notice: Event) -> Iterator[tuple[str, Culprit]]:
    return (
        (pid, Culprit(rank, host)) for pid, rank, host in listed_after(snapshot, notice.file, notice.line)
    )


def _named(signatures: Signatures, hit: Statement) -> list[dict[str, str | None]]:
    """The groups of the messages that it is."""
    return [found.groupdict() for _, found in signatures.culprits.matching(hit.text)]


def _number(groups: dict[str, str | None], name: str) -> int | None:
    text = groups.get(name) or ""
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _stated(signatures: Signatures, cause: Event, hit: Statement) -> Culprit:
    named = _named(signatures, cause.hit)
    ranks = (rank for groups in named if (rank := _number(groups, "rank")) is not None)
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


def _by_task(signatures: Signatures, task: int | None, later: list[Event]) -> str | None:
    for event in later if task is not None else ():
        for groups in _named(signatures, event.hit):
            first = _number(groups, "task")
            if first is not None and task in range(first, (_number(groups, "last_task") or first) + 1):
                return groups.get("host")
    return None


def culprit(
    snapshot: Snapshot,
    signatures: Signatures,
    roster: Roster,
    evidence: Evidence,
    cause: Event,
    hit: Statement,
) -> Culprit:
    """`hit` is the cause's record with its fields."""
    rank, host = _stated(signatures, cause, hit)
    later = [event for event in evidence.events(cause.file) if event.line >= cause.line]
    own_notice = bool(_NOTICE.search(cause.hit.text))
    if rank is not None and not host and not own_notice:
        host = roster.hosts.get(rank)
    if (own_notice or not host or (rank is None and _CRASHED.search(hit.text))) and (
        worker := _by_torchrun(snapshot, cause, rank, later)
    ):
        return worker
    if not host and cause.role in (Role.EXIT, Role.LINK, Role.VERDICT) and not cause.traceback:
        for said in read_lines(snapshot, cause.file, cause.line + 1, cause.line + _BANNER):
            for groups in _named(signatures, said):
                if groups.get("host") and not groups.get("task"):
                    return Culprit(_number(groups, "rank") if rank is None else rank, groups["host"])
    return Culprit(rank, host or _by_task(signatures, hit.field("task"), later))


def blamed(signatures: Signatures, cause: Event) -> bool:
    """Whether the host on which it struck can be guilty of it, and is no mere witness or victim of the program."""
    if cause.role in _WITNESSES or cause.signature.cause in _BLAMELESS:
        return False
    if cause.vague and cause.role is not Role.CRASH:  # an abort, or an order to stop
        return False
    rest = [said for said, _ in cause.traceback.rest] if cause.traceback else []
    return not any(signatures.has(Role.BLAMELESS, said) for said in (cause.hit, *rest))
