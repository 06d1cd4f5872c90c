"""What a program said: one `Statement` at a time, or a `StatementBatch` of them as columns.

Most records are one statement. A record that a wrapper has packed, such as a line of Docker's JSON, may be several.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import compress, count, repeat
from typing import Any, Generic, TypeVar

import numpy as np

from logsearch.runs.stretch import FileStretch, Stretch
from logsearch.runs.times import seconds_of_year
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import combined

Value = TypeVar("Value")

_PARTS = ("text", "speaker", "own", "message", "body")
_UNKNOWN: Any = object()
_VARIES: Any = object()
_ENDS = 600  # of a long record, this many characters at each end are looked at
_MANY = 16  # statements of a template, from which on a look at their columns costs less than a look at each


class Statement:
    """Its text is cut out when it is first read. The parts keep their indentation, and are here those of

    `3: [rank9]: 2025-03-02 08:15:00 - root - INFO - done`
    """

    __slots__ = ("stretch", "row", "line", *_PARTS)

    text: str
    speaker: str  # `3:[rank9]:`, the labels that tell processes apart
    own: str  # from `2025` on: what the program wrote
    message: str  # from `- root` on: less a stamp, or a whole header that a format knows
    body: str  # `done`: less all the logger's fields

    def __init__(self, stretch: FileStretch, row: int, line: int) -> None:
        """`row` is that of the stretch's `StatementColumns`."""
        self.stretch, self.row, self.line = stretch, row, line

    def __getattr__(self, name: str) -> Any:
        if name not in _PARTS:
            raise AttributeError(name)
        self.text, self.speaker, self.own, self.message, self.body = self.stretch.whole.statements.parts(
            self.row
        )
        return getattr(self, name)

    def with_parts(self, change: Callable[[str], str]) -> "Statement":
        """A copy in which the text and each of its tails has been changed."""
        copy = Statement(self.stretch, self.row, self.line)
        copy.text, copy.own, copy.message, copy.body = map(
            change, (self.text, self.own, self.message, self.body)
        )
        copy.speaker = self.speaker
        return copy

    @property
    def file(self) -> File:
        return self.stretch.file

    @property
    def logged(self) -> bool:
        """Whether it has a logger's header."""
        return len(self.body) < len(self.own)

    def says(self, name: str) -> int:
        """Its own value of a column, or ABSENT."""
        return self.stretch.whole.statements.views[name][self.row]

    def field(self, name: str) -> Any:
        """A field of a hit, or None."""
        whole = self.stretch.whole
        row = whole.statements.table_rows(self.row) - whole.rows.start
        if name == "step":
            return whole.source.spell(name, self.stretch.field(name).item(row - self.stretch.rows.start))
        return whole.source.spell(name, whole.field(name).item(row))

    @property
    def rank(self) -> int | None:
        return self.field("rank")  # type: ignore[no-any-return]

    @property
    def host(self) -> str | None:
        return self.field("host")  # type: ignore[no-any-return]

    @property
    def time(self) -> datetime | None:
        return self.field("time")  # type: ignore[no-any-return]

    @property
    def microseconds(self) -> int | None:
        """Its `time`, since 1970."""
        return None if (time := self.time) is None else round(time.timestamp() * 1e6)

    @property
    def clock(self) -> float | None:
        """Its time in seconds, less its year: enough to tell how far apart two statements are."""
        return seconds_of_year(self.says("own_minute"), self.says("own_micros"))


class ByTemplate(Generic[Value]):
    """Asks a rule about one statement of each template, and gives its answer to all the others.

    `rule` goes by a statement's own text. `varies` says if the digits of its template can change the answer.
    """

    def __init__(
        self, rule: Callable[[Statement], Value], varies: Callable[[Statement], object] = lambda _: False
    ) -> None:
        self._rule, self._varies = rule, varies

    def _of_template(self, said: Statement) -> Value:
        answers = said.stretch.whole.statements.answers(said.row)
        if (value := answers.get(self, _UNKNOWN)) is _UNKNOWN:
            value = answers[self] = _VARIES if self._varies(said) else self._rule(said)
        return value  # type: ignore[no-any-return]

    def __call__(self, said: Statement) -> Value:
        value = said.stretch.whole.statements.answers(said.row).get(self, _UNKNOWN)
        if value is _UNKNOWN:
            value = self._of_template(said)
        return self._rule(said) if value is _VARIES else value

    def varies(self, said: Statement) -> bool:
        return self._of_template(said) is _VARIES

    def holding(self, part: FileStretch, rows: Sequence[int], lines: Sequence[int]) -> Iterator[Statement]:
        """The statements of these rows whose answer is true. None is made of a template that is known to fail."""
        columns = part.whole.statements
        templates, possible = columns.templates, columns.possible.setdefault(self, {})
        hopeful = map(possible.get, map(templates.__getitem__, rows), repeat(True))
        for at in compress(count(), hopeful):
            value = self._of_template(said := Statement(part, rows[at], lines[at]))
            if not value:
                possible[templates[said.row]] = False
            elif value is not _VARIES or self._rule(said):
                yield said


class StatementBatch:
    """Some statements of one stretch of a run, in order. `rows` are those of its `StatementColumns`."""

    def __init__(self, stretch: Stretch, rows: Column) -> None:
        self.stretch, self.rows = stretch, rows

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, picks: Column | slice) -> "StatementBatch":
        return StatementBatch(self.stretch, self.rows[picks])

    def __getitem__(self, name: str) -> Column:
        """A column of what they say by themselves."""
        return self.stretch.statements.readings[name][self.rows]

    @cached_property
    def stretch_rows(self) -> Column:
        """Their rows in the columns of the stretch."""
        return self.stretch.statements.table_rows(self.rows) - self.stretch.rows.start  # type: ignore[no-any-return]

    def field(self, name: str) -> Column:
        """A column of `Stretch.field`."""
        return self.stretch.field(name)[self.stretch_rows]

    @cached_property
    def lines(self) -> Column:
        return self.field("line")

    @cached_property
    def part_starts(self) -> list[int]:
        """Where the statements of each of the stretch's parts start, and last their count."""
        if len(self.stretch.parts) == 1:
            return [0, len(self)]
        return self.stretch_rows.searchsorted(self.stretch.part_rows).tolist()  # type: ignore[no-any-return]

    def by_file(self) -> Iterator[tuple[File, "StatementBatch"]]:
        for part, start, stop in zip(
            self.stretch.parts, self.part_starts, self.part_starts[1:], strict=False
        ):
            if start < stop:
                yield part.file, self.only(slice(start, stop))

    def statement(self, at: int) -> Statement:
        part = self.stretch.parts[bisect_right(self.part_starts, at) - 1]
        return Statement(part, self.rows.item(at), self.lines.item(at))

    def __iter__(self) -> Iterator[Statement]:
        rows, lines, starts = self.rows.tolist(), self.lines.tolist(), self.part_starts
        for part, start, stop in zip(self.stretch.parts, starts, starts[1:], strict=False):
            for at in range(start, stop):
                yield Statement(part, rows[at], lines[at])

    @property
    def places(self) -> Column:
        """As `places_in` gives them."""
        return self.stretch.statements.places[:, self.rows]

    def texts(self) -> list[bytes]:
        text, starts, ends = self.stretch.statements.texts
        spans = zip(starts[self.rows].tolist(), ends[self.rows].tolist(), strict=True)
        return [text[start:end].rstrip(b"\r\n") for start, end in spans]

    def own_texts(self) -> list[bytes]:
        return list(map(self.stretch.statements.own, self.rows.tolist()))

    @cached_property
    def templates(self) -> tuple[Column, Column]:
        """The first statement of each template, in order, and for each statement its template's place among those."""
        _, firsts, which = np.unique(self["template"], return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return firsts[order], np.argsort(order)[which]

    def digits(self, places: Column) -> Column:
        """For statements of one template, a row of each one's bytes at these places of its `own` text."""
        (text, starts, _), first = self.stretch.statements.texts, self.rows[0]
        record = self.stretch.statements.record(first)
        inner = record.find(self.stretch.statements.own(first), self.stretch.statements.places[0, first])
        return np.frombuffer(text, np.uint8)[starts[self.rows, None] + (inner + places)]  # type: ignore[no-any-return]

    def answers(
        self, rule: ByTemplate[Value], telling: Callable[[Statement], Column | None]
    ) -> tuple[list[Value], Column]:
        """Some answers of a rule, and for each statement the index of its own among them.

        For a template whose answer varies, `telling` gives the places of the digits that matter, or None if all may.
        """
        if len(self) < _MANY:
            return list(map(rule, self)), np.arange(len(self))
        _, firsts, which = np.unique(self["template"], return_index=True, return_inverse=True)
        examples = list(map(self.statement, firsts.tolist()))
        answers, counts = list(map(rule, examples)), np.bincount(which)
        order, ends = np.argsort(which, kind="stable"), counts.cumsum().tolist()
        for number in np.flatnonzero(counts > 1).tolist():
            if rule.varies(examples[number]):
                members = order[ends[number] - counts[number] : ends[number]]
                own, kinds = members, np.arange(len(members))
                if len(members) >= _MANY and (places := telling(examples[number])) is not None:
                    digits = self.only(members).digits(places)
                    if not (unlike := (digits != digits[0]).any(axis=0)).any():
                        continue
                    _, first, kinds = np.unique(
                        combined(*digits[:, unlike].T), return_index=True, return_inverse=True
                    )
                    own = members[first]
                which[members] = len(answers) + kinds
                answers += map(rule, map(self.statement, own.tolist()))
        return answers, which


def ends_of(text: str) -> str:
    """The text less the middle of a long record. Errors are glued to its start or to its end."""
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]} … {text[-_ENDS:]}"


def shortened(said: Statement) -> Statement:
    return said if len(said.text) <= 2 * _ENDS else said.with_parts(ends_of)
