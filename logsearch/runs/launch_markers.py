"""The records that tell where one launch of a job ends and the next begins."""

import re
from datetime import datetime
from enum import Flag, auto
from functools import lru_cache
from time import gmtime
from typing import NamedTuple

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import MARKERS, Message, Role, messages

HEAD = 400
"""Markers are looked for in this many characters of a record."""

_REMEMBERED = 4096

# No rank can print these until every rank has started.
_PROGRESS = re.compile(
    r"(?i:(?<![a-z])(?:loss|ppl|train_time)['\"]?(?: ?[:=] *| +)['\"]?(?:-?\d+\.\d|nan))"
    r"|(?i:\b(?:step|iter|iteration)[ :=]+\[?\d+ ?(?:/ *\d+|\|))"
)
_EXCEPTION = re.compile(r"(?:^|[ :.])(?:[A-Z]\w{0,60}(?:Error|Exception): |KeyboardInterrupt$)")

ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
"""Logs repeat a few messages with other numbers, so what is worked out for one is kept under its zeroed text."""

_LABEL = re.compile(r" *(\d+): ")
_EPOCH_TIME = re.compile(r'"time_ms": (\d+)\d{3}\b|:::MLL (\d+)')
_STAMP = re.compile(r"(\d\d?)[-/]?(\d\d)[ T_](\d\d):(\d\d):(\d\d)")


class Sign(Flag):
    """What a record shows of the launch that printed it."""

    PROGRESS = auto()
    ENDED = auto()
    EXCEPTION = auto()
    HYPERPARAMETER = auto()
    AFTERMATH = PROGRESS | ENDED | EXCEPTION  # of a launch that is under way or over


_SIGNS = {Role.PROGRESS: Sign.PROGRESS, Role.ENDED: Sign.ENDED, Role.HYPERPARAMETER: Sign.HYPERPARAMETER}


class Marker(NamedTuple):
    line: int
    text: str
    kind: Message
    role: Role
    detail: str | None  # markers of one kind are unrelated where this differs
    time: float | None
    task: str | None  # the `srun --label` prefix

    @property
    def starts(self) -> bool:
        """Whether it is printed only as a launch begins."""
        return self.role in (Role.LAUNCH, Role.COMMAND, Role.START, Role.BENCHMARK)


@lru_cache(maxsize=256)
def _since_new_year(month: int, day: int, hour: int, minute: int, second: int) -> float:
    return (datetime(2000, month, day, hour, minute, second) - datetime(2000, 1, 1)).total_seconds()


def clock(text: str) -> float | None:
    """A record's time in seconds, less its year and zone: enough to tell how far apart two records are."""
    try:
        if found := _EPOCH_TIME.search(text, 0, 120):
            return _since_new_year(*gmtime(int(found[1] or found[2]))[1:6])
        found = _STAMP.search(text, 0, 120)
        return _since_new_year(*map(int, found.groups())) if found else None
    except (ValueError, OverflowError, OSError):
        return None


class Markers:
    """Reads records by what some formats say of launches."""

    def __init__(self, files: tuple[FormatFile, ...]) -> None:
        self._markers, self._signs = messages(files, *MARKERS), messages(files, *_SIGNS)
        self.queries = self._markers.queries
        self.deaths = messages(files, Role.WORKER_DIED)
        self.decisions = messages(files, Role.GAVE_UP, Role.RESTART)
        """What a launcher says that it will do about a death."""
        self._shown: dict[bytes, tuple[Sign, bool]] = {}

    def signs(self, text: str) -> Sign:
        zeroed = text.encode().translate(ZEROED)
        if zeroed not in self._shown:
            if len(self._shown) == _REMEMBERED:
                self._shown.clear()
            generic = Sign.PROGRESS if _PROGRESS.search(text) else Sign(0)
            generic |= Sign.EXCEPTION if _EXCEPTION.search(text) else Sign(0)
            self._shown[zeroed] = generic, self._signs.may_match(text)
        found, may_match = self._shown[zeroed]
        for known, _ in self._signs.matching(text) if may_match else ():
            for role in _SIGNS.keys() & known.roles:
                found |= _SIGNS[role]
        return found

    def marker(self, line: int, text: str) -> Marker | None:
        text = text[:HEAD]
        if not (matched := self._markers.matching(text)):
            return None
        kind, found = min(
            matched,
            key=lambda each: (each[0].entry.file.built_in, MARKERS.index(each[0].role_among(MARKERS))),
        )
        detail, label = found.groupdict().get("detail"), _LABEL.match(text)
        return Marker(
            line, text, kind, kind.role_among(MARKERS), detail, clock(text), label[1] if label else None
        )
