"""Names the rank and host of a cause. Few error lines carry them, so launchers' notices and NCCL's lines help."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.indexer.sources.job_names import file_name, task_of
from logsearch.runs.events.event import Event
from logsearch.runs.roster import Roster
from logsearch.runs.tools import torchrun
from logsearch.why.case import Case

_BANNER = 5  # lines of a launcher's notice that may name the host
NOTICE_LINES = 8  # from the start of such a notice to the line that names the signal
_CRASHED = re.compile(r"\[[\w.-]{1,255}:(\d+)(?: *:\d+:\d+)?\] (?:Caught signal|Signal:)")  # its pid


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


def _notice_of(cause: Event, rank: int | None, notices: list[tuple[Event, str]]) -> tuple[Event, str] | None:
    """torchrun's notice of the worker that the cause struck. An error without a label is that of the only worker that
    died, or of the only one that died of such a signal."""
    if own := [each for each in notices if each[0] is cause]:
        return own[0]
    if rank is not None or cause.role not in (Role.CAUSE, Role.CRASH):
        return None
    alike = [each for each in notices if cause.role is Role.CRASH and each[0].role is Role.CRASH] or notices
    return alike[0] if len(alike) == 1 else None


def _on_its_node(case: Case, notice: Event) -> int | None:
    """The rank of a notice's local rank, if its file or its label is one node's, and all its ranks are known."""
    if (task := notice.said.says("task")) >= 0:
        ranks = sorted(rank for each, rank in case.roster.ranks_of_tasks if each == task)
    else:
        own = Roster(case.data, {notice.file.id: case.attempt.lines[notice.file.id]})
        ranks = sorted(own.hosts) if len(own.machines) == 1 else []
    local = torchrun.failed_local_rank(notice.said)
    whole = len(ranks) > 1 and ranks[-1] - ranks[0] + 1 == len(ranks) and ranks[0] % len(ranks) == 0
    return ranks[local] if whole and local is not None and local < len(ranks) else None


def _by_torchrun(case: Case, cause: Event, rank: int | None, later: list[Event]) -> Culprit | None:
    events = (cause if event.line == cause.line and event.file == cause.file else event for event in later)
    notices = [(event, pid) for event in events if (pid := torchrun.failed_pid(event.said))]
    notice, crashed = _notice_of(cause, rank, notices), _CRASHED.search(cause.said.text)
    for event, pid in [notice] if notice else notices if rank is not None or crashed else ():
        for worker in torchrun.listed_after(case.data.lines(event.file), event.line):
            if (
                worker.pid == (crashed[1] if crashed else pid)
                if notice or rank is None
                else worker.rank == rank
            ):
                return Culprit(worker.rank, worker.host)
    if not notice:
        return None
    rank = case.roster.rank_of(notice[1])
    return (
        None
        if (rank := _on_its_node(case, notice[0]) if rank is None else rank) is None
        else Culprit(rank, None)
    )


def _tasks_in(case: Case, events: Iterable[Event]) -> Iterator[tuple[range, str | None]]:
    """Those that srun's notices name, with their host."""
    for groups in (groups for event in events for groups in case.classifier.culprits_in(event.said)):
        if (first := _number(groups, "task")) is not None:
            yield range(first, (_number(groups, "last_task") or first) + 1), groups.get("host")


def _tasks_are_ranks(case: Case) -> bool:
    """They are not where each task is a node's launcher."""
    if pairs := case.roster.ranks_of_tasks:
        return max(pairs) > (0, 0) and all(task == rank for task, rank in pairs)
    events = [event for file in case.files.values() for event in file.events]
    if any(torchrun.failed_pid(event.said) for event in events):
        return False
    if any(
        (task_of(file_name(lines.file.path)) or ("", -1))[1] == lines.file.rank
        for lines in case.lines.values()
    ):
        return True
    return 1 < max((tasks.stop for tasks, _ in _tasks_in(case, events)), default=0) == len(case.roster.world)


def _by_task(case: Case, cause: Event, later: list[Event]) -> Culprit:
    named = next((tasks for tasks, _ in _tasks_in(case, [cause])), None)
    task = cause.said.field("task") if named is None else named[0] if len(named) == 1 else None
    if task is None:
        return Culprit(None, None)
    host = next((host for tasks, host in _tasks_in(case, later) if task in tasks), None)
    return Culprit(task if _tasks_are_ranks(case) else None, host)


def _by_banner(case: Case, cause: Event) -> Culprit:
    """A launcher's notice may name the process on its next lines.

    Hydra kills the other processes with SIGKILL, and may name one of those, so such a one counts only for a lone host.
    """
    if cause.role not in (Role.EXIT, Role.LINK, Role.VERDICT) or cause.traceback:
        return Culprit(None, None)
    lines = case.data.lines(cause.file).read(cause.line + 1, cause.line + _BANNER)
    told = [
        groups for said in lines for groups in case.classifier.culprits_in(said) if not groups.get("task")
    ]
    named = next((groups for groups in told if groups.get("host") or groups.get("rank")), {})
    rank, host, pid = _number(named, "rank"), named.get("host"), named.get("pid")
    if any(groups.get("killed") for groups in told):
        return Culprit(None, None if case.roster.machines[1:] else host)
    return Culprit(case.roster.rank_of(pid) if rank is None and pid else rank, host)


def _by_notice_nearby(case: Case, cause: Event) -> Culprit:
    """An error or a signal with no label is that of the process whose exit a launcher reports beside it."""
    file = case.files.get(cause.file.id)
    for event in file.events if file and cause.role in (Role.CAUSE, Role.CRASH) else ():
        above = (
            cause.role is Role.CRASH and not cause.traceback and 0 < cause.line - event.line <= NOTICE_LINES
        )
        if (
            (above or 0 < event.line - cause.line <= NOTICE_LINES)
            and event.role is Role.EXIT
            and not event.said.speaker
        ):
            (rank, host), named = _stated(case, event), _by_banner(case, event)
            if (rank := named.rank if rank is None else rank) is not None or (above and (host or named.host)):
                return Culprit(rank, host or named.host)
    return Culprit(None, None)


def _by_own_file(case: Case, cause: Event) -> int | None:
    """Where every rank has introduced itself in a file of its own, an error is that of its file's rank."""
    if len(case.lines) < 2 or not cause.traceback:
        return None
    pairs = {(each.said.file.id, each.rank) for each in case.roster.placements}
    ranks = dict(pairs)
    return ranks.get(cause.file.id) if len(pairs) == len(ranks) == len(case.roster.world) > 1 else None


def _later(case: Case, cause: Event) -> list[Event]:
    """The events that follow in its file, and those of the files that no rank has to itself, as a launcher's."""
    own = case.files.get(cause.file.id)
    others = (file for file in case.files.values() if file is not own and file.file.rank is None)
    later = [event for event in own.events if event.line >= cause.line] if own else []
    return later + [event for file in others for event in file.events] * (cause.file.rank is not None)


def culprit(case: Case, cause: Event) -> Culprit:
    if worker := torchrun.listed_at(case.data.lines(cause.file), cause.said):
        return Culprit(worker.rank, worker.host)
    (rank, host), later, hosts = _stated(case, cause), _later(case, cause), case.roster.hosts
    own_notice, crashed = torchrun.failed_pid(cause.said), _CRASHED.search(cause.said.text)
    if rank is not None and not host and not own_notice:
        host = hosts.get(rank)
    if own_notice or not host or (rank is None and crashed):
        rank, host = _by_torchrun(case, cause, rank, later) or (rank, host)
    if rank is None and crashed:
        rank = case.roster.rank_of(crashed[1])
    if rank is None or not host:
        for other in _by_banner(case, cause), _by_task(case, cause, later), _by_notice_nearby(case, cause):
            if rank is None or other.rank in (None, rank):
                rank, host = other.rank if rank is None else rank, host or other.host
    if rank is None:
        rank = _by_own_file(case, cause)
    return Culprit(rank, host or (None if rank is None else hosts.get(rank)))
