"""A run's metric points: the kernels' numeric pairs that are measurements, with their steps and ranks."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from logsearch.metric_names import BAR_RATE, Kind, Series, is_measured, series_of
from logsearch.runs.arrow_columns import Column, text_column, to_arrow
from logsearch.runs.attempts import attempts_at
from logsearch.runs.headers import headers_in, under_their_header
from logsearch.runs.run_data import RunData
from logsearch.runs.steps import bars_of
from logsearch.runs.stretch import Stretch
from logsearch.store.catalog import File

BAR_COUNT = "bar_count"
VARYING = 5
_GLOB = re.compile(r"[*?[]")

SCHEMA = pa.schema(
    [
        ("run", pa.string()),
        ("name", pa.string()),
        ("value", pa.float64()),
        ("unit", pa.string()),
        ("step", pa.int64()),
        ("rank", pa.int64()),
        ("file", pa.string()),
        ("line", pa.int64()),
        ("time", pa.timestamp("us", "UTC")),
        ("attempt", pa.int64()),
    ]
)


class Points(NamedTuple):
    """Points of one stretch, in record order."""

    records: Column  # rows of the stretch
    which: Column  # indices into `series`
    values: Column
    series: list[Series]


def _wanted(name: str, names: list[str]) -> bool:
    return not names or name in names or any(fnmatch.fnmatchcase(name, glob) for glob in names)


def _numbered(numbers: Column) -> tuple[Column, Column]:
    """`np.unique` with the inverse, for small numbers. It does not sort."""
    present = np.bincount(numbers) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[numbers]


def _tables_in(stretch: Stretch) -> tuple[Column, list[str], Column]:
    return stretch["table"], stretch.tables.strings("table"), stretch["flags"]


def _headers_above(data: RunData, stretch: Stretch) -> set[str]:
    if (key := ("headers", stretch.file.id)) not in data.cache:
        own = (
            headers_in(*_tables_in(each)) if each.has("table") else set()
            for each in data.stretches(stretch.file)
        )
        data.cache[key] = list(accumulate(own, set.union, initial=set[str]()))
    above: set[str] = data.cache[key][stretch.extent.number]
    return above


def _stored(data: RunData, stretch: Stretch) -> tuple[Points, Column, Column]:
    """Every point that the kernels found, its kind, and whether its record shows it to be a measurement."""
    key_texts, unit_texts = stretch.tables.strings("key"), stretch.tables.strings("unit")
    keys, which_key = _numbered(stretch.points("key"))
    units, which_unit = _numbered(stretch.points("unit"))
    packed = which_key * len(units) + which_unit
    few = len(keys) * len(units) <= 8 * len(packed)
    pairs, which = _numbered(packed) if few else np.unique(packed, return_inverse=True)
    series = [
        series_of(key_texts[keys[n // len(units)]], unit_texts[units[n % len(units)]]) for n in pairs.tolist()
    ]
    found = Points(stretch.point_records, which, stretch.points("value"), series)
    kinds = np.array([each.kind for each in series], np.int8)[which]
    steps = data.field(stretch, "stated_step")
    measured = is_measured(kinds, found.records, stretch["flags"], steps)
    if stretch.has("table"):
        measured &= under_their_header(*_tables_in(stretch), _headers_above(data, stretch))[found.records]
    return found, kinds, measured


def _varying(data: RunData, file: File) -> set[str]:
    """The names that say nothing, but that the file prints with many different fractional values."""
    if (key := ("varying", file.id)) not in data.cache:
        seen: dict[str, set[float]] = defaultdict(set)
        for stretch in data.stretches(file):
            found, kinds, measured = _stored(data, stretch)
            rows = np.flatnonzero(
                (kinds == Kind.UNKNOWN) & ~measured & (np.trunc(found.values) != found.values)
            )
            rows = rows[~np.isnan(found.values[rows])]
            rows = rows[np.argsort(found.which[rows], kind="stable")]
            for same in np.split(rows, np.flatnonzero(np.diff(found.which[rows])) + 1) if len(rows) else ():
                values = seen[found.series[found.which[same[0]]].name]
                if len(values) < VARYING:
                    values.update(np.unique(found.values[same])[:VARYING].tolist())
        data.cache[key] = {name for name, values in seen.items() if len(values) >= VARYING}
    names: set[str] = data.cache[key]
    return names


def _with_bars(data: RunData, stretch: Stretch, found: Points) -> Points:
    """Adds each bar's counter, gives each bar series of its own, and turns `s/it` into `it/s`."""
    rows, which_bar, bars = bars_of(stretch)
    if not len(rows):
        return found
    training = data.steps(stretch.file).training
    suffixes = [
        "" if bar in training or not (bar.name or training) else "/" + ("_".join(bar.name.split()) or "other")
        for bar in bars
    ]
    series, which, values = list(found.series), found.which.copy(), found.values.copy()
    for number, each in enumerate(found.series):
        if each.name == BAR_RATE:
            points = np.flatnonzero(found.which == number)
            which[points] = len(series) + which_bar[np.searchsorted(rows, found.records[points])]
            if each.unit and each.unit.startswith("s/"):
                each = each._replace(unit=f"{each.unit[2:]}/s")
                with np.errstate(divide="ignore"):
                    values[points] = 1 / values[points]
            series += [each._replace(name=BAR_RATE + suffix) for suffix in suffixes]
    places = np.searchsorted(found.records, rows)
    return Points(
        np.insert(found.records, places, rows),
        np.insert(which, places, len(series) + which_bar),
        np.insert(values, places, stretch["bar"][rows]),
        series + [Series(BAR_COUNT + suffix, None, Kind.ALONE) for suffix in suffixes],
    )


def _only(found: Points, mask: Column) -> Points:
    rows = np.flatnonzero(mask)
    return Points(found.records[rows], found.which[rows], found.values[rows], found.series)


def _named(found: Points, test: Callable[[str], bool]) -> Column:
    """A mask of the points whose names pass."""
    mask: Column = np.array([test(each.name) for each in found.series], bool)[found.which]
    return mask


def points_of(data: RunData, stretch: Stretch, names: list[str]) -> Points:
    """The points whose names match any of these globs; all if there are none. `lm loss` stands for `lm_loss`."""
    names = [*names, *("_".join(name.split()) for name in names if " " in name)]
    found, kinds, measured = _stored(data, stretch)
    wanted = _named(found, lambda name: _wanted(name, names))
    doubtful = wanted & ~measured & (kinds == Kind.UNKNOWN)
    if doubtful.any():
        measured |= doubtful & _named(found, _varying(data, stretch.file).__contains__)
    if names and not any(name.startswith("bar_") or _GLOB.search(name[:4]) for name in names):
        return _only(found, measured & wanted)
    found = _with_bars(data, stretch, _only(found, measured))
    return _only(found, _named(found, lambda name: _wanted(name, names)))


def _column(data: RunData, stretch: Stretch, found: Points, name: str) -> pa.Array:
    match name:
        case "run" | "file":
            same = np.zeros(len(found.records), np.int64)
            return text_column([data.run.name if name == "run" else stretch.file.path], same)
        case "name" | "unit":
            return text_column([getattr(each, name) for each in found.series], found.which)
        case "value":
            return to_arrow(found.values)
        case "attempt":
            return to_arrow(attempts_at(data.snapshot, stretch.file, stretch.lines[found.records]))
    return data.arrow(stretch, name, found.records)


def points(data: RunData, names: list[str], schema: pa.Schema = SCHEMA) -> pa.Table:
    """The run's points in file and line order, with these of SCHEMA's columns."""
    batches = []
    for stretch in data.stretches():
        found = points_of(data, stretch, names)
        if len(found.records):
            arrays = [_column(data, stretch, found, name) for name in schema.names]
            batches.append(pa.RecordBatch.from_arrays(arrays, schema=schema))
    return pa.Table.from_batches(batches, schema)
