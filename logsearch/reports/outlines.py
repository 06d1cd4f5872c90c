"""The main metrics of a run in outline. One pass over its points chooses them, and a second draws them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from logsearch.reports.pace import Ticks
from logsearch.runs.metrics.pairs import numbered
from logsearch.runs.metrics.table import PointTable
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column
from logsearch.tables.rows import Row
from logsearch.vocabulary import EPOCH, EVALUATION, LOSS, STEP

CURVE = 24  # values in a metric's outline
_METRICS = 6

# What people look at first. Each gives one series: of those that match, the one with the most points.
_MAIN = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"^(?!{EVALUATION})(?:\w*[_/])?{LOSS}$",
        rf"^{EVALUATION}.*{LOSS}",
        r"acc|ppl|perplexity|bleu|reward",
        r"grad_?norm|gnorm",
        r"(?:^|[_/])lr$|learning_rate",
        r"tflop|mfu|throughput|per_sec|^tps$|^wps$|time_per|step_avg",
    )
]
_COUNTERS = re.compile(rf"(?i){EPOCH}|{STEP}|consumed|samples$|^bar_count")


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
    def __init__(self) -> None:
        self.last_step = -1
        self._tallies: dict[str, dict[int, _Tally]] = defaultdict(lambda: defaultdict(_Tally))

    def tally(self, table: PointTable) -> None:
        """Takes all the points of a run in order, a table at a time."""
        assert table.owners is not None
        self.last_step = max(self.last_step, int(table.column("step").max()))
        ranks, which_rank = numbered(table.fields["rank"] + 1)
        keys = (
            table.which if len(ranks) == 1 else table.which * np.int64(len(ranks)) + which_rank[table.owners]
        )
        keys = keys.astype(np.min_scalar_type(keys.max()))  # which sorts by radix where it is narrow
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], table.values[order]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        columns = (
            keys[starts],
            np.diff(starts, append=len(keys)),
            np.fmin.reduceat(values, starts),
            np.fmax.reduceat(values, starts),
            np.logical_or.reduceat(np.isnan(values), starts),
        )
        in_order = np.argsort(order[starts])
        for key, count, least, greatest, has_nan in zip(
            *(each[in_order].tolist() for each in columns), strict=True
        ):
            tally = self._tallies[table.series[key // len(ranks)][0]][int(ranks[key % len(ranks)]) - 1]
            tally.count, tally.has_nan = tally.count + count, tally.has_nan or has_nan
            tally.least, tally.greatest = min(tally.least, least), max(tally.greatest, greatest)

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

    def _read(self, file: File, table: PointTable, outlines: list[_Outline]) -> None:
        assert table.owners is not None
        steps, ranks, times, lines = map(table.fields.__getitem__, ("step", "rank", "time", "line"))
        shared: dict[bytes, Ticks] = {}  # metrics are mostly printed together
        for outline in outlines:
            named = table.named(outline.name)
            if len(named := named[ranks[table.owners[named]] == outline.rank]):
                outline.add(table.values[named])
                if (key := (rows := table.owners[named]).tobytes()) not in shared:
                    rows = rows[(steps[rows] >= 0) & (times[rows] >= 0)]
                    shared[key] = Ticks.of(file, steps[rows], times[rows] / 1e6, lines[rows])
                outline.ticks.append(shared[key])

    def finish(self, tables: Iterable[tuple[File, PointTable]]) -> tuple[list[Row], list[Ticks]]:
        """Takes the same points again. Also returns the stamped steps of the metric that has the most."""
        outlines = list(map(self._outline, self._main_names()))
        for file, table in tables:
            self._read(file, table, outlines)
        ticks = (outline.ticks for outline in outlines)
        longest = max(ticks, key=lambda own: sum(len(each.steps) for each in own), default=[])
        return [outline.row() for outline in outlines], longest
