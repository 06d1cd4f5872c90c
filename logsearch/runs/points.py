"""A run's metric points: the kernels' numeric pairs that are measurements, with their steps and ranks."""

import fnmatch
import re
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from logsearch.runs.arrow_columns import Column, text_column, to_arrow
from logsearch.runs.attempts import attempts_at
from logsearch.runs.bars import bars_of
from logsearch.runs.found import Points, numbered
from logsearch.runs.measuring import Measuring
from logsearch.runs.metric_names import BAR_RATE, Kind, Series
from logsearch.runs.phases import PHASES
from logsearch.runs.run_data import RunData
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


def _wanted(series: Series, names: list[str]) -> bool:
    known = (series.name, series.alias) if series.alias else (series.name,)
    return not names or any(
        each == name or fnmatch.fnmatchcase(each, name) for each in known for name in names
    )


def _read(data: RunData, stretch: Stretch) -> tuple[Measuring, Column, Column]:
    """Also masks of the measurements, and of the points that are such if their file shows them to vary."""
    read, measured = data.survey(stretch.file).read(stretch.extent.number)
    return read, measured, (read.kinds == Kind.UNKNOWN) & ~measured & ~read.of_dicts


def _varying(data: RunData, file: File) -> set[str]:
    """The names that say nothing, but that the file prints with many different fractional values."""
    if (key := ("varying", file.id)) not in data.cache:
        seen: dict[str, set[float]] = defaultdict(set)
        for stretch in data.stretches(file):
            read, measured, doubtful = _read(data, stretch)
            found = read.found
            precise = (read.kinds != found.column("kind")) & measured
            rows = np.flatnonzero((doubtful | precise) & (np.trunc(found.values) != found.values))
            rows = rows[~np.isnan(found.values[rows])]
            rows = rows[np.argsort(found.which[rows], kind="stable")]
            for same in np.split(rows, np.flatnonzero(np.diff(found.which[rows])) + 1) if len(rows) else ():
                values = seen[found.series[found.which[same[0]]].name]
                if len(values) < VARYING:
                    values.update(np.unique(found.values[same])[:VARYING].tolist())
        data.cache[key] = {name for name, values in seen.items() if len(values) >= VARYING}
    names: set[str] = data.cache[key]
    return names


def _shared(data: RunData) -> set[str]:
    """The names that the run prints in more than one phase."""
    if "shared names" not in data.cache:
        phases = set[tuple[str, int]]().union(*(data.survey(file).phases for file in data.files))
        data.cache["shared names"] = {
            name for name, count in Counter(name for name, _ in phases).items() if count > 1
        }
    names: set[str] = data.cache["shared names"]
    return names


def _by_phase(data: RunData, found: Points, phases: Column) -> Points:
    """Gives the evaluation's values of such names series of their own, as `val/loss`."""
    if not phases.any():
        return found
    shared = _shared(data)
    phases = phases * found.where(lambda each: each.name in shared)
    numbers, which = numbered(found.which * len(PHASES) + phases)
    pairs = ((found.series[n // len(PHASES)], PHASES[n % len(PHASES)]) for n in numbers.tolist())
    series = [
        each._replace(name=f"{phase}/{each.name}", alias=each.name) if phase else each
        for each, phase in pairs
    ]
    return found._replace(which=which, series=series)


def _with_bars(data: RunData, stretch: Stretch, found: Points) -> Points:
    """Adds each bar's counter, gives each bar series of its own, and turns `s/it` into `it/s`."""
    rows, which_bar, bars = bars_of(stretch)
    if not len(rows):
        return found
    training = data.survey(stretch.file).training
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


def points_of(data: RunData, stretch: Stretch, names: list[str]) -> Points:
    """The points whose names match any of these globs; all if there are none. `lm loss` stands for `lm_loss`."""
    names = [*names, *("_".join(name.split()) for name in names if " " in name)]
    read, measured, doubtful = _read(data, stretch)
    found, phases = read.found, read.phases
    if phases is None and doubtful.any():
        doubtful &= found.where(lambda each: _wanted(each, names))
    if doubtful.any():
        varying = _varying(data, stretch.file)
        measured |= doubtful & found.where(lambda each: each.name in varying)
    found = (
        found.only(measured) if phases is None else _by_phase(data, found.only(measured), phases[measured])
    )
    if not names or any(name.startswith("bar_") or _GLOB.search(name[:4]) for name in names):
        found = _with_bars(data, stretch, found)
    return found.only(found.where(lambda each: _wanted(each, names))) if names else found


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
