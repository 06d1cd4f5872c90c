"""All that may count a file's steps: stated steps, epochs, the numbers that open lines, and progress bars."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, BLANK, COUNT_LIMIT, HEADER, SILENT, Mark
from logsearch.runs.metrics.bars import POSTFIX_KEY, TRAINING_KEY, Bar, Drawings, bars_of
from logsearch.runs.metrics.measuring import Measuring
from logsearch.runs.metrics.names import BAR_RATE, Counts, Kind
from logsearch.runs.metrics.pairs import firsts
from logsearch.runs.metrics.stanzas import first_row
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import distinct
from logsearch.vocabulary import OBJECTIVE

_OBJECTIVE = re.compile(OBJECTIVE, re.IGNORECASE)
_NOTHING = np.zeros(0, np.int64)
LEADING = "leading "  # and a name, for the counts of the numbers that open lines
LABELS = "labels"  # those such as `200: `, which may as well be srun's tasks

# The marks of a row.
_QUIET = 1  # it says something, and has no value
_VALUED = 2
REPORT = 4  # it reports a loss, or another sign of training
SHOWS_LOSS = 8  # that, or it draws a bar with a loss


class Stated(NamedTuple):
    """Where a file states one kind of count."""

    rows: Column
    counts: Column
    totals: Column
    sure: Column  # whether the record has values too


class StretchEvidence(NamedTuple):
    marks: Column  # for each row
    stated: dict[str, Stated]  # "steps", "epochs", LABELS, or LEADING and a name
    before: dict[str, list[tuple[str, int] | None]]  # the value above each of the first two of those
    last: (
        tuple[str, int] | None
    )  # and the last value: its name and row. None if that is in an earlier stretch.
    bars: list[Bar]
    drawn: Drawings | None


def _leading_numbers(read: Measuring) -> Iterator[tuple[str, Column]]:
    """For each name that a number opens lines under, the places of those pairs."""
    found = read.found
    points = found.where(lambda each: each.mark == Mark.LEADING and not each.counts).nonzero()[0]
    if len(points):
        points = points[(read.steps[found.records[points]] < 0) & (found.values[points] < COUNT_LIMIT)]
        training = np.zeros(len(read.flags), bool)
        training[found.records[found.where(lambda each: _OBJECTIVE.search(each.name))]] = True
        for number in distinct(found.which[points]).tolist():
            name = found.series[number].name
            yield (
                name,
                points[
                    (found.which[points] == number) & (training[found.records[points]] | (len(name) <= 1))
                ],
            )


def evidence_in(read: Measuring) -> StretchEvidence:
    source, found, offset = read.source, read.found, read.offset
    bare = source["points"] == 0
    marks = np.where(bare, read.flags & (BLANK | SILENT) == 0, (read.flags & HEADER == 0) * np.uint8(_VALUED))
    real = (read.kinds != Kind.NEVER) & ~read.of_dicts
    epochs = real & found.where(lambda each: each.counts == Counts.EPOCH and not each.unit)
    values = real & found.where(lambda each: not (each.counts or each.name == BAR_RATE))
    valued = np.zeros(len(marks), bool)
    valued[found.records if values.all() else found.records[values]] = True
    marks[read.misread_steps] = 0  # so that they take no step from above
    stated: dict[str, Stated] = {}
    before: dict[str, list[tuple[str, int] | None]] = {}
    is_value = values.tobytes()

    def value_above(row: int) -> tuple[str, int] | None:
        """Its name is empty if its record counts something."""
        if (last := is_value.rfind(1, 0, found.records.searchsorted(row))) < 0:
            return None
        above = found.records.item(last)
        start, end = found.records.searchsorted((above, above + 1))
        counts = read.steps[above] >= 0 or epochs[start:end].any()
        return "" if counts else found.series[found.which[last]].name, offset + above

    def note(name: str, rows: Column, counts: Column, totals: Column | None = None) -> None:
        stated[name] = Stated(
            offset + rows, counts, np.full(len(rows), ABSENT) if totals is None else totals, valued[rows]
        )
        before[name] = list(map(value_above, rows[:2].tolist()))

    if len(rows := (read.steps >= 0).nonzero()[0]):
        totals, own = source["total"][rows], source["bar"][rows]
        counts = (totals < 0) & (source["bar_name"][rows] < 0) & ((own < 0) | (own == read.steps[rows]))
        note("steps", rows, read.steps[rows], np.where(counts, source["bar_total"][rows], totals))
    if len(points := epochs.nonzero()[0]) and len(points := points[np.abs(found.values[points]) < 1 << 31]):
        points = points[firsts(found.records[points])]
        note("epochs", found.records[points], found.values[points])
    for name, points in _leading_numbers(read):
        note(LEADING + name, found.records[points], found.values[points].astype(np.int64))
    if source.has("task") and len(rows := (source["task"] >= 0).nonzero()[0]):
        # Tasks repeat or follow each other, and one such pair is enough to show it.
        if len(close := (np.diff(source["task"][rows]) <= 1).nonzero()[0]):
            rows = rows[close[0] : close[0] + 2]
        note(LABELS, rows, source["task"][rows].astype(np.int64))

    marks[found.records[found.where(lambda each: TRAINING_KEY.fullmatch(each.name)) & ~read.of_dicts]] |= (
        REPORT | SHOWS_LOSS
    )
    rows, which, bars = bars_of(source) if source.has("bar_name") else (_NOTHING, _NOTHING, [])
    if bars:
        shown = found.records[found.where(lambda each: POSTFIX_KEY.fullmatch(each.name))]
        marks[shown[source["bar_name"][shown] >= 0]] |= SHOWS_LOSS
    drawn = Drawings(offset + rows, which, source["bar"][rows]) if bars else None
    return StretchEvidence(marks, stated, before, value_above(len(marks)), bars, drawn)


def _joined(parts: Sequence[Sequence[Column]], width: int) -> Sequence[Column]:
    if len(parts) == 1:
        return parts[0]
    return list(map(np.concatenate, zip(*parts, strict=True))) if parts else [_NOTHING] * width


class Evidence:
    """That of all the stretches of one file."""

    def __init__(self, stretches: Sequence[StretchEvidence]) -> None:
        self._stretches = stretches
        self.bars = list(dict.fromkeys(bar for each in stretches for bar in each.bars))
        self.leading = sorted(
            {name for each in stretches for name in each.stated if name.startswith(LEADING)}
        )

    def stated(self, name: str) -> Stated:
        return Stated(*_joined([each.stated[name] for each in self._stretches if name in each.stated], 4))

    def drawings(self) -> Drawings:
        numbers = {bar: number for number, bar in enumerate(self.bars)}
        parts = [
            each.drawn._replace(which=np.array([numbers[bar] for bar in each.bars])[each.drawn.which])
            for each in self._stretches
            if each.drawn
        ]
        return Drawings(*_joined(parts, 3))

    def rows(self, mark: int) -> Column:
        """Those with REPORT or SHOWS_LOSS."""
        return np.concatenate(
            [first_row(n) + (each.marks & mark).nonzero()[0] for n, each in enumerate(self._stretches)]
        )

    def valued(self, number: int) -> Column:
        """For each row of a stretch, whether it has pairs."""
        return self._stretches[number].marks & _VALUED != 0  # type: ignore[no-any-return]

    @cached_property
    def _quiet_before(self) -> list[int]:
        return list(
            accumulate((int(np.count_nonzero(each.marks & _QUIET)) for each in self._stretches), initial=0)
        )

    def quiet_lines(self, rows: Column) -> Column:
        """For each of these rows, which are in order, how many lines without values lead up to it."""
        counts = np.empty(len(rows), np.int64)
        for number in range(rows[0] >> 32, (rows[-1] >> 32) + 1) if len(rows) else ():
            own = slice(*rows.searchsorted((first_row(number), first_row(number + 1))))
            quiet = (self._stretches[number].marks & _QUIET).cumsum(dtype=np.int64)
            counts[own] = self._quiet_before[number] + quiet[rows[own] - first_row(number)]
        return counts

    def follows_values(self, name: str) -> bool:
        """Whether the first two counts both stand below the same metric, which may then belong to the next."""
        before, last = list[tuple[str, int]](), ("", ABSENT)
        for each in self._stretches:
            before += (value or last for value in each.before.get(name, ()))
            if len(before) >= 2:
                return before[0][0] == before[1][0] != "" and before[0] != before[1]
            last = each.last or last
        return False
