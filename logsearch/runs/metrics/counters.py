"""Turns a counter that starts again in each epoch into the count of steps since the first."""

from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, COUNT_LIMIT
from logsearch.runs.metrics.pairs import firsts, last_before
from logsearch.tables.arrow_columns import Column

_NO_EPOCH = -(1 << 40)
_MOST_LENGTHS = 64  # different totals in a file that are looked at


class Counter(NamedTuple):
    """Where a file states one."""

    rows: Column
    counts: Column
    totals: Column

    def only(self, chosen: Column) -> "Counter":
        return Counter(*(each[chosen] for each in self))


class Epochs(NamedTuple):
    rows: Column
    values: Column


def _by_headings(counter: Counter, epochs: Epochs) -> Column:
    """Each pass of the counter has the epoch stated last before it. The first may have that of no real heading."""
    rows, counts, _ = counter
    opens = np.append(True, counts[1:] <= counts[:-1])
    # A bar is drawn once before its epoch is stated, so a pass goes by its first count above 0.
    moved = np.flatnonzero(counts > 0)
    starts = np.flatnonzero(opens)
    later = np.append(moved, len(rows) - 1)[np.searchsorted(moved, starts)]
    passes = last_before(epochs.rows, epochs.values, rows[np.maximum(later, starts)], _NO_EPOCH).astype(
        np.int64
    )
    changed = np.flatnonzero(passes != passes[0])
    if len(changed) and not 0 < passes[changed[0]] - passes[0] <= 1:
        passes[: changed[0]] = passes[changed[0]] - 1
    own: Column = passes[np.cumsum(opens) - 1]
    return own


def _goes_on(counter: Counter, epochs: Epochs) -> bool:
    """Whether it rises from one epoch into the next much more often than it falls, as it may when a job resumes."""
    counts, own = counter.counts, last_before(epochs.rows, epochs.values, counter.rows, epochs.values[0])
    across = (own[1:] > own[:-1]) & (counts[1:] > counts[:-1]) & (counts[:-1] > 0)
    return bool(across.sum() > 2 * (counts[1:] < counts[:-1]).sum())


def _epochs_of(counter: Counter, epochs: Epochs, trains: bool) -> Column | None:
    """For each count. A bar that is filled three times or more needs no word of epochs."""
    rows, counts, totals = counter
    if not len(epochs.rows):
        again = np.flatnonzero(counts[1:] < counts[:-1])
        if not trains or len(again) < 2 or (counts[again] < 0.9 * totals[again]).any():
            return None
        return np.searchsorted(again, np.arange(len(rows))) + 1
    if (epochs.values != np.trunc(epochs.values)).any() or epochs.values.min() == epochs.values.max():
        return None
    if _goes_on(counter, epochs):
        return None
    stated = last_before(epochs.rows, epochs.rows, rows) == rows
    if 2 * stated.sum() <= len(rows):
        return _by_headings(counter, epochs)
    own = last_before(epochs.rows, epochs.values, rows, epochs.values[0]).astype(np.int64)
    # Lightning empties its bar before it names the next epoch.
    own[1:] += trains & (counts[1:] == 0) & (counts[:-1] == totals[:-1]) & (own[1:] == own[:-1])
    return own


def _restarts(counts: Column, epochs: Column) -> bool:
    """A global count may be printed again under the next epoch, but then it goes on."""
    starts = np.flatnonzero(firsts(epochs))
    onward = epochs[starts[1:]] > epochs[starts[:-1]]
    last = counts[starts[1:] - 1]
    first = counts[starts[1:]]
    greatest = np.maximum.reduceat(counts, starts)[1:]
    only_last = (np.minimum.reduceat(counts, starts)[:-1] == last) & (greatest == last)
    again = onward & (last > 0) & ((first < last) | only_last & (last == counts.max()))
    return bool(2 * again.sum() > onward.sum())


def _stride(counts: Column) -> int:
    rises = np.diff(counts)
    return int(np.median(rises[rises > 0])) if (rises > 0).any() else 0


def _length(counter: Counter, epochs: Column) -> int:
    """The steps of an epoch. With no total, the log shows them if it prints the last of each; else ABSENT."""
    if counter.totals[0] >= 0:
        return int(counter.totals[0])
    ends, stride = counter.counts[:-1][epochs[1:] > epochs[:-1]], _stride(counter.counts)
    least = int(counter.counts.min())
    if (ends != ends[0]).any() or not (
        stride == 1 or (stride and ends[0] % stride not in (0, least % stride))
    ):
        return ABSENT
    return int(ends[0]) + (least == 0)


def global_steps(counter: Counter, epochs: Epochs, trains: bool = False) -> tuple[Column, Column]:
    """The step at each count, or ABSENT where the log cannot tell; and that of the records between it and the next.

    Counts with different totals are different counters. Where several start again, the longest is the training's.
    `trains` is for a bar that losses are reported under.
    """
    steps = counter.counts.astype(np.int64, copy=False)
    if not (trains or len(epochs.rows)) or (steps[1:] > steps[:-1]).all():
        return steps, steps
    steps = steps.copy()
    totals, sizes = np.unique(counter.totals, return_counts=True)
    below, covered = steps.copy(), np.zeros(0, np.int64)
    for total in np.sort(totals[np.argsort(-sizes, kind="stable")[:_MOST_LENGTHS]])[::-1].tolist():
        chosen = np.flatnonzero(counter.totals == total)
        own = counter.only(chosen)
        numbers = _epochs_of(own, epochs, trains) if len(chosen) > 1 else None
        if numbers is None or not _restarts(own.counts, numbers):
            continue
        length, different = _length(own, numbers), np.unique(numbers)
        if length <= 0 or own.counts.max() > length or 2 * np.isin(different, covered).sum() > len(different):
            steps[chosen] = below[chosen] = ABSENT
            continue
        covered = np.union1d(covered, different)
        # A log that begins later counts its epochs as it does its steps, from 0 or from 1.
        from_zero = own.counts.min() == 0 and own.counts.max() < length
        first = int(different[0]) if different[0] <= 1 else 0 if from_zero else 1
        before = (numbers - first) * length
        ends = firsts(numbers[::-1])[::-1] & (length - own.counts <= _stride(own.counts))
        steps[chosen], below[chosen] = before + own.counts, before + np.where(ends, length, own.counts)
    steps, below = (np.where((each >= 0) & (each < COUNT_LIMIT), each, ABSENT) for each in (steps, below))
    return steps, below
