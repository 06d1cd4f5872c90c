"""Names the ranks that a hang waited for: those that are behind, or that never timed out themselves."""

import re
from collections import defaultdict

from logsearch.search.hits import Hit

_GROUP = re.compile(r"\[PG (?:ID )?(?P<id>\d+)(?: PG GUID (?P<guid>\w+))?")
_RANK = re.compile(r"Rank (\d{1,7})\]")
_WAITING = re.compile(r"SeqNum=(\d{1,18})|(?:at NCCL work|at work(?: sequence id)?): (\d{1,18})")
_STATUS = re.compile(
    r"(?i)last enqueued (?:NCCL )?work: (-?\d{1,18}), last completed (?:NCCL )?work: (-?\d{1,18})"
)
_NAMED = re.compile(r"Ranks? ((?:\d{1,7}, )*\d{1,7}) failed to pass monitoredBarrier")
_TOLD = re.compile(r"dump signal|signal from another rank")
_DEFAULT_GROUP = "0"


class Waits:
    """What the timeout messages of one attempt say."""

    def __init__(self) -> None:
        self.waiting: set[int] = set()  # ranks that gave up on a collective
        self._named: set[int] = set()
        self._stuck_at: dict[int, int] = {}  # the collective that each waits in
        self._enqueued: dict[str, dict[int, int]] = defaultdict(dict)  # by process group, then rank

    def add(self, hit: Hit) -> None:
        if named := _NAMED.search(hit.text):
            self._named.update(map(int, named[1].split(",")))
        found = _GROUP.search(hit.text)
        group = (found["guid"] or found["id"]) if found else _DEFAULT_GROUP
        rank = hit.rank
        if rank is None and group == _DEFAULT_GROUP and (stated := _RANK.search(hit.text)):
            rank = int(stated[1])  # in the default group, a group rank is the global one
        if rank is None:
            return
        status = _STATUS.search(hit.text)
        if status:
            self._enqueued[group].setdefault(rank, int(status[1]))
        if waiting := _WAITING.search(hit.text):
            self._stuck_at.setdefault(rank, int(waiting[1] or waiting[2]))
        # A rank that was only told of the timeout, and has nothing in flight, is waiting for nobody.
        if not _TOLD.search(hit.text) or (status and status[1] != status[2]):
            self.waiting.add(rank)

    def _behind(self) -> set[int]:
        """Ranks that issued fewer collectives than the others of their group."""
        behind = set()
        groups = list(self._enqueued.values()) or [self._stuck_at]
        for counts in groups:
            if len(set(counts.values())) > 1:
                least = min(counts.values())
                behind |= {rank for rank, count in counts.items() if count == least}
        return behind

    def suspects(self, world: set[int]) -> list[int]:
        if self._named:
            return sorted(self._named)
        silent = world - self.waiting if self.waiting else set()
        behind = self._behind()
        # When most ranks are silent, the launcher killed them first, or their logs are missing.
        if silent and 2 * len(silent) <= len(world | self.waiting):
            idle = behind - self.waiting
            return sorted(idle or silent)
        return sorted(behind)
