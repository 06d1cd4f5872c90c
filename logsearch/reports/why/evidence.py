"""Keeps the records of one attempt that bear on its outcome, in bounded memory however often they repeat."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.reports.why.signatures import EXCEPTION, FATAL, RAISED, Signature, shortened
from logsearch.reports.why.tracebacks import Fate, Traceback
from logsearch.reports.why.waits import Waits
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File

KEPT = 32  # of each kind of record in a file, this many of the first and as many of the last
_KINDS = 100
_SCHEDULED = ("time_limit", "preemption")
_OWN = ("exit", "exception")  # echoes of what went wrong within one rank
_WORD = re.compile(r"\b[A-Za-z]+\b")


class Event(NamedTuple):
    file: File
    hit: Statement
    signature: Signature
    traceback: Traceback | None = None

    @property
    def role(self) -> Role:
        return self.signature.role

    @property
    def line(self) -> int:
        return self.hit.line

    @property
    def start(self) -> int:
        """Its first line, which for an exception is that of its traceback."""
        return self.traceback.lines[0][0].line if self.traceback else self.line

    @property
    def kind(self) -> tuple[Signature, str]:
        """What repeats of one error share."""
        named = self.signature is EXCEPTION and RAISED.search(self.hit.text)
        return self.signature, named["name"] if named else ""

    @property
    def gist(self) -> list[str]:
        """The first words of an exception's message, which tell apart two errors of one class."""
        named = self.signature is EXCEPTION and RAISED.search(self.hit.text)
        return _WORD.findall(self.hit.text, named.end(), named.end() + 200)[:2] if named else []

    @property
    def uncaught(self) -> bool:
        return self.traceback is not None and self.traceback.fate in (Fate.UNCAUGHT, Fate.FATAL)

    @property
    def fatal(self) -> bool:
        """Whether it shows that a process ended."""
        return self.role in FATAL or self.uncaught

    @property
    def sufficient(self) -> bool:
        """Whether it is an end that no earlier error is needed to explain."""
        if self.role is Role.STOP:
            return self.signature.cause in _SCHEDULED
        return self.fatal and self.role in (Role.CAUSE, Role.CRASH, Role.VERDICT)

    @property
    def vague(self) -> bool:
        """Whether it tells of a signal, and not why that was sent."""
        return self.signature.cause == "signal"


@dataclass
class Repeats:
    count: int = 0
    first: list[Event] = field(default_factory=list)
    last: deque[Event] = field(default_factory=lambda: deque(maxlen=KEPT))
    ranks: dict[int, tuple[int, list[str]]] = field(default_factory=dict)  # the last line and gist of each


class Evidence:
    def __init__(self) -> None:
        self.files: dict[File, dict[tuple[Signature, str], Repeats]] = {}
        self.speakers: dict[File, set[str]] = defaultdict(set)
        self.waits = Waits()

    def add(self, file: File, hit: Statement, signature: Signature) -> None:
        hit = shortened(hit)
        event = Event(file, hit, signature)
        kinds, kind = self.files.setdefault(file, {}), event.kind
        if kind not in kinds:
            kind = kind if len(kinds) < _KINDS else (kind[0], "")
            kinds.setdefault(kind, Repeats())
        self.speakers[file].add(hit.speaker)
        repeats = kinds[kind]
        repeats.count += 1
        (repeats.first if repeats.count <= KEPT else repeats.last).append(event)
        if hit.rank is not None:
            repeats.ranks[hit.rank] = hit.line, event.gist
        if signature.role in (Role.ECHO, Role.LINK) and signature.cause not in _OWN and hit.rank is not None:
            self.waits.cut_off.add(hit.rank)

    def events(self, file: File) -> list[Event]:
        kept = (
            event
            for repeats in self.files.get(file, {}).values()
            for event in (*repeats.first, *repeats.last)
        )
        return sorted(kept, key=lambda event: event.line)

    def repeats(self, event: Event) -> Repeats:
        return self.files.get(event.file, {}).get(event.kind) or Repeats()

    def ranks_with(self, event: Event) -> set[int]:
        """The ranks that printed the same error, from this record on."""
        ranks, own = set(), event.gist
        for file, kinds in self.files.items():
            for rank, (line, gist) in kinds.get(event.kind, Repeats()).ranks.items():
                if gist == own and (file != event.file or line >= event.line):
                    ranks.add(rank)
        return ranks
