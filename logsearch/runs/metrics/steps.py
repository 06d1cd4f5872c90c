"""The step of each record of a file.

It is the one that the record or its stanza states; or else the counter of the training bar above it; or else, for
a record with values, the last step stated above, which also goes before an older and lower drawing of the bar. A file
that states none counts by the number that opens its lines of values, or by epochs.

Output that was buffered arrives late, many reports at once. So a drawing of the bar gives no step if the losses
below it are of different epochs.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, COUNT_LIMIT
from logsearch.runs.metrics.bars import Bar, Drawings, training_bars
from logsearch.runs.metrics.counters import Counter, Epochs, global_steps
from logsearch.runs.metrics.pairs import last_before
from logsearch.runs.metrics.stanzas import Stanzas, first_row
from logsearch.runs.metrics.step_evidence import LABELS, LEADING, REPORT, SHOWS_LOSS, Evidence, Stated
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import distinct

REACH = 40
"""The lines without values over which a step holds, unless the next is no lower."""
HEADING_REACH = 5
"""Likewise, with no exception, for a step whose own line has no values."""

_LEAST_COUNTS, _FINER = 3, 10


def _merged(*each: Stated) -> Stated:
    order = np.argsort(np.concatenate([one.rows for one in each]), kind="stable")
    return Stated(*(np.concatenate(columns)[order] for columns in zip(*each, strict=True)))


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
    padded = np.concatenate(([0], steps, [COUNT_LIMIT]))
    before, after = padded[:-2], padded[2:]
    astray: Column = (before <= after) & ((steps < before) | (steps > after))
    return ~astray


def _carried(stated: Stated, steps: Column, quiet: Column) -> list[_Carried]:
    """Those of records with values, and those of headings. `quiet` counts the lines without values above each."""
    sure = np.flatnonzero((steps >= 0) & (stated.sure > 0))
    sure, headings = sure[_in_order(steps[sure])], np.flatnonzero((steps >= 0) & (stated.sure == 0))
    headings = headings[_in_order(steps)[headings]] if len(headings) else headings
    goes_on = np.diff(steps[sure], append=ABSENT) >= 0
    both = [
        _Carried(stated.rows[sure], steps[sure], np.where(goes_on, 1 << 62, quiet[sure] + REACH)),
        _Carried(stated.rows[headings], steps[headings], quiet[headings] + HEADING_REACH),
    ]
    return [each for each in both if len(each.rows) and each.steps.min() < each.steps.max()]


class Steps:
    """Those of one file."""

    def __init__(self, evidence: Evidence, stanzas: Stanzas) -> None:
        self._evidence, self._stanzas = evidence, stanzas
        epochs = evidence.stated("epochs")
        self.training = set[Bar]()
        """The bars that count training steps."""
        if evidence.bars:
            drawn, losses = evidence.drawings(), evidence.rows(SHOWS_LOSS)
            self.training = training_bars(evidence.bars, drawn, losses, epochs.rows)
        self._stated, by_epoch = self._counted(evidence, epochs), Epochs(epochs.rows, epochs.counts)
        self._rows, self._by_steps = self._stated.rows, self._stated.rows is not epochs.rows
        self._steps, self._below = global_steps(Counter(*self._stated[:3]), by_epoch)
        self._drawn = self._bar_steps(drawn, by_epoch, len(losses) > 1) if self.training else None
        if (
            self._drawn
            and self._stated.sure.sum() > 2
            and self._steps.max() > _FINER * int(self._drawn[1].max())
        ):
            self._drawn = None  # it counts epochs, and the records count steps

    @cached_property
    def _carried(self) -> list[_Carried]:
        if self._evidence.follows_values("steps" if self._by_steps else "epochs"):
            return []
        quiet, stanzas = self._evidence.quiet_lines(self._rows), self._stanzas
        if self._by_steps and len(own := stanzas.first[stanzas.steps >= 0]):  # these reach no line below them
            quiet[np.isin(self._rows, own)] = -REACH - 1
        return _carried(self._stated, self._below, quiet)

    def _counted(self, evidence: Evidence, epochs: Stated) -> Stated:
        stated, own = evidence.stated("steps"), self._stanzas.steps >= 0
        if own.any():
            rows, steps = self._stanzas.first[own], self._stanzas.steps[own]
            outside = ~np.append(own, False)[self._stanzas.at(stated.rows)]
            stated = Stated(*(each[outside] for each in stated))
            stated = _merged(stated, Stated(rows, steps, np.full(len(rows), ABSENT), own[own]))
        counts = stated.sure.sum() > 1 or len(distinct(stated.counts[:1000])) > 2 or bool(self.training)
        for key in evidence.leading:
            name, leading = key.removeprefix(LEADING), evidence.stated(key)
            if (len(name) == 1 or not counts) and _rises(leading.counts, _LEAST_COUNTS + min(len(name), 2)):
                stated = _merged(stated, leading)
        labels = evidence.stated(LABELS)
        if not counts and labels.sure.sum() > _LEAST_COUNTS and (np.diff(labels.counts) > 1).all():
            stated = _merged(stated, labels)
        values = epochs.counts
        if counts or stated.sure.sum() > 1 or not len(values) or values.min() == values.max():
            return stated
        return (
            stated if (values != np.trunc(values)).any() else epochs._replace(counts=values.astype(np.int64))
        )

    def _bar_steps(self, drawn: Drawings, epochs: Epochs, trains: bool) -> tuple[Column, Column]:
        """The rows that draw a training bar, and their steps."""
        evidence = self._evidence
        own = np.array([bar in self.training for bar in evidence.bars])[drawn.which]
        totals = np.array([bar.total for bar in evidence.bars])[drawn.which[own]]
        rows = drawn.rows[own]
        steps = global_steps(Counter(rows, drawn.counts[own], totals), epochs, trains)[0]
        reported = np.isin(epochs.rows, evidence.rows(REPORT))
        drawing, values = np.searchsorted(rows, epochs.rows[reported], "right") - 1, epochs.values[reported]
        late = drawing[1:][(drawing[1:] == drawing[:-1]) & (values[1:] != values[:-1])]
        steps[late[late >= 0]] = ABSENT
        return rows, steps

    def _own(self, rows: Column) -> Column:
        stating = last_before(self._rows, self._rows, rows) == rows
        return np.where(stating, last_before(self._rows, self._steps, rows), ABSENT)

    def _held(self, rows: Column, quiet: Column) -> Column:
        """The nearest step above each row that reaches it."""
        steps, nearest = np.full((2, len(rows)), ABSENT)
        for carried in self._carried:
            above = np.searchsorted(carried.rows, rows, "right") - 1
            near = (above >= 0) & (quiet <= carried.reach[above]) & (carried.rows[above] > nearest)
            steps[near], nearest[near] = carried.steps[above[near]], carried.rows[above[near]]
        held: Column = steps
        return held

    def of(self, number: int, wanted: Column | slice = slice(None)) -> Column:
        """For these rows of the file's stretch of this number."""
        offset, size = first_row(number), len(valued := self._evidence.valued(number))
        steps = np.full(size, ABSENT)
        first, last = np.searchsorted(self._rows, [offset, offset + size])
        stating, stated = self._rows[first:last] - offset, self._steps[first:last]
        if self._drawn:
            rows, counts = self._drawn
            start, end = np.searchsorted(rows, [offset, offset + size])
            counts = np.append(counts[start - 1] if start else ABSENT, counts[start:end])
            steps[:] = np.repeat(counts, np.diff(rows[start:end] - offset, prepend=0, append=size))
        if len(self._rows) and (self._by_steps or not self._drawn):
            valued[stating] = False
            rows = np.arange(size)[wanted][valued[wanted]]
            if self._drawn:  # only below a stated step that is newer than the bar
                bars, own = self._drawn[0], offset + rows
                newer = last_before(self._rows, self._rows, own) > last_before(bars, bars, own)
                rows = rows[newer & (steps[rows] >= 0)]
            if len(rows) and self._carried:
                held = self._held(offset + rows, self._evidence.quiet_lines(offset + rows))
                steps[rows] = np.maximum(steps[rows], held)
        stanzas = self._stanzas
        start, end = np.searchsorted(stanzas.last, offset), np.searchsorted(stanzas.first, offset + size)
        if start < end and len(self._rows):
            heads = np.where(stanzas.steps >= 0, stanzas.first, stanzas.head_rows)[start:end]
            within = stanzas.at(offset + np.arange(size))
            own = np.append(self._own(heads), ABSENT)[np.where(within >= 0, within - start, ABSENT)]
            steps = np.where(own >= 0, own, steps)
        steps[stating] = np.where(stated >= 0, stated, steps[stating]) if self._drawn else stated
        return steps[wanted]
