"""Consecutive lines of one pair each, which are read together: a dict or a box of many lines, or an indented list.

A stanza may go on across stretches, so each stretch gives totals, and the file's are added up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, COUNT_LIMIT
from logsearch.runs.metrics.names import Counts
from logsearch.tables.arrow_columns import Column

_REMARKS = 3  # more settings than results, which one of a series of stanzas with steps may have


def first_row(number: int) -> int:
    """Where the rows of a file's stretch of this number start. They are in order without being counted, so that a
    stretch can be read without those before it."""
    return number << 32


class Head(NamedTuple):
    """The last line that is neither blank nor in a stanza."""

    within: bool = False  # whether a stanza has begun below it
    row: int = ABSENT  # if it states a step
    plain: bool = False  # whether that may be a mere setting, `step: 50`
    phase: int = 0
    path: tuple[str, ...] = ()  # the dicts of many lines that are open


class Tally(NamedTuple):
    """A row for each stanza, or for each part of one. Rows are numbered as `first_row` says."""

    opens: Column  # False where it goes on from the stretch before
    first: Column
    last: Column
    results: Column
    precise: Column  # results with three digits or more
    others: Column  # settings, and half of the lines that have no number
    boxed: Column
    stated: Column  # lines that are a step and no more
    keys: Column  # the sum of a hash of each result's name
    counter: Column  # COUNT_LIMIT times how surely a point counts steps, plus its value; or 0
    head_row: Column
    head_plain: Column


def _like_any(keys: Column, sure: Column, counter: Column) -> Column:
    """Whether each stanza names the same results as one that is `sure` to hold some, or as one with another step.

    The objects of a JSON array are then read alike, though some have only round values.
    """
    _, examples, kinds = np.unique(2 * keys + (counter > 0), return_index=True, return_inverse=True)
    telling = sure | (counter > 0) & (counter != counter[examples][kinds])
    return np.isin(kinds, kinds[telling])


class Stanzas:
    """Those of one file."""

    def __init__(self, tallies: Sequence[Tally]) -> None:
        parts = Tally(*map(np.concatenate, zip(*tallies, strict=True))) if tallies else _NONE
        starts = np.flatnonzero(parts.opens)
        self.first, self.last = parts.first[starts], np.maximum.reduceat(parts.last, starts)
        results, precise, others, boxed, stated, keys = (np.add.reduceat(each, starts) for each in parts[3:9])
        counter = np.maximum.reduceat(parts.counter, starts)
        possible = results >= np.maximum(others, 1)
        self.of_results = possible & ((precise > 0) | (boxed > 0) & (counter > 0))
        possible |= (counter >= Counts.STEP * COUNT_LIMIT) & (results > 0) & (others <= results + _REMARKS)
        if (possible != self.of_results).any():
            self.of_results = possible & _like_any(keys, self.of_results, counter)
        self.steps = np.where(self.of_results & (counter > 0) & (stated < 2), counter % COUNT_LIMIT, ABSENT)
        """The step that it states itself."""
        doubtful = parts.head_plain[starts] & (others > results) | (stated > 0)
        self.head_rows = np.where(doubtful, ABSENT, parts.head_row[starts])

    def at(self, rows: Column) -> Column:
        """The number of each row's stanza, or ABSENT."""
        number = np.searchsorted(self.first, rows, "right") - 1
        return np.where(rows <= np.append(self.last, ABSENT)[number], number, ABSENT)


_NONE = Tally(*(np.zeros(0, bool if name in ("opens", "head_plain") else np.int64) for name in Tally._fields))
NO_STANZAS = Stanzas([])
