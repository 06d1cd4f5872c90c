"""Gathers from a file's stretches all that may count its steps: stated steps, epochs, leading numbers and bars."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, BLANK, HEADER, SILENT, Mark
from logsearch.runs.arrow_columns import Column
from logsearch.runs.bars import POSTFIX_KEY, TRAINING_KEY, Bar, bars_of
from logsearch.runs.found import firsts
from logsearch.runs.measuring import Measuring
from logsearch.runs.metric_names import BAR_RATE, Counts, Kind

_OBJECTIVE = re.compile(r"loss|reward", re.IGNORECASE)
_NOTHING = np.zeros(0, np.int64)


class Stated(NamedTuple):
    rows: Column
    counts: Column
    totals: Column
    sure: Column  # whether the record has values too
    quiet: Column  # lines without values above it


class Evidence:
    """What the stretches of a file count, gathered in order. Rows count from its start."""

    def __init__(self) -> None:
        self.bars: dict[Bar, int] = {}
        self._quiet = [0]  # lines without values, before each stretch
        self._marks: list[
            Column
        ] = []  # two bits for each row: whether it is such a line, and whether it has points
        self._parts: dict[str, list[tuple[Column, ...]]] = defaultdict(list)
        self.leading: set[str] = set()
        self._before: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self._last = "", ABSENT

    def take(self, read: Measuring) -> None:
        source, found, offset = read.source, read.found, read.context.row
        bare = source["points"] == 0
        marks = bare & (read.flags & (BLANK | SILENT) == 0), ~bare & (read.flags & HEADER == 0)
        quiet = self._quiet[-1] + np.cumsum(marks[0])
        self._quiet.append(int(quiet[-1]) if len(quiet) else self._quiet[-1])
        self._marks.append(np.packbits(marks, axis=1))
        real = (read.kinds != Kind.NEVER) & ~read.of_dicts
        epochs = real & found.where(lambda each: each.counts == Counts.EPOCH and not each.unit)
        values = real & found.where(lambda each: not (each.counts or each.name == BAR_RATE))
        valued = np.zeros(len(source), bool)
        valued[found.records[values]] = True

        def name_above(row: int) -> tuple[str, int]:
            """The name and row of the last value above. The name is empty if its record counts something."""
            if (last := values[: np.searchsorted(found.records, row)].tobytes().rfind(1)) < 0:
                return self._last
            above = found.records[last]
            start, end = np.searchsorted(found.records, [above, above + 1])
            counts = read.steps[above] >= 0 or epochs[start:end].any()
            return "" if counts else found.series[found.which[last]].name, offset + int(above)

        def note(name: str, rows: Column, counts: Column, totals: Column | None = None) -> None:
            totals = np.full(len(rows), ABSENT, np.int32) if totals is None else totals
            self._parts[name].append((offset + rows, counts, totals, valued[rows], quiet[rows]))
            self._before[name] += map(name_above, rows[: 2 - len(self._before[name])].tolist())

        if len(rows := np.flatnonzero(read.steps >= 0)):
            totals, own = source["total"][rows], source["bar"][rows]
            counts = (totals < 0) & (source["bar_name"][rows] < 0) & ((own < 0) | (own == read.steps[rows]))
            note("steps", rows, read.steps[rows], np.where(counts, source["bar_total"][rows], totals))
        points = np.flatnonzero(epochs)
        if len(points := points[np.abs(found.values[points]) < 1 << 31]):
            points = points[firsts(found.records[points])]
            note("epochs", found.records[points], found.values[points])
        self._take_leading(read, note)
        self._take_bars(read)
        self._last = name_above(len(source))

    def lines(self, number: int, size: int) -> tuple[Column, Column]:
        """For each row of a stretch: how many lines without values lead up to it, and whether it has points."""
        quiet, valued = np.unpackbits(self._marks[number], axis=1, count=size).view(bool)
        return self._quiet[number] + np.cumsum(quiet), valued

    def follows_values(self, name: str) -> bool:
        """Whether the first two counts both stand below the same metric, which may then belong to the next."""
        before = self._before[name]
        return len(before) == 2 and before[0][0] == before[1][0] != "" and before[0] != before[1]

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

    def stated(self, name: str) -> Stated:
        return Stated(*self.columns(name, len(Stated._fields)))
