"""Reads one attempt's NCCL lines into members: each is one process's part in one communicator.

Most lines name no communicator. During init they belong to the one that their thread is setting up. Links made
later, as they are by default from NCCL 2.22, go to the process's newest communicator that they fit.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from logsearch.columns import OLD_SHM
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.run import RunData
from logsearch.runs.statements import Statement
from logsearch.runs.stretch import Lines

INIT_QUERIES = ("NCCL INFO nranks Init START", "NCCL INFO nranks Init COMPLETE")
QUERIES = (
    *INIT_QUERIES,
    *(
        f"NCCL INFO {words}"
        for words in ("Channel", "Ring via", "coll channels", "Connected all", "Using network")
    ),
    *("NCCL version", "RCCL version"),
)

_NUMBER = r"\d{1,9}"
_INFO = " NCCL INFO "
_GLUED = lazy_regex(rf"(?<![\w.-])([\w.-]{{1,255}}):({_NUMBER}):({_NUMBER}) \[({_NUMBER})\]{_INFO}")
_VERSION = lazy_regex(r"[NR]CCL version:? ?:? ?(\d+\.\d+[\w.+-]*)")
_INIT = lazy_regex(
    rf"comm (?P<pointer>0x[0-9a-f]+) rank (?P<rank>{_NUMBER}) nranks (?P<size>\d{{1,7}}) cudaDev (?P<device>{_NUMBER})"
    r"(?P<rest>.{0,300}?)- Init (?P<phase>START|COMPLETE)"
)
_DETAIL = lazy_regex(r"(commId|parent|splitCount|childCount|color) (-?\w+)")
_LINK = lazy_regex(
    rf"(?:Channel|Ring) ({_NUMBER})(?:/(\d))? : ({_NUMBER})\[\w+\] -> ({_NUMBER})\[\w+\] (?:\[(send|receive)\] )?"
    r"via (direct shared memory|P2P/direct pointer|SHM|[A-Za-z0-9]+/[\w -]*?(?=[^\w -]| \[|\s*$| comm ))"
    r"(?:.* comm (0x[0-9a-f]+))?"
)
_LISTING = lazy_regex(
    rf"Channel ({_NUMBER})(?:/({_NUMBER}))? :((?: +{_NUMBER}){{1,5000}}) *(\.\.\.)?\s*(?:$|\\n|\"|\[repeated )"
)
_CHANNELS = lazy_regex(rf"({_NUMBER}) coll channels")


class Link(NamedTuple):
    channel: int
    for_rings: bool  # false for the connections of send and receive calls
    source: int
    target: int
    receiving: bool
    transport: str


class Listing(NamedTuple):
    channel: int
    channels: int | None
    ranks: list[int]


Fact = Link | Listing | int | str
"""A link, a ring as rank 0 lists it, the number of channels, or the "rings" or "trees" of "Connected all"."""


@dataclass(eq=False)
class Member:
    host: str
    pid: int
    device: int
    pointer: str
    rank: int
    size: int
    hit: Statement  # its first Init line
    id: str | None
    parent: "Member | None"
    color: str | None
    ordinal: int  # how many of its kind the process had made before it
    complete: bool = False
    channels: int | None = None
    transports: Counter[str] = field(default_factory=Counter)
    listings: dict[int, list[int]] = field(default_factory=dict)
    ring_next: dict[int, int] | None = None  # by channel, once "Connected all rings" is seen
    first_next: dict[int, int] = field(
        default_factory=dict
    )  # the first outgoing links since a "Connected all"

    def learn(self, fact: Fact) -> None:
        if isinstance(fact, Link):
            self.transports[fact.transport] += 1
            if fact.for_rings and not fact.receiving and fact.source == self.rank:
                self.first_next.setdefault(fact.channel, fact.target)
        elif isinstance(fact, Listing):
            self.listings[fact.channel] = fact.ranks
            self.channels = self.channels or fact.channels
        elif isinstance(fact, int):
            self.channels = fact
        else:
            if fact == "rings" and self.ring_next is None:
                self.ring_next = self.first_next
            self.first_next = {}

    def fits(self, link: Link) -> bool:
        writer = link.target if link.receiving else link.source
        return writer == self.rank and max(link.source, link.target) < self.size


@lru_cache(1 << 14)
def _fact(message: str) -> tuple[Fact, str | None] | None:
    """What a line says, and the communicator's pointer where it has one, as RCCL's links do."""
    if found := _LINK.match(message):
        channel, connection, source, target, direction, transport, pointer = found.groups()
        transport = "SHM" if transport == OLD_SHM else transport
        link = Link(
            int(channel),
            connection in (None, "0"),
            int(source),
            int(target),
            direction == "receive",
            transport,
        )
        return link, pointer
    if found := _LISTING.match(message):
        ranks = list(map(int, found[3].split()))
        # A listing that ends in dots may have been cut inside its last number.
        return Listing(
            int(found[1]), int(found[2]) if found[2] else None, ranks[:-1] if found[4] else ranks
        ), None
    if found := _CHANNELS.match(message):
        return int(found[1]), None
    if message.startswith(("Connected all rings", "Connected all trees")):
        return message[14:19], None
    return None


class _Process:
    """One process's use of one device."""

    def __init__(self) -> None:
        self.members: list[Member] = []
        self.by_pointer: dict[str, Member] = {}
        self.made: Counter[object] = Counter()
        self.starting: dict[int, Member] = {}  # by thread
        self.announces = False  # whether it prints Init START
        # Without Init START, a thread's lines wait for its Init COMPLETE. Each has its owner should none come.
        self.pending: dict[int, list[tuple[Fact, Member | None]]] = defaultdict(list)
        self.linking: dict[int, Member] = {}  # by thread

    def owner(self, thread: int, fact: Fact) -> Member | None:
        current = self.linking.get(thread)
        if isinstance(fact, Link) and not (current and current.fits(fact)):
            fitting = [member for member in self.members[:-65:-1] if member.fits(fact)]
            # A channel's ring is connected once, so a link for rings suits a communicator that lacks them.
            lacking = (member for member in fitting if member.ring_next is None and fact.for_rings)
            if current := next(lacking, fitting[0] if fitting else None):
                self.linking[thread] = current
        elif isinstance(fact, str):
            self.linking.pop(thread, None)
        return current


class Members:
    def __init__(self) -> None:
        self.versions: dict[str | None, str] = {}  # by host, where the line has one
        self.networks: dict[tuple[str, int], str] = {}  # by process
        self._processes: dict[tuple[str, int, int], _Process] = defaultdict(_Process)
        self._all: list[Member] = []

    def add(self, hit: Statement, own: str, host: str | None, pid: int, device: int) -> None:
        """Takes a statement, with its own text and the fields that it states."""
        before, marked, rest = own.partition(_INFO)
        if "CCL version" in before and (version := _VERSION.search(before)):
            self.versions.setdefault(None, version[1])
        if not marked or len(own) >= 1 << 20:
            return
        thread = before.rpartition(" [")[0].rpartition(":")[2]
        if _INFO in rest or " NCCL " in before or device < 0:
            # Several lines are glued together, and the stored parse tells only who wrote the first.
            parts = _GLUED.split(own)
            for host, *numbers, message in (parts[at : at + 5] for at in range(1, len(parts), 5)):
                self._read(hit, host, int(numbers[0]), int(numbers[1]), int(numbers[2]), message)
        elif thread.isdecimal() and len(thread) < 10 and pid >= 0 and host:
            self._read(hit, host, pid, int(thread), device, rest)

    def _read(self, hit: Statement, host: str, pid: int, thread: int, device: int, message: str) -> None:
        if told := _fact(message):
            fact, pointer = told
            process = self._processes[host, pid, device]
            if member := process.by_pointer.get(pointer or "") or process.starting.get(thread):
                member.learn(fact)
            elif not process.announces:
                process.pending[thread].append((fact, process.owner(thread, fact)))
            elif member := process.owner(thread, fact):
                member.learn(fact)
        elif init := _INIT.search(message):
            self._init(hit, host, pid, thread, init)
        elif message.startswith("Using network "):
            self.networks[host, pid] = message.removeprefix("Using network ").strip()
        elif version := _VERSION.search(message):
            self.versions.setdefault(host, version[1])

    def _init(self, hit: Statement, host: str, pid: int, thread: int, init: re.Match[str]) -> None:
        rank, size, device = int(init["rank"]), int(init["size"]), int(init["device"])
        if rank >= size:
            return
        process = self._processes[host, pid, device]
        member = process.by_pointer.get(init["pointer"])
        if init["phase"] == "START" or not member or member.complete:  # a freed pointer is often used again
            details = dict(_DETAIL.findall(init["rest"]))
            parent, color = process.by_pointer.get(details.get("parent", "")), details.get("color")
            # All of a parent's ranks split together, but those left out print nothing. PyTorch leaves ranks out,
            # and its colours are hashes of those that it keeps.
            kind = (parent, color if len(color or "") > 5 else None) if parent else size
            count = details.get("splitCount") or details.get("childCount") or ""
            ordinal = int(count) if count.isdigit() else process.made[kind]
            process.made[kind] += 1
            member = Member(
                host,
                pid,
                device,
                init["pointer"],
                rank,
                size,
                hit,
                details.get("commId"),
                parent,
                color,
                ordinal,
            )
            process.members.append(member)
            process.by_pointer[member.pointer] = member
            self._all.append(member)
        if init["phase"] == "START":
            process.announces = True
            process.starting[thread] = member
        else:
            member.complete = True
            process.starting.pop(thread, None)
            for fact, _ in process.pending.pop(thread, ()):
                member.learn(fact)

    def finish(self) -> list[Member]:
        """All members, each after the one that it was split from."""
        for process in self._processes.values():
            for facts in process.pending.values():
                # A thread that lists rings, or connects them, was making a communicator that it never finished.
                if all(isinstance(fact, Link) for fact, _ in facts):
                    for fact, owner in facts:
                        if owner:
                            owner.learn(fact)
            process.pending.clear()
        return self._all


def members_in(data: RunData, lines: Lines, queries: Sequence[str] = QUERIES) -> Members:
    members = Members()
    for batch in data.mentions(queries, lines):
        texts = (text.decode("utf-8", "replace") for text in batch.own_texts())
        hosts = (
            data.fields.strings[number] if number >= 0 else None
            for number in batch.field("own_host").tolist()
        )
        for each in zip(batch, texts, hosts, batch["pid"].tolist(), batch["device"].tolist(), strict=True):
            members.add(*each)
    return members
