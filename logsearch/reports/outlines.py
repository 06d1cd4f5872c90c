"""The main metrics of a run in outline. One pass chooses them, and a second reads what was too much to keep."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from logsearch.reports.pace import Ticks
from logsearch.runs.arrow_columns import Column
from logsearch.runs.found import Points, numbered
from logsearch.runs.points import points_of
from logsearch.runs.rows import Row
from logsearch.runs.run_data import RunData
from logsearch.runs.stretch import Extent, Part, Stretch
from logsearch.store.catalog import File
from logsearch.store.recent import Recent

CURVE = 24  # values in a metric's outline
_METRICS = 6
_KEPT = 1 << 19  # points

# What people look at first. Each gives one series: of those that match, the one with the most points.
_MAIN = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"^(?!eval|val|test)(?:\w*[_/])?loss$",
        r"^(?:eval|val|test).*loss",
        r"acc|ppl|perplexity|bleu|reward",
        r"grad_?norm|gnorm",
        r"(?:^|[_/])lr$|learning_rate",
        r"tflop|mfu|throughput|per_sec|^tps$|^wps$|time_per|step_avg",
    )
]
_COUNTERS = re.compile(r"(?i)epoch|step|iter|consumed|samples$|^bar_count")


class _Sample(NamedTuple):
    """Some of a stretch's points, and the fields of each."""

    found: Points
    ranks: Column
    times: Column
    lines: Column


class _Tally:
    """Of one name on one rank."""

    def __init__(self) -> None:
        self.count, self.least, self.greatest, self.has_nan = 0, np.inf, -np.inf, False

    @property
    def varies(self) -> bool:
        return self.least < self.greatest or (self.has_nan and self.least == self.greatest)


class _Outline:
    def __init__(self, name: str, rank: int, tally: _Tally) -> None:
        self.name, self.rank, self._tally, self._seen = name, rank, tally, 0
        parts = min(CURVE, tally.count)
        self._sizes = tally.count // parts + (np.arange(parts) < tally.count % parts)
        self._sums = np.zeros(parts)
        self._first = self._last = 0.0
        self.ticks: list[Ticks] = []

    def add(self, values: Column) -> None:
        starts = np.clip(self._sizes.cumsum() - self._sizes - self._seen, 0, len(values))
        filled = np.diff(starts, append=len(values)) > 0
        with np.errstate(all="ignore"):
            self._sums[filled] += np.add.reduceat(values, starts[filled])
        self._first, self._last = self._first if self._seen else float(values[0]), float(values[-1])
        self._seen += len(values)

    def row(self) -> Row:
        tally = self._tally
        known = tally.least <= tally.greatest
        ends = {"name": self.name, "count": tally.count, "first": self._first, "last": self._last}
        extremes = {"min": tally.least if known else None, "max": tally.greatest if known else None}
        return {**ends, **extremes, "curve": (self._sums / self._sizes).tolist()}


class Outlines:
    def __init__(self, data: RunData) -> None:
        self._data, self.last_step = data, -1
        self._tallies: dict[str, dict[int, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
        self._holding: list[tuple[Extent, set[str], Column]] = []  # with a mask of the rows that have points
        self._kept: Recent[_Sample] = Recent(_KEPT)

    def _sample(self, stretch: Stretch, found: Points) -> _Sample:
        part = Part(stretch, found.records)
        return _Sample(found, *(self._data.field(part, name) for name in ("rank", "time", "line")))

    def tally(self, stretch: Stretch, found: Points) -> None:
        """Takes each stretch of the run in turn, with all its points."""
        if not len(found.records):
            return
        sample = self._kept.put(id(stretch.extent), self._sample(stretch, found), len(found.records) + 100)
        ranks, which_rank = numbered(sample.ranks + 1)
        keys = found.which * len(ranks) + which_rank
        keys = keys.astype(np.min_scalar_type(keys.max()))  # which sorts by radix where it is narrow
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], found.values[order]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        columns = (
            keys[starts],
            np.diff(starts, append=len(keys)),
            np.fmin.reduceat(values, starts),
            np.fmax.reduceat(values, starts),
            np.logical_or.reduceat(np.isnan(values), starts),
        )
        names, in_order = set(), np.argsort(order[starts])
        for key, count, least, greatest, has_nan in zip(
            *(each[in_order].tolist() for each in columns), strict=True
        ):
            names.add(name := found.series[key // len(ranks)].name)
            tally = self._tallies[name][int(ranks[key % len(ranks)]) - 1]
            tally.count, tally.has_nan = tally.count + count, tally.has_nan or has_nan
            tally.least, tally.greatest = min(tally.least, least), max(tally.greatest, greatest)
        valued = np.zeros(len(stretch), bool)
        valued[found.records] = True
        self._holding.append((stretch.extent, names, valued))

    def _main_names(self) -> list[str]:
        counts = Counter(
            {name: sum(each.count for each in own.values()) for name, own in self._tallies.items()}
        )
        names = sorted(counts, key=lambda name: (-counts[name], len(name)))

        def varies(name: str) -> bool:
            own = self._tallies[name].values()
            return bool(min(each.least for each in own) != max(each.greatest for each in own))

        main = [next(filter(pattern.search, names), None) for pattern in _MAIN]
        others = [name for name in names if varies(name) and not _COUNTERS.search(name)]
        return list(dict.fromkeys(filter(None, main + others)))[:_METRICS]

    def _outline(self, name: str) -> _Outline:
        """Of one rank's points, since a curve through all ranks' would jump between them.

        It is the last rank with the most points that vary: in a pipeline, only one stage knows the loss.
        """
        own = self._tallies[name]
        rank = max(own, key=lambda rank: (own[rank].varies, own[rank].count, rank))
        return _Outline(name, rank, own[rank])

    def _read(self, file: File, sample: _Sample, steps: Column, outlines: list[_Outline]) -> None:
        found, ranks, times, lines = sample
        shared: dict[bytes, Ticks] = {}  # metrics are mostly printed together
        for outline in outlines:
            named = found.named(outline.name)
            if len(named := named[ranks[named] == outline.rank]):
                outline.add(found.values[named])
                named = named[(steps[found.records[named]] >= 0) & (times[named] >= 0)]
                if (key := (rows := found.records[named]).tobytes()) not in shared:
                    shared[key] = Ticks.of(file, steps[rows], times[named] / 1e6, lines[named])
                outline.ticks.append(shared[key])

    def finish(self) -> tuple[list[Row], Ticks]:
        """With the stamped steps of the metric that has the most."""
        outlines = list(map(self._outline, self._main_names()))
        for extent, names, valued in self._holding:
            steps = self._data.surveyed_steps(extent)
            self.last_step = max(self.last_step, int(steps[valued].max()))
            if present := [outline for outline in outlines if outline.name in names]:
                if (sample := self._kept.get(id(extent))) is None:
                    stretch = self._data.stretch(extent)
                    globs = [re.sub(r"([*?[])", r"[\1]", outline.name) for outline in present]
                    sample = self._sample(stretch, points_of(self._data, stretch, globs))
                self._read(extent.file, sample, steps, present)
        ticks = (Ticks.joined(outline.ticks) for outline in outlines)
        longest = max(ticks, key=lambda each: len(each.steps), default=Ticks.joined([]))
        return [outline.row() for outline in outlines], longest
