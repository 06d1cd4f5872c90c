"""Reads a file's statements by their lines. Every rule that looks at the text around a place does so through this."""

import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from logsearch.runs.statements import ByTemplate, Statement, StatementBatch
from logsearch.runs.stretch import FileStretch, Stretch
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import last_rows

Test = ByTemplate[Any] | None


class _Index(NamedTuple):
    """Some statements of a stretch, in order."""

    rows: Sequence[int]
    lines: Sequence[int]
    part_starts: list[int]

    def span(self, part: FileStretch, first: int, last: int) -> slice:
        start, stop = self.part_starts[part.index : part.index + 2]
        start = bisect_left(self.lines, first, start, stop)
        return slice(start, bisect_right(self.lines, last, start, stop))


def spoken_in(stretch: Stretch) -> StatementBatch:
    """The statements in which something follows the prefixes."""
    rows = stretch.statements.rows_of_table(stretch.rows)
    return StatementBatch(stretch, rows.start + stretch.statements.spoken[rows].nonzero()[0])


def _spoken(stretch: Stretch) -> _Index:
    batch = spoken_in(stretch)
    return _Index(batch.rows.data, batch.lines.data, batch.part_starts)


def _labels(batch: StatementBatch) -> list[bytes]:
    """The speaker of each statement. A label stands only before the first record of a line, and holds for all."""
    text, starts, _ = batch.stretch.statements.texts
    outer, nested = batch.stretch.statements.places[4:, batch.rows]
    opens = np.append(True, batch.lines[1:] != batch.lines[:-1]) | (outer > 0) | (nested > 0)
    opens[batch.part_starts[:-1]] = True
    source = np.maximum.accumulate(np.arange(len(batch)) * opens)
    starts, outer, nested = starts[batch.rows][source], outer[source], nested[source]
    spans = [
        starts + (each & 0xFFFF) + (each >> 16) * is_end for each in (outer, nested) for is_end in (0, 1)
    ]
    labels = [text[a:b] + text[c:d] for a, b, c, d in zip(*(each.tolist() for each in spans), strict=True)]
    return list(map({label: label.replace(b" ", b"") for label in set(labels)}.__getitem__, labels))


def _turns(stretch: Stretch) -> dict[bytes, Sequence[int]]:
    """For each speaker, the places of its statements among the spoken ones."""
    columns = stretch.statements
    rows = columns.rows_of_table(stretch.rows)
    if not columns.places[4:, rows].any():
        return {b"": range(len(stretch.derived(_spoken).rows))}
    labels, turns = _labels(StatementBatch(stretch, np.arange(rows.start, rows.stop))), defaultdict(list)
    for place, row in enumerate(columns.spoken[rows].nonzero()[0].tolist()):
        turns[labels[row]].append(place)
    return dict(turns)


def _statements(
    part: FileStretch, rows: Sequence[int], lines: Sequence[int], where: Test
) -> Iterator[Statement]:
    return where.holding(part, rows, lines) if where else map(Statement, repeat(part), rows, lines)


class FileLines:
    """Some consecutive lines of one file, such as those of one attempt. Its methods read none outside them.

    They give the statements in which something follows the prefixes, of the lines from `first` to `last`.
    """

    __slots__ = ("file", "_stretches", "_starts", "start", "stop")

    def __init__(self, file: File, stretches: list[FileStretch], starts: list[int], lines: range) -> None:
        """`starts` has the first line of each of the file's stretches."""
        self.file, self._stretches, self._starts = file, stretches, starts
        self.start, self.stop = lines.start, lines.stop

    def __len__(self) -> int:
        return max(self.stop - self.start, 0)

    def between(self, start: int, stop: int) -> "FileLines":
        """A reader of other lines of the file."""
        return FileLines(self.file, self._stretches, self._starts, range(start, stop))

    def stretches(self, first: int = 0, last: int = sys.maxsize) -> list[FileStretch]:
        """Those that may have some of these lines. A line may go on in the next."""
        if (first := max(first, self.start)) > (last := min(last, self.stop - 1)):
            return []
        return self._stretches[
            max(bisect_left(self._starts, first) - 1, 0) : bisect_right(self._starts, last)
        ]

    def _within(self, part: FileStretch, first: int, last: int) -> tuple[Sequence[int], Sequence[int]]:
        index = part.whole.derived(_spoken)
        span = index.span(part, max(first, self.start), min(last, self.stop - 1))
        return index.rows[span], index.lines[span]

    def read(self, first: int = 0, last: int = sys.maxsize, where: Test = None) -> Iterator[Statement]:
        """With `where`, only those that this rule holds of. The others then cost next to nothing."""
        return chain.from_iterable(
            _statements(part, *self._within(part, first, last), where) for part in self.stretches(first, last)
        )

    def backwards(self, first: int = 0, last: int = sys.maxsize, where: Test = None) -> Iterator[Statement]:
        """Likewise, the last first."""
        for part in reversed(self.stretches(first, last)):
            rows, lines = self._within(part, first, last)
            yield from _statements(part, rows[::-1], lines[::-1], where)

    def shown(self, first: int, last: int) -> list[Statement]:
        """Only the last statement of each line, which is what stays on a terminal."""
        shown: list[Statement] = []
        for part in self.stretches(first, last):
            rows, lines = self._within(part, first, last)
            last_rows = dict(zip(lines, rows, strict=True))
            if shown and shown[-1].line in last_rows:
                shown.pop()
            shown += map(Statement, repeat(part), last_rows.values(), last_rows)
        return shown

    def _stamps(self, part: FileStretch) -> Column:
        if not part.whole.segment.minutes(part.extent.blocks.start) or not part.has("minute"):
            return np.zeros(0, np.int64)
        times = part.field("time")[slice(*part.field("line").searchsorted((self.start, self.stop)))]
        return times[times >= 0]

    def first_time(self, within: int = sys.maxsize // 2) -> int | None:
        """The first stamp, in microseconds. It is looked for `within` about so many lines."""
        parts = self.stretches(last=self.start + within)
        return next((times.item(0) for times in map(self._stamps, parts) if len(times)), None)

    def last_time(self) -> int | None:
        return next(
            (times.item(-1) for times in map(self._stamps, self.stretches()[::-1]) if len(times)), None
        )

    def last_of_ranks(self, ranks: set[int]) -> dict[int, Statement]:
        """The last statement of each of these ranks that has any."""
        found: dict[int, Statement] = {}
        for part in reversed(self.stretches()):
            batch = self.batch_in(part)
            batch = batch.only(np.isin(batch.field("rank"), list(ranks - found.keys())))
            last = batch.only(last_rows(batch.field("rank"))) if batch else batch
            found |= zip(last.field("rank").tolist(), last, strict=True)
            if len(found) == len(ranks):
                break
        return found

    def batch_in(self, part: FileStretch) -> StatementBatch:
        """All that one of its `stretches` has of its lines, as columns."""
        return StatementBatch(part.whole, np.asarray(self._within(part, self.start, self.stop)[0]))

    def spoken_by(self, speaker: str, first: int, last: int, backwards: bool = False) -> Iterator[Statement]:
        """Those of one speaker, without going through those of the thousands that may share the file."""
        order = -1 if backwards else 1
        for part in self.stretches(first, last)[::order]:
            index, turns = part.whole.derived(_spoken), part.whole.derived(_turns).get(speaker.encode(), ())
            span = index.span(part, max(first, self.start), min(last, self.stop - 1))
            for place in turns[bisect_left(turns, span.start) : bisect_left(turns, span.stop)][::order]:
                yield Statement(part, index.rows[place], index.lines[place])

    def speaker_of(self, said: Statement) -> str:
        """A statement's own label, or else the one at the start of its line."""
        if said.speaker:
            return said.speaker
        part, columns = said.stretch, said.stretch.whole.statements
        first = part.whole.rows.start + part.rows.start + int(part.field("line").searchsorted(said.line))
        return Statement(part, columns.rows_of_table(slice(first, first)).start, said.line).speaker
