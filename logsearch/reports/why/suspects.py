"""Names the ranks that a hang waited for: those that are behind, or that never complained themselves."""

from collections import Counter, defaultdict

from logsearch.formats.messages import Role
from logsearch.reports.nccl.communicators import Communicator, communicators
from logsearch.reports.nccl.members import INIT_QUERIES, Members
from logsearch.reports.roster import Roster
from logsearch.reports.why import progress
from logsearch.reports.why.evidence import Event
from logsearch.reports.why.waits import Waits, laggards, named_ranks
from logsearch.runs.attempts import Attempt
from logsearch.runs.mentions import find
from logsearch.store.catalog import File, Snapshot

_NODE = 4  # ranks that a node is taken to have at least


class Suspects:
    def __init__(
        self,
        snapshot: Snapshot,
        attempt: Attempt,
        files: dict[File, range],
        roster: Roster,
    ) -> None:
        self._snapshot, self._attempt = snapshot, attempt
        self._files, self._roster = files, roster

    def _trained_after(self, comm: Communicator, first: bool) -> bool:
        """Whether steps follow an init, whose missing lines were then only lost or garbled."""
        starts: dict[str, int] = defaultdict(int)
        for member in comm.members.values():
            starts[member.hit.file] = max(starts[member.hit.file], member.hit.line)
        for file, lines in self._files.items():
            if first or file.path in starts:
                start = max(starts[file.path], lines.start)
                if progress.last_steps(self._snapshot, file, range(start, lines.stop), start):
                    return True
        return False

    def _unlogged(self, ranks: set[int]) -> set[int]:
        """Those whose silence shows nothing, as their log is not at hand: their own file, or a whole node's."""
        unheard = ranks - self._roster.hosts.keys()
        if named := {file.rank for file in self._files if file.rank is not None}:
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
        members = Members()
        for hit in find(self._snapshot, INIT_QUERIES, self._attempt.file.run, self._attempt.lines):
            members.add(hit)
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
        behind = waits.behind() or laggards(progress.steps_by_rank(self._snapshot, self._files)) - heard
        return (behind - waits.waiting or silent) if silent else behind or waits.gaps()

    def _candidates(self, role: Role, waits: Waits) -> set[int]:
        if role is Role.TIMEOUT:
            return set(self._stuck_in_init()) or self._in_timeout(waits)
        if role in (Role.ECHO, Role.LINK):
            return self._silent(waits.waiting | waits.cut_off)
        return set(self._stuck_in_init()) if role in (Role.STOP, Role.EXIT) else set()

    def of(self, cause: Event | None, waits: Waits, stalls: list[dict[str, str]]) -> list[int]:
        role = cause.role if cause else Role.STOP  # a job that hangs often prints nothing until it is stopped
        if role is Role.TIMEOUT and waits.named:
            return sorted(waits.named)
        if role in (Role.STOP, Role.EXIT):
            if named := {rank for stall in stalls for rank in named_ranks(stall)}:
                return sorted(named)
        ranks = self._candidates(role, waits)
        return sorted(ranks - self._unlogged(ranks - waits.waiting)) if ranks else []
