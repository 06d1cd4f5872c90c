"""Joins the members that different processes print into communicators, and follows their rings."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from logsearch.runs.tools.nccl.members import Member


@dataclass(eq=False)
class Communicator:
    size: int
    parent: "Communicator | None"
    members: dict[int, Member] = field(default_factory=dict)  # by rank within it

    @property
    def first(self) -> Member:
        return self.members[min(self.members)]

    @property
    def complete(self) -> list[int]:
        return sorted(rank for rank, member in self.members.items() if member.complete)

    @property
    def missing(self) -> list[int]:
        return sorted(set(range(self.size)).difference(self.complete))

    @property
    def absent(self) -> list[int]:
        """The ranks that printed no line of its init."""
        return sorted(set(range(self.size)).difference(self.members))

    @property
    def unlogged(self) -> list[int]:
        """The absent ranks, if they must have begun, since others completed. One that the rest wait for is stuck."""
        announced = any("Init START" in member.hit.text for member in self.members.values())
        awaited = len(self.absent) == 1 and len(self.missing) > 1
        return self.absent if announced and self.complete and not awaited else []

    @property
    def channels(self) -> int | None:
        counts = [member.channels for member in self.members.values() if member.channels]
        return max(counts, default=len(self.first.listings) or None)

    @property
    def transports(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for member in self.members.values():
            total.update(member.transports)
        return total

    def _ring(self, channel: int) -> list[int]:
        """Rank 0's listing, continued along the links. It is short of `size` where a link is not in the log."""
        ring = list(self.first.listings.get(channel) or [0])
        seen = set(ring)
        while len(ring) < self.size and (member := self.members.get(ring[-1])):
            links = member.first_next if member.ring_next is None else member.ring_next
            following = links.get(channel)
            if following is None or following in seen:
                break
            ring.append(following)
            seen.add(following)
        return ring

    @property
    def rings(self) -> list[list[int]]:
        """A ring for each channel, or none if the log tells nothing of them."""
        rings = [self._ring(channel) for channel in range(min(self.channels or 0, 1024))]
        return rings if any(len(ring) > 1 for ring in rings) else []


def _position(member: Member) -> tuple[bool, int, str, int]:
    return member.hit.rank is None, member.hit.rank or 0, member.host, member.device


def communicators(members: list[Member]) -> list[Communicator]:
    """The communicators, in the order in which they first appear.

    Members are joined by their commId, or for a split by its parent, number and colour. Before NCCL 2.16 there is
    neither, so a process's n-th communicator of a size is joined with the others' n-th. Where that leaves several
    members of one rank, they are dealt out in order of global rank, which is right for tensor, pipeline and data
    parallel groups.
    """
    owners: dict[Member, Communicator] = {}
    waiting = members
    while waiting:
        groups: dict[Hashable, list[Member]] = defaultdict(list)
        later = []
        for member in waiting:
            if member.parent and member.parent not in owners:
                later.append(member)
            elif member.parent:
                groups[owners[member.parent], member.ordinal, member.color, member.size].append(member)
            elif member.id:
                groups[member.id, member.color, member.size].append(member)
            else:
                groups[member.ordinal, member.size].append(member)
        for group in groups.values():
            _deal(group, owners)
        waiting = later
    return list(dict.fromkeys(owners[member] for member in members))


def _deal(group: list[Member], owners: dict[Member, Communicator]) -> None:
    # A place that is taken twice was taken by a later launch.
    launches: Counter[object] = Counter()
    order = []
    for member in group:
        place = member.rank, _position(member)
        order.append((launches[place], _position(member)))
        launches[place] += 1
    made: list[Communicator] = []
    dealt: Counter[int] = Counter()
    for _, member in sorted(zip(order, group, strict=True), key=lambda pair: pair[0]):
        if dealt[member.rank] == len(made):
            made.append(Communicator(member.size, owners[member.parent] if member.parent else None))
        owners[member] = made[dealt[member.rank]]
        owners[member].members[member.rank] = member
        dealt[member.rank] += 1
