"""The records that tell where one launch of a job ends and the next begins."""

import re
from collections import defaultdict
from collections.abc import Iterable
from enum import Flag, auto
from functools import reduce
from itertools import count
from operator import or_
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT
from logsearch.formats.files import FormatFile
from logsearch.formats.messages import MARKERS, Message, Role, messages
from logsearch.formats.remembering import template_of, without_numbers
from logsearch.runs.arrow_columns import Column
from logsearch.runs.bars import FULL_BAR
from logsearch.runs.by_template import ByTemplate
from logsearch.runs.statements import Spoken, Statement
from logsearch.runs.times import seconds_of_year

HEAD = 400
"""Markers are looked for in this many characters of a record."""

TOGETHER = 3
"""Seconds between two markers of a kind. No job ends and starts again this fast."""

_MOMENT = TOGETHER * 1_000_000
_STARTS = (Role.LAUNCH, Role.COMMAND, Role.START, Role.BENCHMARK)
_REPEATED = (*_STARTS, Role.HINT)
_COLUMNS = ("own_minute", "own_micros", "task")
_FULL_BAR = template_of(FULL_BAR)

# No rank can print these until every rank has started.
_RESULT = re.compile(r"(?i)(?<![a-z])(?:loss|ppl|train_time)['\"]?(?: ?[:=] *| +)['\"]?(?:-?\d+\.\d|nan)")
_EXCEPTION = re.compile(r"(?:^|[ :.])(?:[A-Z]\w{0,60}(?:Error|Exception): |KeyboardInterrupt$)")


class Sign(Flag):
    """What a record shows of the launch that printed it."""

    PROGRESS = auto()
    ENDED = auto()
    EXCEPTION = auto()
    HYPERPARAMETER = auto()
    FULL_BAR = auto()
    AFTERMATH = PROGRESS | ENDED | EXCEPTION  # of a launch that is under way or over


NO_SIGN = Sign(0)
_SIGNS = {Role.PROGRESS: Sign.PROGRESS, Role.ENDED: Sign.ENDED, Role.HYPERPARAMETER: Sign.HYPERPARAMETER}


def shape_of(said: Statement) -> str:
    """What stays the same when a program is run again."""
    return without_numbers(said.own[:HEAD])[:48]


def has_words(said: Statement) -> bool:
    return sum(map(str.isalpha, said.own[:HEAD])) > 3


class Marker(NamedTuple):
    """One record, or a burst of them: the ranks of a launch all print the same at once."""

    line: int
    last_line: int
    text: str  # but for its digits, where they make no difference
    kind: Message
    role: Role
    detail: str | None  # markers of one kind are unrelated where this differs
    time: float | None
    tasks: frozenset[int]  # from `srun --label`, or ABSENT

    @property
    def starts(self) -> bool:
        """Whether it is printed only as a launch begins."""
        return self.role in _STARTS


_Meaning = tuple[str, Message, Role, str | None]
"""A marker's text, kind, role and detail."""


class Markers:
    """Reads records by what some formats say of launches."""

    def __init__(self, files: tuple[FormatFile, ...]) -> None:
        self._markers, self._signs = messages(files, *MARKERS), messages(files, *_SIGNS)
        self.queries = self._markers.queries
        self._orders = {
            kind: (kind.entry.file.built_in, MARKERS.index(kind.role_among(MARKERS)))
            for kind in self._markers.all
        }
        self.deaths = messages(files, Role.WORKER_DIED)
        self.fallout = messages(files, Role.LINK, Role.TIMEOUT, Role.ECHO, Role.EXIT)
        self.decisions = messages(files, Role.GAVE_UP, Role.RESTART)
        """What a launcher says that it will do about a death."""
        self.signs = ByTemplate(self._signs_of, lambda said: self._signs.varies(said.own[:HEAD]))
        self._meanings = ByTemplate(self._meaning, self._digits_matter)

    def _signs_of(self, said: Statement) -> Sign:
        text, (step, total, points) = said.own[:HEAD], said.says("step", "total", "points")
        signs = [Sign.PROGRESS] if total >= 0 or (step >= 0 and points > 0) or _RESULT.search(text) else []
        signs += [Sign.EXCEPTION] if _EXCEPTION.search(text) else []
        signs += [Sign.FULL_BAR] if _FULL_BAR in template_of(text) else []
        signs += [
            _SIGNS[role] for known, _ in self._signs.matching(text) for role in _SIGNS.keys() & known.roles
        ]
        return reduce(or_, signs, NO_SIGN)

    def _meaning(self, said: Statement) -> _Meaning | None:
        if not (matched := self._markers.matching(text := said.own[:HEAD])):
            return None
        kind, found = min(matched, key=lambda each: self._orders[each[0]])
        return text, kind, MARKERS[self._orders[kind][1]], found.groupdict().get("detail")

    def _digits_matter(self, said: Statement) -> bool:
        meaning = self._meaning(said)
        telling = meaning is not None and (meaning[2] not in _REPEATED or meaning[3] is not None)
        return telling or self._markers.varies(said.own[:HEAD])

    def among(self, blocks: Iterable[Spoken]) -> list[Marker]:
        """Those of one file, given all its statements that may be one."""
        numbers: dict[_Meaning | None, int] = defaultdict(count(1).__next__, {None: 0})
        parts = []
        for spoken in blocks:
            own = np.array(list(map(numbers.__getitem__, self._meanings.column(spoken)(range(len(spoken))))))
            if own.any():
                parts.append(np.array([own, spoken.lines, *map(spoken.__getitem__, _COLUMNS)])[:, own > 0])
        return _bursts(list(filter(None, numbers)), np.hstack(parts)) if parts else []


def _bursts(meanings: list[_Meaning], table: Column) -> list[Marker]:
    """Joins neighbours of one kind that have the same moment, or no time and no line between them."""
    which, lines, minutes, micros, tasks = table
    kinds: dict[object, int] = defaultdict(count(1).__next__)
    own = np.array([0, *(kinds[kind, detail] * (role in _REPEATED) for _, kind, role, detail in meanings)])[
        which
    ]
    keys = np.array(
        [own, minutes, np.where(minutes == ABSENT, lines - np.arange(len(lines)), micros // _MOMENT)]
    )
    starts = np.flatnonzero(np.append(True, np.diff(keys).any(axis=0)) | (own == 0))
    stops, labels, markers = np.append(starts[1:], len(lines)), tasks.tolist(), []
    bursts = np.vstack([table[:4, starts], lines[stops - 1], starts, stops])
    for number, line, minute, micro, last, start, stop in bursts.T.tolist():
        (text, kind, role, detail), time = meanings[number - 1], seconds_of_year(minute, micro)
        markers.append(Marker(line, last, text, kind, role, detail, time, frozenset(labels[start:stop])))
    return markers
