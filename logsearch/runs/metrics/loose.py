"""Tables of what statements say by themselves, where there is no run to tell more."""

import numpy as np
import pyarrow as pa

from logsearch.columns import ABSENT, BAR, FLAGS, LEVELS, NAMES, TEE_SAYS_RANK
from logsearch.kernels.parse.readings import Readings
from logsearch.runs.metrics.measuring import Context, Measuring, is_measurement
from logsearch.runs.metrics.stanzas import Stanzas
from logsearch.runs.times import microseconds
from logsearch.search.hits import STATED
from logsearch.tables.arrow_columns import Column, text_column, to_arrow

READ = (*NAMES[FLAGS:BAR], "total", "table", "points")
"""The columns that it takes, beside the points'."""


class _Loose:
    """All the statements, as one file."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self.has, self.strings = readings.has, readings.strings

    def __len__(self) -> int:
        return int(self._readings.rows_before[-1])

    def __getitem__(self, name: str) -> Column:
        return self._readings[name]

    points = __getitem__


def _numbers(values: Column) -> pa.Array:
    return to_arrow(values.astype(np.int64), values != ABSENT)


def own_tables(readings: Readings, latest_minute: int, zone: str | None = None) -> tuple[pa.Table, pa.Table]:
    """The fields of a hit, and the points. A stamp with no year falls no later than this minute.

    One with no zone is in `zone`, by default this machine's.
    """
    own = {name: readings[name] for name in READ}
    teed = (own["rank"] < 0) & (own["flags"] & TEE_SAYS_RANK != 0)
    own["rank"] = np.where(teed, own["tee"], np.where(own["rank"] < 0, own["said_rank"], own["rank"]))
    own["local_rank"] = np.where(teed, ABSENT, own["tee"])
    arrays = {name: text_column(readings.strings(name), own[name]) for name in ("host", "transport")}
    arrays["level"] = text_column(LEVELS, own["level"])
    times = microseconds(own["minute"], own["micros"], latest_minute, zone)
    arrays["time"] = _numbers(times).view(pa.timestamp("us", "UTC"))
    fields = pa.table({name: arrays[name] if name in arrays else _numbers(own[name]) for name in STATED})

    read = Measuring(_Loose(readings), Context())
    stanzas = Stanzas([tally] if (tally := read.tally()) else [])
    rows, which, values, series = read.found.only(
        is_measurement(read.conditions(slice(None)), read.found.records, stanzas)
    )
    within = np.append(stanzas.steps, ABSENT)[stanzas.at(rows)]
    metrics = {
        "row": to_arrow(rows),
        "name": text_column([each.name for each in series], which),
        "value": to_arrow(values.copy()),  # or the table may hold a GPU lane's pinned memory
        "unit": text_column([each.unit for each in series], which),
        "step": _numbers(np.where(read.steps[rows] < 0, within, read.steps[rows])),
        "rank": _numbers(own["rank"][rows]),
    }
    return fields, pa.table(metrics)
