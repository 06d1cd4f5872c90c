"""What the complaints of an attempt's ranks say of who is waiting, and for whom."""

from collections import Counter, defaultdict

MISMATCH = "collective_mismatch"

_DEFAULT_GROUP = "0"
_MOST = 10**11  # collectives; a larger count is memory that was never set
_CLOSE = 100


def named_ranks(said: dict[str, str], group: str = "missing") -> set[int]:
    """The ranks that a message itself says are missing, or that it lists in another group."""
    return {int(rank[:9]) for rank in said.get(group, "").replace(",", " ").split() if rank.isdecimal()}


def minority(calls: dict[int, str]) -> set[int] | None:
    """The ranks that did not call what most did. None if all agree, and empty if there is no majority."""
    counts = Counter(calls.values())
    if len(counts) < 2:
        return None
    [(usual, count)] = counts.most_common(1)
    return {rank for rank, call in calls.items() if call != usual} if 2 * count > len(calls) else set()


def _number(said: dict[str, str], name: str) -> int | None:
    text = said.get(name, "")
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 30 else None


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
        self._calls: dict[int, str] = {}  # the operation that each waits in
        self._disputes: set[tuple[int, int]] = set()  # pairs of ranks that found their collectives to differ
        self._stuck_at: dict[int, int] = {}  # the collective that each waits in
        self._members: dict[str, dict[int, int]] = defaultdict(dict)  # global ranks, by group and rank in it
        self._status: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)  # by group, then rank

    def add(self, rank: int | None, said: dict[str, str]) -> None:
        """Takes the groups that the `wait` messages find in a message of a timeout."""
        self.named |= named_ranks(said)
        group = said.get("guid") or said.get("group", _DEFAULT_GROUP)
        if (within := _number(said, "member")) is not None:
            if group == _DEFAULT_GROUP:
                rank = within if rank is None else rank  # there, a group rank is the global one
            elif rank is not None and "guid" in said:
                self._members[group][within] = rank
        if within is not None and (other := _number(said, "differing")) is not None:
            self._disputes.add((min(within, other), max(within, other)))
        if rank is None:
            return
        if "operation" in said:
            self._calls.setdefault(rank, said["operation"])
        enqueued, completed = _number(said, "enqueued"), _number(said, "completed")
        if enqueued is not None and completed is not None:
            if 0 <= completed <= enqueued < _MOST:
                self._status[group].setdefault(rank, (enqueued, completed))
            else:
                self.unclear.add(rank)
        if (collective := _number(said, "collective")) is not None:
            self._stuck_at.setdefault(rank, collective)
        # A rank that was only told of the timeout, and has nothing in flight, is waiting for nobody.
        if "told" not in said or enqueued != completed:
            self.waiting.add(rank)

    def differing(self, world: int) -> set[int] | None:
        """As `minority`. Groups count apart, so messages that name none must all have one number, and most ranks."""
        if self._disputes:
            counts = Counter(rank for pair in self._disputes for rank in pair).most_common(2)
            return {counts[0][0]} if counts[1:] and counts[0][1] > counts[1][1] else set()
        together = len({self._stuck_at.get(rank) for rank in self._calls}) == 1 and len(self._members) < 2
        calls = {
            rank: call for rank, call in self._calls.items() if call not in ("SEND", "RECV", "COALESCED")
        }
        return minority(calls) or None if together and 2 * len(calls) > world else None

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
