"""What the complaints of an attempt's ranks say of who is waiting, and for whom."""

import re
from collections import Counter, defaultdict

from logsearch.runs.statements import Statement

_GROUP = re.compile(r"\[PG (?:ID )?(?P<id>\d+)(?: PG GUID (?P<guid>\w+))?")
_RANK = re.compile(r"Rank (\d{1,7})\]|store based barrier on rank: (\d{1,7})")
_WAITING = re.compile(r"SeqNum=(\d{1,18})|(?:at NCCL work|at work(?: sequence id)?): (\d{1,18})")
_STATUS = re.compile(
    r"(?i)last enqueued (?:NCCL )?work: (-?\d{1,20}), last completed (?:NCCL )?work: (-?\d{1,20})"
)
_NAMED = re.compile(
    r"Ranks? ((?:\d{1,7}, )*\d{1,7}) failed to pass monitoredBarrier|\[missing ranks: ((?:\d{1,7}, )*\d{1,7})"
)
_NOT_WAITING = re.compile(r"dump signal|signal from another rank|watchdog got stuck|Heartbeat monitor")
_DEFAULT_GROUP = "0"
_MOST = 10**11  # collectives; a larger count is memory that was never set
_CLOSE = 100


def named_ranks(text: str) -> set[int]:
    """The ranks that a message itself says are missing."""
    named = _NAMED.search(text)
    return set(map(int, (named[1] or named[2]).split(","))) if named else set()


def laggards(counts: dict[int, int]) -> set[int]:
    """The ranks with the least count, unless they are most of them."""
    least = min(counts.values(), default=0)
    behind = {rank for rank, count in counts.items() if count == least}
    return behind if 2 * len(behind) <= len(counts) else set()


class Waits:
    def __init__(self) -> None:
        self.waiting: set[int] = set()  # ranks that gave up on a collective
        self.cut_off: set[int] = set()  # ranks that lost a connection
        self.unclear: set[int] = set()  # ranks whose counters are unset, or garbage
        self.named: set[int] = set()
        self._stuck_at: dict[int, int] = {}  # the collective that each waits in
        self._members: dict[str, dict[int, int]] = defaultdict(dict)  # global ranks, by group and rank in it
        self._status: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)  # by group, then rank

    def add(self, hit: Statement) -> None:
        """Reads a message of a timeout."""
        self.named |= named_ranks(hit.text)
        found = _GROUP.search(hit.text)
        group = (found["guid"] or found["id"]) if found else _DEFAULT_GROUP
        rank = hit.rank
        if stated := _RANK.search(hit.text):
            within = int(stated[1] or stated[2])
            if group == _DEFAULT_GROUP:
                rank = within if rank is None else rank  # there, a group rank is the global one
            elif rank is not None and found and found["guid"]:
                self._members[group][within] = rank
        if rank is None:
            return
        status = _STATUS.search(hit.text)
        if status and 0 <= int(status[2]) <= int(status[1]) < _MOST:
            self._status[group].setdefault(rank, (int(status[1]), int(status[2])))
        elif status:
            self.unclear.add(rank)
        if waiting := _WAITING.search(hit.text):
            self._stuck_at.setdefault(rank, int(waiting[1] or waiting[2]))
        # A rank that was only told of the timeout, and has nothing in flight, is waiting for nobody.
        if not _NOT_WAITING.search(hit.text) or (status and status[1] != status[2]):
            self.waiting.add(rank)

    def gaps(self) -> set[int]:
        """The silent members of the smaller groups that timed out, where the others are evenly spaced."""
        gaps = set()
        for members in self._members.values():
            low, high = min(members), max(members)
            stride = (members[high] - members[low]) // (high - low or 1)
            if stride > 0 and high < 2 * len(members):
                whole = range(members[low] - low * stride, members[high] + 1, stride)
                if whole.start >= 0 and all(whole[within] == rank for within, rank in members.items()):
                    gaps |= set(whole)
        return gaps - self.waiting - self.unclear

    def behind(self) -> set[int]:
        """Ranks that have not issued the collective that the others of their group wait in."""
        if not self._status:
            # These messages name no group, and groups count apart. A group has several ranks, so a far lower number
            # is in another group's count, unless one rank alone has it.
            counts = Counter(self._stuck_at.values())
            usual = max(counts, key=lambda at: (counts[at], at), default=0)
            close = {rank: at for rank, at in self._stuck_at.items() if at >= usual - _CLOSE}
            far = self._stuck_at.keys() - close.keys()
            return laggards(close) or (far if len(far) == 1 and len(counts) == 2 else set())
        behind = set()
        for ranks in self._status.values():
            completed = {rank: counts[1] for rank, counts in ranks.items()}
            awaited = max((done + 1 for queued, done in ranks.values() if queued > done), default=-1)
            late = {rank for rank, (queued, _) in ranks.items() if queued < awaited}
            behind |= late or laggards(completed)
        return behind
