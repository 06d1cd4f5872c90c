"""The step of a record that states none: the counter of the training bar above it.

A bar is known by its name and total. It is a training bar if it is the last bar drawn before records that
report a training loss; failing that, if its name says so; failing that, if it has no name and goes on across
a record that states an epoch. Evaluation and loading bars never are, nor is a bar that stays at 0.

Output that was buffered arrives late, many reports at once. So a drawing of the bar gives no step if the losses
below it are of different epochs.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, NESTED_BAR
from logsearch.runs.arrow_columns import Column
from logsearch.runs.stretch import Stretch

_EVALUATION = re.compile(r"eval|valid|\bval\b|\btest|predict|infer|sanity", re.IGNORECASE)
_OTHER_WORK = re.compile(
    r"^(?!train).*(?:generat|load|fetch|sav|\bmap|filter|tokeniz|process(?!.*(?:batch|epoch))|pars|extract|resolv|"
    r"calculat|comput|build|convert|prepar|shard|\bread|writ|cach|scan|pack|truncat|apply|captur)",
    re.IGNORECASE,
)
_TRAINING = re.compile(r"train|epoch|steps?$|iter", re.IGNORECASE)
_TRAINING_KEY = re.compile(
    r"(?:\w*train(?:ing)?[ _/])?(?:(?:step_|total_|lm_)?loss(?:_step)?|lr|learning[ _]rate|grad[ _]norm)|train_runtime",
    re.IGNORECASE,
)
_POSTFIX_KEY = re.compile(r"(?!eval|val|test|dev|best).*loss.*|train[_/].+", re.IGNORECASE)
_EPOCH_KEY = re.compile("epoch", re.IGNORECASE)


class Bar(NamedTuple):
    name: str
    total: int
    nested: bool  # drawn below another


def bars_of(stretch: Stretch) -> tuple[Column, Column, list[Bar]]:
    """The rows that draw a bar, and for each an index into the list of different bars."""
    rows = np.flatnonzero(stretch["bar_name"] >= 0)
    nested = stretch["flags"][rows] & NESTED_BAR != 0
    totals = stretch["bar_total"][rows].astype(np.int64) + 1
    packed = (stretch["bar_name"][rows].astype(np.int64) << 1 | nested) << 32 | totals
    different, which = np.unique(packed, return_inverse=True)
    strings = stretch.tables.strings("bar_name")
    bars = [Bar(strings[n >> 33], (n & 0xFFFFFFFF) - 1, bool(n >> 32 & 1)) for n in different.tolist()]
    return rows, which, bars


def _points_with(stretch: Stretch, key: re.Pattern[str]) -> Column:
    matches = np.array([bool(key.fullmatch(text)) for text in stretch.tables.strings("key")], bool)
    return np.flatnonzero(matches[stretch.points("key")])


def _rows_with(stretch: Stretch, key: re.Pattern[str]) -> Column:
    return np.unique(stretch.point_records[_points_with(stretch, key)])


class _Evidence:
    """What a file shows of its bars. Places are rows, counted from the start of the file."""

    def __init__(self, stretches: Iterable[Stretch]) -> None:
        self.votes: Counter[Bar] = Counter()
        self.first: dict[Bar, int] = {}
        self.last: dict[Bar, int] = {}
        self.moved: set[Bar] = set()  # past 0
        self.epoch: int | None = None  # the first record that states one, below a bar
        self._latest: Bar | None = None
        self._full = False  # whether that bar had reached its total
        self._ended: set[Bar] = set()  # before a loss. All such losses are one vote, as evaluations end too.
        offset = 0
        for stretch in stretches:
            if self._latest or stretch.has("bar_name"):
                self._take(stretch, offset)
            offset += len(stretch)
        self.votes.update(self._ended)

    def _take(self, stretch: Stretch, offset: int) -> None:
        rows, which, bars = bars_of(stretch)
        postfixes = np.intersect1d(rows, _rows_with(stretch, _POSTFIX_KEY), assume_unique=True)
        losses = np.union1d(_rows_with(stretch, _TRAINING_KEY), postfixes)
        drawing = np.searchsorted(rows, losses, "right") - 1
        full = np.append(stretch["bar"][rows] == stretch["bar_total"][rows], self._full)
        above = np.append(which, len(bars))[drawing]
        ended = full[drawing] & (stretch["bar_name"][losses] < 0)
        known = [*bars, self._latest] if self._latest else bars
        for bar, votes in zip(known, np.bincount(above[~ended], minlength=len(known)).tolist(), strict=False):
            self.votes[bar] += votes
        self._ended.update(known[n] for n in np.unique(above[ended]).tolist() if n < len(known))
        firsts = rows[np.unique(which, return_index=True)[1]]
        lasts = rows[::-1][np.unique(which[::-1], return_index=True)[1]]
        for bar, first, last in zip(bars, firsts.tolist(), lasts.tolist(), strict=True):
            self.first.setdefault(bar, offset + first)
            self.last[bar] = offset + last
        self.moved.update(bars[n] for n in np.unique(which[stretch["bar"][rows] > 0]).tolist())
        if self.epoch is None and self.first:
            epochs = offset + _rows_with(stretch, _EPOCH_KEY)
            self.epoch = next(iter(epochs[epochs > min(self.first.values())].tolist()), None)
        if len(rows):
            self._latest, self._full = bars[which[-1]], bool(full[-2])

    def training_bars(self) -> set[Bar]:
        bars = [bar for bar in self.first if bar in self.moved]
        bars = [bar for bar in bars if not (_EVALUATION.search(bar.name) or _OTHER_WORK.search(bar.name))]
        most = max((self.votes[bar] for bar in bars), default=0)
        named = [bar for bar in bars if _TRAINING.search(bar.name)]
        around = [
            bar for bar in bars if not bar.name and self.first[bar] < (self.epoch or 0) < self.last[bar]
        ]
        # One vote may be an accident, such as the summary that follows the last evaluation.
        if most >= 2 or (most and not named and not around):
            return {bar for bar in bars if self.votes[bar] >= (most if bar.nested else min(most, 2))}
        if named:  # of a bar of epochs and a bar of steps, the longer
            longest = max(named, key=lambda bar: (bar.total, -self.first[bar]))
            return {bar for bar in named if bar.name == longest.name}
        return set(sorted(around, key=self.first.__getitem__)[:1])


class Steps:
    """For one file."""

    def __init__(self, stretches: Callable[[], Iterable[Stretch]]) -> None:
        self.training = _Evidence(stretches()).training_bars()
        self._carried = [ABSENT]  # into each stretch
        self._drawn = [0]  # times before each stretch
        self._late: set[int] = set()  # the drawings that buffered output follows, counted from 1
        drawings, epochs = np.array([-1]), np.zeros(1)
        for stretch in stretches() if self.training else ():
            rows = self.training_rows(stretch)
            points = _points_with(stretch, _EPOCH_KEY)
            points = points[np.isin(stretch.point_records[points], _rows_with(stretch, _TRAINING_KEY))]
            below = self._drawn[-1] + np.searchsorted(rows, stretch.point_records[points], "right")
            drawings = np.append(drawings[-1], below)
            epochs = np.append(epochs[-1], stretch.points("value")[points])
            self._late.update(below[(below == drawings[:-1]) & (epochs[1:] != epochs[:-1])].tolist())
            self._drawn.append(self._drawn[-1] + len(rows))
            self._carried.append(int(stretch["bar"][rows[-1]]) if len(rows) else self._carried[-1])

    def training_rows(self, stretch: Stretch) -> Column:
        """The rows that draw a training bar."""
        rows, which, bars = bars_of(stretch)
        training: Column = rows[np.array([bar in self.training for bar in bars], bool)[which]]
        return training

    def steps(self, stretch: Stretch, stated: Column) -> Column:
        if not self.training:
            return stated
        rows = self.training_rows(stretch)
        counters = np.append(self._carried[stretch.extent.number], stretch["bar"][rows])
        late = np.isin(self._drawn[stretch.extent.number] + np.arange(len(counters)), list(self._late))
        steps = np.repeat(np.where(late, ABSENT, counters), np.diff(rows, prepend=0, append=len(stretch)))
        return np.where(stated >= 0, stated, steps)
