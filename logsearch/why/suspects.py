"""Names the ranks that a hang waited for: those that are behind, or that never complained themselves."""

from collections import Counter, defaultdict

from logsearch.formats.messages import Role
from logsearch.runs.events.event import Event
from logsearch.runs.roster import Roster
from logsearch.runs.tools.nccl.communicators import Communicator, communicators
from logsearch.runs.tools.nccl.members import INIT_QUERIES, members_in
from logsearch.runs.tools.nccl.waits import Waits, laggards, named_ranks
from logsearch.why.case import Case

_NODE = 4  # ranks that a node is taken to have at least


class Suspects:
    def __init__(self, case: Case, roster: Roster) -> None:
        self._case, self._roster, self._progress = case, roster, case.classifier.progress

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
        return silent if 2 * len(silent) <= len(world) else set()

    def _in_timeout(self, waits: Waits) -> set[int]:
        # A rank that only lost its connection, as the others gave up, came late.
        heard = waits.waiting | waits.unclear
        silent = self._silent(heard | waits.cut_off) or self._silent(heard)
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

    def _named_in_stalls(self) -> set[int]:
        """By the warnings of waiting ranks that no step followed."""
        files = self._case.files.values()
        stalls = (
            event
            for file in files
            for event in file.faults
            if event.role is Role.STALL and not file.steps_after(event)
        )
        return {rank for stall in stalls for rank in named_ranks(self._case.classifier.wait_in(stall.said))}

    def of(self, cause: Event | None) -> list[int]:
        role = cause.role if cause else Role.STOP  # a job that hangs often prints nothing until it is stopped
        if role is Role.TIMEOUT and self._case.waits.named:
            return sorted(self._case.waits.named)
        if role in (Role.STOP, Role.EXIT) and (named := self._named_in_stalls()):
            return sorted(named)
        ranks = self._candidates(role)
        return sorted(ranks - self._unlogged(ranks - self._case.waits.waiting)) if ranks else []
