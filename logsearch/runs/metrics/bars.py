"""Which of a file's progress bars count training steps.

A bar is known by its name and total. It is a training bar if it is the last bar drawn before records that
report a training loss; failing that, if its name says so; failing that, if it has no name and goes on across
a record that states an epoch. Evaluation and loading bars never are, nor is a bar that stays at 0.
"""

import re
from typing import NamedTuple

import numpy as np

from logsearch.columns import NESTED_BAR
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.metrics.pairs import Source
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import combined
from logsearch.vocabulary import EPOCH, EVALUATION, LOSS, TRAINING

FULL_BAR = "100%|"

_EVALUATION = lazy_regex(r"eval|valid|\bval\b|\btest|predict|infer|sanity", re.IGNORECASE)
_OTHER_WORK = lazy_regex(
    r"^(?!train).*(?:generat|load|fetch|sav|\bmap|filter|tokeniz|process(?!.*(?:batch|epoch))|pars|extract|resolv|"
    r"calculat|comput|build|convert|prepar|shard|\bread|writ|cach|scan|pack|truncat|apply|captur)",
    re.IGNORECASE,
)
_TRAINING = lazy_regex(rf"{TRAINING}|{EPOCH}|steps?$|iter", re.IGNORECASE)
TRAINING_KEY = lazy_regex(
    rf"(?:\w*{TRAINING}[ _/])?(?:(?:step_|total_|lm_)?{LOSS}(?:_step)?|lr|learning[ _]rate|grad[ _]norm)|train_runtime",
    re.IGNORECASE,
)
POSTFIX_KEY = lazy_regex(rf"(?!{EVALUATION}|dev|best).*{LOSS}.*|train[_/].+", re.IGNORECASE)


class Bar(NamedTuple):
    name: str
    total: int
    nested: bool  # drawn below another


def bars_of(stretch: Source) -> tuple[Column, Column, list[Bar]]:
    """The rows that draw a bar, and for each an index into the list of different bars."""
    rows = np.flatnonzero(stretch["bar_name"] >= 0)
    nested = stretch["flags"][rows] & NESTED_BAR != 0
    if not len(rows):
        return rows, rows, []
    names = stretch["bar_name"][rows]
    totals = stretch["bar_total"][rows]
    strings = stretch.strings("bar_name")
    _, firsts, which = np.unique(combined(names, nested, totals), return_index=True, return_inverse=True)
    examples = zip(*(column[firsts].tolist() for column in (names, totals, nested)), strict=True)
    return rows, which, [Bar(strings[name], total, below) for name, total, below in examples]


class Drawings(NamedTuple):
    """Of a whole file."""

    rows: Column
    which: Column  # indices into its list of bars
    counts: Column


def _votes(bars: list[Bar], drawn: Drawings, losses: Column) -> Column:
    """All the losses below a bar that has ended are one vote, as evaluations end too."""
    drawing = np.searchsorted(drawn.rows, losses, "right") - 1
    losses, drawing = losses[drawing >= 0], drawing[drawing >= 0]
    above, totals = drawn.which[drawing], np.array([bar.total for bar in bars])
    ended = (drawn.counts[drawing] == totals[above]) & (drawn.rows[drawing] != losses)
    return np.bincount(above[~ended], minlength=len(bars)) + (
        np.bincount(above[ended], minlength=len(bars)) > 0
    )


def training_bars(bars: list[Bar], drawn: Drawings, losses: Column, epochs: Column) -> set[Bar]:
    """`losses` and `epochs` are the rows that report them."""
    if not bars:
        return set()
    votes = dict(zip(bars, _votes(bars, drawn, losses).tolist(), strict=True))
    places = np.full((2, len(bars)), [[drawn.rows[-1]], [0]])
    np.minimum.at(places[0], drawn.which, drawn.rows)
    np.maximum.at(places[1], drawn.which, drawn.rows)
    first, last = (dict(zip(bars, each, strict=True)) for each in places.tolist())
    epoch = next(iter(epochs[epochs > drawn.rows[0]][:1].tolist()), 0)
    moved = [bars[n] for n in np.flatnonzero(np.bincount(drawn.which[drawn.counts > 0])).tolist()]
    bars = [bar for bar in moved if not (_EVALUATION.search(bar.name) or _OTHER_WORK.search(bar.name))]
    most = max((votes[bar] for bar in bars), default=0)
    named = [bar for bar in bars if _TRAINING.search(bar.name)]
    around = [bar for bar in bars if not bar.name and first[bar] < epoch < last[bar]]
    # One vote may be an accident, such as the summary that follows the last evaluation.
    if most >= 2 or (most and not named and not around):
        return {bar for bar in bars if votes[bar] >= (most if bar.nested else min(most, 2))}
    if named:  # of a bar of epochs and a bar of steps, the longer
        longest = max(named, key=lambda bar: (bar.total, -first[bar]))
        return {bar for bar in named if bar.name == longest.name}
    return set(sorted(around, key=first.__getitem__)[:1])
