"""The records that tell where one launch of a job ends and the next begins."""

import re
from enum import Flag, auto
from typing import NamedTuple

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import MARKERS, Message, Role, messages
from logsearch.formats.remembering import remember, template_of
from logsearch.runs.statements import Statement

HEAD = 400
"""Markers are looked for in this many characters of a record."""

# No rank can print these until every rank has started.
_RESULT = re.compile(r"(?i)(?<![a-z])(?:loss|ppl|train_time)['\"]?(?: ?[:=] *| +)['\"]?(?:-?\d+\.\d|nan)")
_VARYING = re.compile(r"[\d\s]+")
_EXCEPTION = re.compile(r"(?:^|[ :.])(?:[A-Z]\w{0,60}(?:Error|Exception): |KeyboardInterrupt$)")


class Sign(Flag):
    """What a record shows of the launch that printed it."""

    PROGRESS = auto()
    ENDED = auto()
    EXCEPTION = auto()
    HYPERPARAMETER = auto()
    AFTERMATH = PROGRESS | ENDED | EXCEPTION  # of a launch that is under way or over


_SIGNS = {Role.PROGRESS: Sign.PROGRESS, Role.ENDED: Sign.ENDED, Role.HYPERPARAMETER: Sign.HYPERPARAMETER}


def shape_of(said: Statement) -> str:
    """What stays the same when a program is run again."""
    return _VARYING.sub("", said.own[:HEAD])[:48]


def has_words(said: Statement) -> bool:
    return sum(map(str.isalpha, said.own[:HEAD])) > 3


class Marker(NamedTuple):
    line: int
    text: str
    kind: Message
    role: Role
    detail: str | None  # markers of one kind are unrelated where this differs
    time: float | None
    task: int  # from `srun --label`, or ABSENT

    @property
    def starts(self) -> bool:
        """Whether it is printed only as a launch begins."""
        return self.role in (Role.LAUNCH, Role.COMMAND, Role.START, Role.BENCHMARK)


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
        self._shown: dict[bytes, tuple[Sign, bool]] = {}

    def signs(self, statement: Statement) -> Sign:
        text = statement.own[:HEAD]
        if (shown := self._shown.get(template := template_of(statement.own))) is None:
            step, total, points = statement.says("step", "total", "points")
            counts = total >= 0 or (step >= 0 and points > 0)
            generic = Sign.PROGRESS if counts or _RESULT.search(text) else Sign(0)
            generic |= Sign.EXCEPTION if _EXCEPTION.search(text) else Sign(0)
            shown = remember(self._shown, template, (generic, self._signs.may_match(text)))
        found, may_match = shown
        for known, _ in self._signs.matching(text) if may_match else ():
            for role in _SIGNS.keys() & known.roles:
                found |= _SIGNS[role]
        return found

    def may_mark(self, statement: Statement) -> bool:
        """Whether any record of its template may be a marker."""
        return self._markers.may_match(statement.own[:HEAD])

    def marker(self, statement: Statement) -> Marker | None:
        text = statement.own[:HEAD]
        if not (matched := self._markers.matching(text)):
            return None
        kind, found = min(matched, key=lambda each: self._orders[each[0]]) if matched[1:] else matched[0]
        role, detail = (
            MARKERS[self._orders[kind][1]],
            found["detail"] if "detail" in found.re.groupindex else None,
        )
        return Marker(statement.line, text, kind, role, detail, statement.clock, *statement.says("task"))
