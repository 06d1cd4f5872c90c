"""A run's metric points: the kernels' numeric pairs that are measurements, with their steps and ranks."""

import fnmatch
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from logsearch.metric_names import Series, is_measured, series_of
from logsearch.search.run_data import RunData
from logsearch.search.stretch import Stretch
from logsearch.store.tables import Column, text_column, to_arrow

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


def points_of(data: RunData, stretch: Stretch, names: list[str]) -> Points:
    """The points whose names match any of these globs; all if there are none."""
    strings, records = stretch.tables.strings, stretch.point_records
    pairs, which = np.unique(
        stretch.points("key").astype(np.int64) << 32 | stretch.points("unit"), return_inverse=True
    )
    series = [series_of(strings[pair >> 32], strings[pair & 0xFFFFFFFF]) for pair in pairs.tolist()]
    kinds = np.array([each.kind for each in series], np.int8)[which]
    wanted = np.array([_wanted(each.name, names) for each in series], bool)[which]
    kept = np.flatnonzero(wanted & is_measured(kinds, records, stretch["flags"], stretch["step"]))
    return Points(records[kept], which[kept], stretch.points("value")[kept], series)


def points(data: RunData, names: list[str]) -> pa.Table:
    """The run's points in file and line order."""
    batches = []
    for stretch in data.stretches():
        found = points_of(data, stretch, names)
        if len(found.records):
            same = np.zeros(len(found.records), np.int64)
            columns = {
                "run": text_column([data.run.name], same),
                "name": text_column([each.name for each in found.series], found.which),
                "value": to_arrow(found.values),
                "unit": text_column([each.unit for each in found.series], found.which),
                "file": text_column([stretch.file.path], same),
            }
            arrays = [
                columns[n] if n in columns else data.arrow(stretch, n, found.records) for n in SCHEMA.names
            ]
            batches.append(pa.RecordBatch.from_arrays(arrays, schema=SCHEMA))
    return pa.Table.from_batches(batches, SCHEMA)
