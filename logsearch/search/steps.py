"""The step of a record that states none: the counter of the training bar above it.

A bar is known by its name and total. It is a training bar if it says so, or if it is the last bar drawn
before most of the records that report a training loss. Evaluation and loading bars never are.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from logsearch.columns import ABSENT, NESTED_BAR
from logsearch.search.stretch import Stretch
from logsearch.store.tables import Column

_OTHER_WORK = re.compile(
    r"eval|valid|\bval\b|test|predict|infer|generat|sanity|load|fetch|sav|map|filter|token|process|pars|"
    r"extract|resolv|calculat|comput|running|build|convert|prepar|shard|read|writ|cach|scan",
    re.IGNORECASE,
)
_TRAINING = re.compile(r"train|epoch|steps?$|iter", re.IGNORECASE)
_TRAINING_KEY = re.compile(r"(?:train(?:ing)?[ _/])?(?:loss|lr|learning[ _]rate|grad[ _]norm)", re.IGNORECASE)

Bar = tuple[str, int, bool]  # name, total, and whether it is drawn below another


def _bars(stretch: Stretch) -> tuple[Column, Column, list[Bar]]:
    """The rows that draw a bar, and for each an index into the list of different bars."""
    rows = np.flatnonzero(stretch["bar_name"] >= 0)
    nested = stretch["flags"][rows] & NESTED_BAR != 0
    packed = (stretch["bar_name"][rows].astype(np.int64) << 1 | nested) << 32 | stretch["bar_total"][rows] + 1
    different, which = np.unique(packed, return_inverse=True)
    strings = stretch.tables.strings
    return (
        rows,
        which,
        [(strings[n >> 33], (n & 0xFFFFFFFF) - 1, bool(n >> 32 & 1)) for n in different.tolist()],
    )


def _training_bars(stretches: Iterable[Stretch]) -> set[Bar]:
    votes: Counter[Bar] = Counter()
    seen: set[Bar] = set()
    last: Bar | None = None
    for stretch in stretches:
        if last is None and not stretch.has("bar_name"):
            continue
        rows, which, bars = _bars(stretch)
        keys = [n for n, key in enumerate(stretch.tables.strings) if _TRAINING_KEY.fullmatch(key)]
        losses = np.unique(stretch.point_records[np.isin(stretch.points("key"), keys)])
        above = np.append(which, len(bars))[np.searchsorted(rows, losses, "right") - 1]
        for bar, count in zip(
            [*bars, last], np.bincount(above, minlength=len(bars) + 1).tolist(), strict=True
        ):
            if bar and count:
                votes[bar] += count
        seen.update(bars)
        last = bars[which[-1]] if len(rows) else last
    eligible = {bar for bar in seen if not _OTHER_WORK.search(bar[0]) or bar[0].lower() == "training"}
    # One vote may be an accident, such as the summary that follows the last evaluation.
    needed = min(2, max((votes[bar] for bar in eligible), default=0)) or 1
    return {bar for bar in eligible if votes[bar] >= needed} or {
        bar for bar in eligible if _TRAINING.search(bar[0])
    }


class Steps:
    """For one file."""

    def __init__(self, stretches: Callable[[], Iterable[Stretch]]) -> None:
        self._training = _training_bars(stretches())
        self._carried = [ABSENT]  # into each stretch
        for stretch in stretches() if self._training else ():
            rows = self.training_rows(stretch)
            self._carried.append(int(stretch["bar"][rows[-1]]) if len(rows) else self._carried[-1])

    def training_rows(self, stretch: Stretch) -> Column:
        """The rows that draw a training bar."""
        rows, which, bars = _bars(stretch)
        training: Column = rows[np.array([bar in self._training for bar in bars], bool)[which]]
        return training

    def steps(self, stretch: Stretch) -> Column:
        stated = stretch["step"]
        if not self._training:
            return stated
        rows = self.training_rows(stretch)
        counters = np.append(self._carried[stretch.extent.number], stretch["bar"][rows])
        return np.where(
            stated >= 0, stated, np.repeat(counters, np.diff(rows, prepend=0, append=len(stretch)))
        )
