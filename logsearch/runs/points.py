"""A run's metric points: the kernels' numeric pairs that are measurements, with their steps and ranks."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa

from logsearch.runs.arrow_columns import Column, text_column, to_arrow
from logsearch.runs.attempts import attempts_at
from logsearch.runs.bars import bars_of
from logsearch.runs.found import Points, numbered
from logsearch.runs.metric_names import BAR_RATE, Kind, Series
from logsearch.runs.phases import PHASES
from logsearch.runs.run_data import RunData
from logsearch.runs.stretch import Part, Stretch
from logsearch.runs.survey import Survey
from logsearch.store.catalog import File

BAR_COUNT = "bar_count"
VARYING = 5
_MAY_FIT_A_BAR = re.compile(r"\s*(?:bar|.{0,3}[*?[])")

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


@lru_cache(16)
def _wanting(*names: str) -> Callable[[Series], bool]:
    """`lm loss` stands for `lm_loss`."""
    globs = {*names, *("_".join(name.split()) for name in names if " " in name)}

    @lru_cache(1 << 12)
    def fits(known: str) -> bool:
        return not globs or known in globs or any(fnmatch.fnmatchcase(known, glob) for glob in globs)

    return lambda series: fits(series.name) or bool(series.alias) and fits(series.alias)


def _judged(survey: Survey, number: int) -> tuple[Column, Column]:
    """Masks of a stretch's measurements, and of the points that are such if their file shows them to vary."""
    read, measured = survey.measuring(number), survey.measured(number)
    return measured, (read.kinds == Kind.UNKNOWN) & ~measured & ~read.of_dicts


def _varying(data: RunData, file: File) -> set[str]:
    """The names that say nothing, but that the file prints with many different fractional values."""
    if (key := ("varying", file.id)) not in data.cache:
        seen: dict[str, set[float]] = defaultdict(set)
        survey = data.survey(file)
        for extent in data.extents(file):
            read, (measured, doubtful) = survey.measuring(extent.number), _judged(survey, extent.number)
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
    """The points whose names match any of these globs; all if there are none."""
    survey, wanted = data.survey(stretch.file), _wanting(*names)
    read = survey.measuring(stretch.extent.number)
    found, phases = read.found, read.phases
    bars = not names or any(map(_MAY_FIT_A_BAR.match, names))
    bars = bars and stretch.has("bar_name") and bool((stretch["bar_name"] >= 0).any())
    possible = found.where(
        lambda each: phases is not None or wanted(each) or (bars and each.name == BAR_RATE)
    )
    if not (bars or possible.any()):
        return found.only(possible)
    measured, doubtful = (mask & possible for mask in _judged(survey, stretch.extent.number))
    if doubtful.any():
        varying = _varying(data, stretch.file)
        measured |= doubtful & found.where(lambda each: each.name in varying)
    found = (
        found.only(measured) if phases is None else _by_phase(data, found.only(measured), phases[measured])
    )
    found = _with_bars(data, stretch, found) if bars else found
    return found.only(found.where(wanted))


def _column(data: RunData, part: Part, found: Points, name: str) -> pa.Array:
    match name:
        case "run" | "file":
            same = np.zeros(len(part), np.int64)
            return text_column([data.run.name if name == "run" else part.file.path], same)
        case "name" | "unit":
            return text_column([getattr(each, name) for each in found.series], found.which)
        case "value":
            return to_arrow(found.values)
        case "attempt":
            return to_arrow(attempts_at(data.snapshot, part.file, data.field(part, "line")))
    return data.arrow(part, name)


def points(data: RunData, names: list[str], schema: pa.Schema = SCHEMA) -> pa.Table:
    """The run's points in file and line order, with these of SCHEMA's columns."""
    batches = []
    for file in data.files:
        taken = []
        for stretch in data.stretches(file):
            found = points_of(data, stretch, names)
            if len(part := Part(stretch, found.records)):
                arrays = {name: _column(data, part, found, name) for name in schema.names if name != "step"}
                taken.append((stretch.extent, part.rows, arrays))
        for extent, rows, arrays in taken:  # last, since the file has been surveyed on the way
            steps = data.surveyed_steps(extent)[rows].astype(np.int64)
            arrays["step"] = to_arrow(steps, steps >= 0)
            batches.append(pa.RecordBatch.from_arrays([arrays[name] for name in schema.names], schema=schema))
    return pa.Table.from_batches(batches, schema)
