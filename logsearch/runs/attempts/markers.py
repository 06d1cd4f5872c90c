"""The statements that tell where one launch of a job ends and the next begins."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, ZONELESS
from logsearch.formats.messages import FINISHES, Message, Role, messages
from logsearch.formats.remembering import template_of, without_numbers
from logsearch.runs.events.classify import REPEATED_MARKERS, Classifier
from logsearch.runs.events.roles import HEAD, role_test
from logsearch.runs.events.table import EventTable
from logsearch.runs.events.tracebacks import Part, part_of
from logsearch.runs.lines import FileLines
from logsearch.runs.metrics.bars import FULL_BAR
from logsearch.runs.statements import ByTemplate, Statement
from logsearch.runs.times import seconds_of_year

TOGETHER = 3
"""Seconds between two markers of a kind. No job ends and starts again this fast."""

_FULL_BAR = template_of(FULL_BAR)

# The signs: bits for what a statement shows of the launch that printed it.
TRAINING, ENDED, EXCEPTION, HYPERPARAMETER, FILLED_BAR = (1 << bit for bit in range(5))
AFTERMATH = TRAINING | ENDED | EXCEPTION  # of a launch that is under way or over

shape_of = ByTemplate(lambda said: without_numbers(said.own[:HEAD])[:48])
"""What stays the same when a program is run again."""

has_words = ByTemplate(lambda said: sum(map(str.isalpha, said.own[:HEAD])) > 3)


class Marker(NamedTuple):
    """One statement, or a burst of them: the ranks of a launch all print the same at once."""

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
        return self.role in REPEATED_MARKERS and self.role is not Role.HINT


class Signs:
    """Reads what statements show of their launch. `signs_for` keeps one for each classifier."""

    def __init__(self, classifier: Classifier) -> None:
        self._progress, files = classifier.progress, classifier.files
        self._known = messages(files, Role.ENDED, Role.HYPERPARAMETER)
        self.tells_of_a_death = role_test(files, Role.WORKER_DIED, head=HEAD)
        self.ends = role_test(files, *FINISHES, Role.STOP, Role.CRASH, Role.VERDICT, Role.EXIT, head=HEAD)
        self.fails = role_test(files, Role.STOP, Role.CRASH, Role.VERDICT, Role.EXIT, head=HEAD)
        self.fallout = messages(files, Role.LINK, Role.TIMEOUT, Role.ECHO, Role.EXIT)
        self.tells_of_a_decision = role_test(files, Role.GAVE_UP, Role.RESTART, head=HEAD)
        """What a launcher says that it will do about a death."""
        varying = messages(files, Role.ENDED, Role.HYPERPARAMETER, Role.PROGRESS)
        self.of = ByTemplate(self._signs, lambda said: not varying.blind and varying.varies(said.own[:HEAD]))

    def _signs(self, said: Statement) -> int:
        text = said.own[:HEAD]
        roles = {role for known, _ in self._known.matching(text) for role in known.roles}
        return (
            TRAINING * self._progress.reports_training(said)
            | ENDED * (Role.ENDED in roles)
            | EXCEPTION * (part_of(said) is Part.EXCEPTION)
            | HYPERPARAMETER * (Role.HYPERPARAMETER in roles)
            | FILLED_BAR * (_FULL_BAR in template_of(text))
        )

    def last_with(self, sign: int, lines: FileLines, first: int, last: int) -> Statement | None:
        """The last statement of some lines that shows any of these signs."""
        return next((said for said in lines.backwards(first, last, self.of) if self.of(said) & sign), None)


signs_for = lru_cache(4)(Signs)


def markers_in(table: EventTable) -> Iterator[tuple[int, Marker]]:
    """Each with its file's place. It joins neighbours of one kind that have the same moment, or else no time and no
    line between them."""
    if not table.markers:
        return
    which, parts, lines, minutes, micros, tasks = table.markers
    numbers: dict[object, int] = defaultdict(count(1).__next__)
    kinds = [
        numbers[each.message, each.detail] * (each.role in REPEATED_MARKERS) for each in table.marker_kinds
    ]
    own, files = np.array(kinds).take(which), table.files.take(parts)
    moments = np.where(
        minutes == ABSENT, lines - np.arange(len(lines)), micros % ZONELESS // (TOGETHER * 1_000_000)
    )
    keys = np.array([own, files, minutes, moments])
    starts = (np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)) | (own == 0)).nonzero()[0]
    stops, labels = np.append(starts[1:], len(lines)), tasks.tolist()
    columns = (
        *(column[starts] for column in (files, which, lines, minutes, micros)),
        lines[stops - 1],
        starts,
        stops,
    )
    for file, number, line, minute, micro, last, start, stop in zip(
        *(each.tolist() for each in columns), strict=True
    ):
        (text, message, role, detail), time = table.marker_kinds[number], seconds_of_year(minute, micro)
        kind = table.classifier.markers[message]
        yield file, Marker(line, last, text, kind, role, detail, time, frozenset(labels[start:stop]))
