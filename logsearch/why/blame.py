"""Names the rank and host of a cause. Few error lines carry them, so launchers' notices and NCCL's lines help."""

import re
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.runs.events.event import Event
from logsearch.runs.roster import Roster
from logsearch.runs.tools import torchrun
from logsearch.why.case import Case

_BANNER = 4  # lines of a launcher's notice that may name the host
NOTICE_LINES = 8  # from the start of such a notice to the line that names the signal
_CRASHED = re.compile(r"\[[\w.-]{1,255}:(\d+)(?: *:\d+:\d+)?\] (?:Caught signal|Signal:)")  # its pid
_WITNESSES = (Role.TIMEOUT, Role.STOP, Role.ECHO)
# The program, its settings or a shared disk would have failed so on any host.
_BLAMELESS = frozenset(
    "exception divergence usage_error fatal_error exit cuda_oom host_oom disk_full launch_error".split()
)


class Culprit(NamedTuple):
    rank: int | None
    host: str | None


def _number(groups: dict[str, str | None], name: str) -> int | None:
    text = groups.get(name) or ""
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _stated(case: Case, cause: Event) -> Culprit:
    named = case.classifier.culprits_in(cause.said)
    ranks = (rank for groups in named if (rank := _number(groups, "rank")) is not None)
    # Slurm's notice of a failed node names the job's first node, not that one.
    own = None if cause.signature.cause == "node_failure" else cause.said.host
    return Culprit(
        next(ranks, cause.said.rank), next(filter(None, (groups.get("host") for groups in named)), own)
    )


def _by_torchrun(case: Case, cause: Event, rank: int | None, later: list[Event]) -> Culprit | None:
    notices = [(event, pid) for event in later if (pid := torchrun.failed_pid(event.said))]
    crashed = _CRASHED.search(cause.said.text)
    for event, pid in notices:
        # An error without a label is the dead worker's only if no other node reports one.
        own = rank is None and len(notices) == 1 and cause.role in (Role.CAUSE, Role.CRASH)
        same = own or event.line == cause.line
        for worker in (
            torchrun.listed_after(case.data.lines(event.file), event.line) if same or rank is not None else ()
        ):
            if worker.pid == (crashed[1] if crashed else pid) if same else worker.rank == rank:
                return Culprit(worker.rank, worker.host)
    return None


def _by_task(case: Case, task: int | None, later: list[Event]) -> str | None:
    for event in later if task is not None else ():
        for groups in case.classifier.culprits_in(event.said):
            first = _number(groups, "task")
            if first is not None and task in range(first, (_number(groups, "last_task") or first) + 1):
                return groups.get("host")
    return None


def culprit(case: Case, roster: Roster, cause: Event) -> Culprit:
    rank, host = _stated(case, cause)
    file = case.files.get(cause.file.id)
    later = [event for event in file.events if event.line >= cause.line] if file else []
    if file and rank is None and not host and cause.role is Role.CRASH and not cause.traceback:
        above = (event for event in reversed(file.events) if 0 < cause.line - event.line <= NOTICE_LINES)
        notices = (culprit(case, roster, event) for event in above if event.role is Role.EXIT)
        if named := next((each for each in notices if each.host), None):
            return named
    own_notice = torchrun.failed_pid(cause.said)
    if rank is not None and not host and not own_notice:
        host = roster.hosts.get(rank)
    if own_notice or not host or (rank is None and _CRASHED.search(cause.said.text)):
        if worker := _by_torchrun(case, cause, rank, later):
            return worker
    if not host and cause.role in (Role.EXIT, Role.LINK, Role.VERDICT) and not cause.traceback:
        for said in case.data.lines(cause.file).read(cause.line + 1, cause.line + _BANNER):
            for groups in case.classifier.culprits_in(said):
                if groups.get("host") and not groups.get("task"):
                    return Culprit(_number(groups, "rank") if rank is None else rank, groups["host"])
    return Culprit(rank, host or _by_task(case, cause.said.field("task"), later))


def is_blamed(case: Case, cause: Event) -> bool:
    """Whether the host on which it struck can be guilty of it, and is no mere witness or victim of the program."""
    if cause.role in _WITNESSES or cause.signature.cause in _BLAMELESS:
        return False
    if cause.vague and cause.role is not Role.CRASH:  # an abort, or an order to stop
        return False
    rest = [said for said, _ in cause.traceback.rest] if cause.traceback else []
    return not any(case.classifier.has(Role.BLAMELESS, said) for said in (cause.said, *rest))
