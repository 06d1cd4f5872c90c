"""Names the ranks that a hang waited for: those that are behind, or that never complained themselves."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.runs.events.event import Event
from logsearch.runs.tools.flight_recorder import dumps_of, finding_in
from logsearch.runs.tools.nccl.communicators import Communicator, communicators
from logsearch.runs.tools.nccl.members import INIT_QUERIES, members_in
from logsearch.runs.tools.nccl.waits import MISMATCH, Waits, laggards, named_ranks
from logsearch.tables.rows import Row, spelled
from logsearch.why.case import Case
from logsearch.why.evidence import evidence_of

_NODE = 4  # ranks that a node is taken to have at least
_DUMPED = (
    3600 * 1_000_000
)  # microseconds by which a dump's last collective may lie outside its attempt's stamps
_WAITS = (Role.TIMEOUT, Role.ECHO, Role.LINK, Role.STOP, Role.EXIT)


class Suspicion(NamedTuple):
    ranks: list[int]
    is_mismatch: bool = False  # whether they called another collective than the rest
    evidence: Sequence[Row] = ()


class Suspects:
    def __init__(self, case: Case) -> None:
        self._case, self._roster, self._progress = case, case.roster, case.classifier.progress

    def _trained_after(self, comm: Communicator, first: bool) -> bool:
        """Whether steps follow an init, whose missing lines were then only lost or garbled."""
        starts: dict[int, int] = defaultdict(int)
        for member in comm.members.values():
            starts[member.hit.file.id] = max(starts[member.hit.file.id], member.hit.line)
        for id, lines in self._case.lines.items():
            if first or id in starts:
                start = max(starts[id], lines.start)
                if self._progress.last_steps(lines.between(start, lines.stop), start):
                    return True
        return False

    def _unlogged(self, ranks: set[int]) -> set[int]:
        """Those whose silence shows nothing, as their log is not at hand: their own file, or a whole node's."""
        unheard = ranks - self._roster.hosts.keys()
        if named := {lines.file.rank for lines in self._case.lines.values()} - {None}:
            return unheard - named
        nodes = Counter(rank // _NODE for rank in unheard)
        return {rank for rank in unheard if nodes[rank // _NODE] == _NODE}

    def _awaited_by(self, comm: Communicator) -> list[int]:
        began = [member for member in comm.members.values() if not member.complete]
        if comm.missing and comm.size == len(self._roster.world):
            missing = set(comm.missing) - set(comm.unlogged)
            if began:
                return sorted(missing if comm.complete else set(comm.absent))
            # Old versions print no Init START. Where many ranks are missing, it is their logs that are.
            return sorted(missing) if 2 * len(comm.missing) < comm.size else []
        return sorted(member.hit.rank for member in began if comm.complete and member.hit.rank is not None)

    def _stuck_in_init(self) -> list[int]:
        """The ranks that the first unfinished NCCL init was waiting for."""
        members = members_in(self._case.data, self._case.attempt.lines, INIT_QUERIES)
        for number, comm in enumerate(communicators(members.finish())):
            if (ranks := self._awaited_by(comm)) and not self._trained_after(comm, first=not number):
                return ranks
        return []

    def _silent(self, complained: set[int]) -> set[int]:
        """Nobody if most ranks are silent: then the launcher killed them first, or their logs are missing."""
        world = self._roster.world | complained
        silent = world - complained
        return self._not_killed(silent) if 2 * len(silent) <= len(world) else set()

    def _not_killed(self, silent: set[int]) -> set[int]:
        """When one rank gives up, its launcher kills the others of its node, perhaps before they can complain.

        So of several silent ranks, only those count that did not answer the signal, or that are all of a node.
        """
        hosts = self._roster.hosts
        if len(silent) < 2:
            return silent
        kills = [groups for _, groups in self._case.told(Role.KILLING)]
        if stuck := silent & {self._roster.rank_of(each["stuck"]) for each in kills if "stuck" in each}:
            return {rank for rank in silent if rank in stuck}
        heard = {host for rank, host in hosts.items() if rank not in silent and host}
        if whole := {rank for rank in silent if hosts.get(rank) not in heard}:
            return whole
        return set() if kills or len({hosts[rank] for rank in silent}) > 1 else silent

    def _in_timeout(self, waits: Waits) -> set[int]:
        # A rank that only lost its connection, as the others gave up, came late.
        # But a timeout that is raised cuts off all the ranks that wait with it.
        heard = waits.waiting | waits.unclear
        late = len(waits.cut_off - heard) == 1 or not any(
            each.traceback
            for file in self._case.files.values()
            for each in file.errors
            if each.role is Role.TIMEOUT
        )
        silent = self._silent(heard | waits.cut_off) or (self._silent(heard) if late else set())
        if len(silent) == len(self._roster.world - heard) == 1 and not waits.behind():
            return silent  # no other rank's steps can change that
        behind = waits.behind() or laggards(self._progress.steps_by_rank(self._case.lines.values())) - heard
        return (behind - waits.waiting or silent) if silent else behind or waits.gaps()

    def _candidates(self, role: Role) -> set[int]:
        if role is Role.TIMEOUT:
            return set(self._stuck_in_init()) or self._in_timeout(self._case.waits)
        if role in (Role.ECHO, Role.LINK):
            return self._silent(self._case.waits.waiting | self._case.waits.cut_off)
        return set(self._stuck_in_init()) if role in (Role.STOP, Role.EXIT) else set()

    def _named_in_stalls(self) -> Suspicion | None:
        """By the warnings of waiting ranks, or an analyser's summary, that no step followed."""
        files = self._case.files.values()
        stalls = [
            (event.said, self._case.classifier.wait_in(event.said))
            for file in files
            for event in file.faults
            if event.role is Role.STALL and not file.steps_after(event)
        ]
        for group in "differing", "missing":
            if naming := [(said, ranks) for said, groups in stalls if (ranks := named_ranks(groups, group))]:
                ranks = {rank for _, own in naming for rank in own}
                return Suspicion(sorted(ranks), group == "differing", [evidence_of(naming[0][0])])
        return None

    def _named_in_dumps(self) -> Suspicion | None:
        case = self._case
        dumps = case.data.derived(dumps_of)
        if dumps and len(case.data.attempts) > 1:
            start, end = case.start_time or 0, case.end_time or 0
            dumps = [dump for dump in dumps if start <= dump.time <= end + _DUMPED]
        if not dumps or not (found := finding_in(dumps)):
            return None
        ranks = found.ranks if found.is_mismatch else found.ranks - case.waits.waiting
        if not found.is_mismatch and len(ranks) > 1 and ranks.isdisjoint(dump.rank for dump in dumps):
            ranks = self._not_killed(ranks)
        evidence = {"file": spelled(found.dump.file.path), "line": 1, "text": found.text}
        return Suspicion(sorted(ranks), found.is_mismatch, [evidence]) if ranks or found.is_mismatch else None

    def of(self, cause: Event | None) -> Suspicion:
        role = cause.role if cause else Role.STOP  # a job that hangs often prints nothing until it is stopped
        case, told = self._case, cause is not None and cause.signature.cause == MISMATCH
        if not told and role not in _WAITS:
            return Suspicion([])
        if named := self._named_in_dumps() or self._named_in_stalls():
            return named._replace(is_mismatch=named.is_mismatch or told)
        if told or role is Role.TIMEOUT:
            if (differing := case.waits.differing(len(self._roster.world))) is not None or told:
                return Suspicion(sorted(differing or ()), True)
            if case.waits.named:
                return Suspicion(sorted(case.waits.named))
        ranks = self._candidates(role)
        return Suspicion(sorted(ranks - self._unlogged(ranks - case.waits.waiting)) if ranks else [])
