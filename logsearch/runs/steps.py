"""The step of each record of a file.

It is the one that the record or its stanza states; or else the counter of the training bar above it; or else, for
a record with values, the last step stated above. A file that states none counts by the number that opens its
lines of values, or by epochs.

Output that was buffered arrives late, many reports at once. So a drawing of the bar gives no step if the losses
below it are of different epochs.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, BLANK, HEADER, SILENT, Mark
from logsearch.runs.arrow_columns import Column
from logsearch.runs.bars import POSTFIX_KEY, TRAINING_KEY, Bar, Drawings, bars_of, training_bars
from logsearch.runs.counters import Counter, Epochs, global_steps
from logsearch.runs.found import Source, firsts, last_before
from logsearch.runs.measuring import Measuring
from logsearch.runs.metric_names import Counts, Kind
from logsearch.runs.stanzas import Stanzas

REACH = 40
"""The lines without values over which a step holds, unless the next is no lower."""
HEADING_REACH = 5
"""Likewise, with no exception, for a step whose own line has no values."""

_LEAST_COUNTS = 3
_OBJECTIVE = re.compile(r"loss|reward", re.IGNORECASE)
_NOTHING = np.zeros(0, np.int64)


class _Stated(NamedTuple):
    rows: Column
    counts: Column
    totals: Column
    sure: Column  # whether the record has values too
    quiet: Column  # lines without values above it


def _quiet(source: Source) -> Column:
    """A running count of the lines with neither values nor a bar, up to each."""
    return np.cumsum((source["flags"] & (BLANK | SILENT) == 0) & (source["points"] == 0))


class Evidence:
    """What the stretches of a file count, gathered in order. Rows count from its start."""

    def __init__(self) -> None:
        self.bars: dict[Bar, int] = {}
        self.quiet = [0]  # before each stretch
        self._parts: dict[str, list[tuple[Column, ...]]] = defaultdict(list)
        self.leading: set[str] = set()

    def take(self, read: Measuring) -> None:
        source, found, offset = read.source, read.found, read.context.row
        quiet = self.quiet[-1] + _quiet(source)
        self.quiet.append(int(quiet[-1]) if len(quiet) else self.quiet[-1])
        real = (read.kinds != Kind.NEVER) & ~read.of_dicts
        valued = np.zeros(len(source), bool)
        valued[found.records[real & found.where(lambda each: not each.counts)]] = True

        def note(name: str, rows: Column, counts: Column, totals: Column | None = None) -> None:
            totals = np.full(len(rows), ABSENT, np.int32) if totals is None else totals
            self._parts[name].append((offset + rows, counts, totals, valued[rows], quiet[rows]))

        if len(rows := np.flatnonzero(read.steps >= 0)):
            totals, own = source["total"][rows], source["bar"][rows]
            counts = (totals < 0) & (source["bar_name"][rows] < 0) & ((own < 0) | (own == read.steps[rows]))
            note("steps", rows, read.steps[rows], np.where(counts, source["bar_total"][rows], totals))
        epochs = real & found.where(lambda each: each.counts == Counts.EPOCH and not each.unit)
        if len(points := np.flatnonzero(epochs & (np.abs(found.values) < 1 << 31))):
            points = points[firsts(found.records[points])]
            note("epochs", found.records[points], found.values[points])
        self._take_leading(read, note)
        self._take_bars(read)

    def _take_leading(self, read: Measuring, note: Callable[[str, Column, Column], None]) -> None:
        found = read.found
        points = np.flatnonzero(found.where(lambda each: each.mark == Mark.LEADING and not each.counts))
        if not len(points):
            return
        points = points[(read.steps[found.records[points]] < 0) & (found.values[points] < 1 << 31)]
        training = np.isin(
            found.records[points], found.records[found.where(lambda each: _OBJECTIVE.search(each.name))]
        )
        for number in np.unique(found.which[points]).tolist():
            name = found.series[number].name
            own = points[(found.which[points] == number) & (training | (len(name) <= 1))]
            self.leading.add(name)
            note(f"leading {name}", found.records[own], found.values[own].astype(np.int64))

    def _take_bars(self, read: Measuring) -> None:
        source, found, offset = read.source, read.found, read.context.row
        rows = _NOTHING
        if source.has("bar_name"):
            rows, which, bars = bars_of(source)
            numbers = np.array([self.bars.setdefault(bar, len(self.bars)) for bar in bars], np.int32)
            self._parts["bars"].append((offset + rows, numbers[which], source["bar"][rows]))
        if self.bars:
            reported = found.records[
                found.where(lambda each: TRAINING_KEY.fullmatch(each.name)) & ~read.of_dicts
            ]
            shown = found.records[found.where(lambda each: POSTFIX_KEY.fullmatch(each.name))]
            reported = reported[firsts(reported)]
            self._parts["reports"].append((offset + reported,))
            self._parts["losses"].append((offset + np.union1d(reported, np.intersect1d(rows, shown)),))

    def columns(self, name: str, count: int) -> list[Column]:
        parts = self._parts.get(name)
        return list(map(np.concatenate, zip(*parts, strict=True))) if parts else [_NOTHING] * count

    def rows(self, name: str) -> Column:
        return self.columns(name, 1)[0]

    def stated(self, name: str) -> _Stated:
        return _Stated(*self.columns(name, len(_Stated._fields)))


def _merged(*each: _Stated) -> _Stated:
    order = np.argsort(np.concatenate([one.rows for one in each]), kind="stable")
    return _Stated(*(np.concatenate(columns)[order] for columns in zip(*each, strict=True)))


def _rises(counts: Column, least: int) -> bool:
    changes = np.diff(counts)
    return int((changes > 0).sum()) >= max(least - 1, 9 * int((changes < 0).sum()))


class _Carried(NamedTuple):
    """Steps that hold for the values below them."""

    rows: Column
    steps: Column
    reach: Column  # the count of quiet lines up to which each does


def _in_order(steps: Column) -> Column:
    """False for a step that does not lie between its neighbours, and so is merely mentioned."""
    before, after = np.append(0, steps[:-1]), np.append(steps[1:], 1 << 31)
    astray: Column = (before <= after) & ((steps < before) | (steps > after))
    return ~astray


def _carried(stated: _Stated, steps: Column) -> list[_Carried]:
    """Those of records with values, and those of headings."""
    sure = np.flatnonzero((steps >= 0) & (stated.sure > 0))
    sure, headings = (
        sure[_in_order(steps[sure])],
        np.flatnonzero(_in_order(steps) & (steps >= 0) & (stated.sure == 0)),
    )
    goes_on = np.diff(steps[sure], append=ABSENT) >= 0
    both = [
        _Carried(stated.rows[sure], steps[sure], np.where(goes_on, 1 << 62, stated.quiet[sure] + REACH)),
        _Carried(stated.rows[headings], steps[headings], stated.quiet[headings] + HEADING_REACH),
    ]
    return [each for each in both if len(each.rows) and each.steps.min() < each.steps.max()]


class Steps:
    def __init__(self, evidence: Evidence, stanzas: Stanzas) -> None:
        self._stanzas, self._quiet = stanzas, evidence.quiet
        epochs, drawn = evidence.stated("epochs"), Drawings(*evidence.columns("bars", 3))
        self.training = training_bars(list(evidence.bars), drawn, evidence.rows("losses"), epochs.rows)
        stated, by_epoch = self._counted(evidence, epochs), Epochs(epochs.rows, epochs.counts)
        self._rows = stated.rows
        self._steps, below = global_steps(Counter(*stated[:3]), by_epoch)
        self._carried = _carried(stated, below)
        self._drawn = self._bar_steps(evidence, drawn, by_epoch) if self.training else None

    def _counted(self, evidence: Evidence, epochs: _Stated) -> _Stated:
        stated, own = evidence.stated("steps"), self._stanzas.steps >= 0
        if own.any():
            rows, steps = self._stanzas.first[own], self._stanzas.steps[own]
            stated = _Stated(
                *(each[~np.isin(self._stanzas.at(stated.rows), np.flatnonzero(own))] for each in stated)
            )
            nowhere = np.full(len(rows), -REACH - 1)
            stated = _merged(stated, _Stated(rows, steps, np.full(len(rows), ABSENT), own[own], nowhere))
        counts = stated.sure.sum() > 1 or len(np.unique(stated.counts[:1000])) > 2 or bool(self.training)
        for name in sorted(evidence.leading):
            leading = evidence.stated(f"leading {name}")
            if (len(name) == 1 or not counts) and _rises(leading.counts, _LEAST_COUNTS + min(len(name), 2)):
                stated = _merged(stated, leading)
        values = epochs.counts
        if counts or stated.sure.sum() > 1 or not len(values) or values.min() == values.max():
            return stated
        return (
            stated if (values != np.trunc(values)).any() else epochs._replace(counts=values.astype(np.int64))
        )

    def _bar_steps(self, evidence: Evidence, drawn: Drawings, epochs: Epochs) -> tuple[Column, Column]:
        """The rows that draw a training bar, and their steps."""
        own = np.array([bar in self.training for bar in evidence.bars])[drawn.which]
        totals = np.array([bar.total for bar in evidence.bars])[drawn.which[own]]
        rows = drawn.rows[own]
        steps = global_steps(
            Counter(rows, drawn.counts[own], totals), epochs, len(evidence.rows("losses")) > 1
        )[0]
        reported = np.isin(epochs.rows, evidence.rows("reports"))
        drawing, values = np.searchsorted(rows, epochs.rows[reported], "right") - 1, epochs.values[reported]
        late = drawing[1:][(drawing[1:] == drawing[:-1]) & (values[1:] != values[:-1])]
        steps[late[late >= 0]] = ABSENT
        return rows, steps

    def _own(self, rows: Column) -> Column:
        stating = last_before(self._rows, self._rows, rows) == rows
        return np.where(stating, last_before(self._rows, self._steps, rows), ABSENT)

    def of(self, source: Source, number: int, offset: int) -> Column:
        """For each row of the file's stretch of this number, which starts at this row."""
        size = len(source)
        steps = np.full(size, ABSENT, np.int32)
        if self._drawn:
            rows, counts = self._drawn
            start, end = np.searchsorted(rows, [offset, offset + size])
            counts = np.append(counts[start - 1] if start else ABSENT, counts[start:end])
            steps[:] = np.repeat(counts, np.diff(rows[start:end] - offset, prepend=0, append=size))
        elif self._carried:
            rows = np.flatnonzero((source["points"] > 0) & (source["flags"] & HEADER == 0))
            quiet, nearest = self._quiet[number] + _quiet(source)[rows], np.full(len(rows), ABSENT)
            for carried in self._carried:
                above = np.searchsorted(carried.rows, offset + rows, "right") - 1
                near = (above >= 0) & (quiet <= carried.reach[above]) & (carried.rows[above] > nearest)
                steps[rows[near]], nearest[near] = carried.steps[above[near]], carried.rows[above[near]]
        stanzas = self._stanzas
        start, end = np.searchsorted(stanzas.last, offset), np.searchsorted(stanzas.first, offset + size)
        if start < end and len(self._rows):
            heads = np.where(stanzas.steps >= 0, stanzas.first, stanzas.head_rows)[start:end]
            within = stanzas.at(offset + np.arange(size))
            own = np.append(self._own(heads), ABSENT)[np.where(within >= 0, within - start, ABSENT)]
            steps = np.where(own >= 0, own, steps)
        start, end = np.searchsorted(self._rows, [offset, offset + size])
        rows, own = self._rows[start:end] - offset, self._steps[start:end]
        steps[rows] = own if not self._drawn else np.where(own >= 0, own, steps[rows])
        return steps
