"""The pairs of one stretch that may be the points that were asked for, once the whole file has been read."""

import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from logsearch.runs.metrics.bars import Bar, bars_of
from logsearch.runs.metrics.measuring import KEPT, PRECISE, Measuring
from logsearch.runs.metrics.names import BAR_RATE, Kind, Series
from logsearch.runs.metrics.pairs import firsts, numbered
from logsearch.runs.stretch import FileStretch
from logsearch.tables.arrow_columns import Column
from logsearch.vocabulary import PHASES

BAR_COUNT = "bar_count"
_GLOB = re.compile(r"[*?[]")
_MAY_FIT_A_BAR = re.compile(r"\s*(?:bar|.{0,3}[*?[])")


class Wanted:
    """Tells which series some names or globs stand for. `lm loss` stands for `lm_loss`, and none for all."""

    def __init__(self, names: Sequence[str]) -> None:
        self._globs = {*names, *("_".join(name.split()) for name in names if " " in name)}
        self._exact = {name for name in self._globs if not _GLOB.search(name)}
        self.everything = not names
        self.bars = not names or any(map(_MAY_FIT_A_BAR.match, names))
        """Whether a progress bar's series may be among them."""
        self._fits = lru_cache(1 << 12)(self._match)
        self.in_some_phase = lru_cache(1 << 12)(self._in_some_phase)

    def _match(self, name: str) -> bool:
        return (
            self.everything
            or name in self._globs
            or any(fnmatch.fnmatchcase(name, glob) for glob in self._globs)
        )

    def __call__(self, name: str, alias: str) -> bool:
        return self._fits(name) or bool(alias) and self._fits(alias)

    def exactly(self, name: str) -> bool:
        """Whether only this very name, and no glob, stands for it."""
        return name in self._exact and not any(
            fnmatch.fnmatchcase(name, glob) for glob in self._globs - self._exact
        )

    def _in_some_phase(self, name: str, alias: str) -> bool:
        return self(name, alias) or any(self._fits(f"{phase}/{name}") for phase in PHASES[1:])


wanted_by = lru_cache(16)(Wanted)


class Variant(NamedTuple):
    """A series, with what may still change its name."""

    series: Series
    phase: int  # an index into PHASES
    bar: Bar | None  # whose rate or counter it is


class Candidates(NamedTuple):
    variants: list[Variant]
    which: Column  # for each pair, an index into `variants`,
    values: Column
    conditions: Column  # as `measuring.py` has them,
    owners: Column  # and an index into `rows` and into each of `fields`
    rows: Column  # of the stretch
    fields: dict[str, Column]


def _with_bars(read: Measuring, variants: list[Variant], columns: list[Column]) -> list[Column]:
    """Adds each bar's counter, gives each bar variants of its own, and turns `s/it` into `it/s`."""
    rows, which_bar, bars = bars_of(read.source)
    if not bars:
        return columns
    records, which, values, conditions = columns[0], columns[1].copy(), columns[2].copy(), columns[3]
    for number, (series, *_) in enumerate(list(variants)):
        if series.name == BAR_RATE:
            points = (columns[1] == number).nonzero()[0]
            which[points] = (
                len(variants) + which_bar[np.minimum(rows.searchsorted(records[points]), len(rows) - 1)]
            )
            if series.unit and series.unit.startswith("s/"):
                series = series._replace(unit=f"{series.unit[2:]}/s")
                with np.errstate(divide="ignore"):
                    values[points] = 1 / values[points]
            variants += (Variant(series, 0, bar) for bar in bars)
    places = records.searchsorted(rows)
    counters = rows, len(variants) + which_bar, read.source["bar"][rows], np.full(len(rows), KEPT)
    variants += (Variant(Series(BAR_COUNT, None, Kind.ALONE), 0, bar) for bar in bars)
    own = zip((records, which, values, conditions), counters, strict=True)
    return [np.insert(column, places, added) for column, added in own]


def _field(stretch: FileStretch, rows: Column, name: str) -> Column:
    """A field that needs no more of the file than this stretch."""
    if name in ("minute", "micros"):
        return stretch[name][rows]
    if name not in ("record", "statement"):
        return stretch.field(name)[rows]
    starts, firsts_of_blocks = stretch.record_rows, stretch.first_records
    records = rows if len(starts) == len(stretch) else starts.searchsorted(rows, "right") - 1
    if name == "statement":
        return rows - starts[records]
    blocks = firsts_of_blocks.searchsorted(records + firsts_of_blocks[0], "right") - 1
    slots = records + (firsts_of_blocks[0] - firsts_of_blocks)[blocks]
    return (stretch.extent.blocks_before + blocks) << 32 | slots  # type: ignore[no-any-return]


def chosen_pairs(read: Measuring, wanted: Wanted) -> Column | slice:
    """The places of those whose names may turn out to be wanted."""
    if wanted.everything:
        return slice(None)
    fits = read.found.where(
        lambda each: wanted.in_some_phase(each.name, each.alias) or (wanted.bars and each.name == BAR_RATE)
    )
    return fits.nonzero()[0]


def candidates_in(
    stretch: FileStretch, read: Measuring, picks: Column | slice, bars: bool, fields: Sequence[str]
) -> Candidates | None:
    """Those among some pairs, and with `bars` the counters of the progress bars too."""
    found = read.found
    columns = [found.records[picks], found.which[picks], found.values[picks], read.conditions(picks)]
    phases = read.phases if len(columns[0]) else None
    if phases is not None:
        columns[1] = columns[1] * len(PHASES) + phases[picks]
    if not (possible := columns[3] & ~np.uint8(PRECISE) != 0).all():
        columns = [column[possible] for column in columns]
    numbers, columns[1] = numbered(columns[1])
    pairs = (divmod(n, len(PHASES)) if phases is not None else (n, 0) for n in numbers.tolist())
    variants = [Variant(found.series[number], phase, None) for number, phase in pairs]
    records, which, values, conditions = (
        _with_bars(read, variants, columns) if bars and read.source.has("bar_name") else columns
    )
    if not len(records):
        return None
    rows = records[opens := firsts(records)]
    own = {name: _field(stretch, rows, name) for name in fields}
    which = which.astype(np.min_scalar_type(len(variants)))
    return Candidates(variants, which, values, conditions, opens.cumsum(dtype=np.int32) - 1, rows, own)
