"""Tables of what statements say by themselves, where there is no run to tell more."""

import numpy as np
import pyarrow as pa

from logsearch.columns import ABSENT, BAR, FLAGS, LEVELS, NAMES, TEE_SAYS_RANK
from logsearch.kernels.parse.readings import Readings
from logsearch.metric_names import is_measured, series_of
from logsearch.runs.arrow_columns import Column, text_column, to_arrow
from logsearch.runs.headers import under_their_header
from logsearch.runs.run_data import FIELDS
from logsearch.runs.times import microseconds

READ = (*NAMES[FLAGS:BAR], "table", "points")
"""The columns that it takes, beside the points'."""


def _numbers(values: Column) -> pa.Array:
    return to_arrow(values.astype(np.int64), values != ABSENT)


def own_tables(readings: Readings, latest_minute: int) -> tuple[pa.Table, pa.Table]:
    """The fields of a hit, and the points. A stamp with no year falls no later than this minute."""
    own = {name: readings[name] for name in READ}
    teed = (own["rank"] < 0) & (own["flags"] & TEE_SAYS_RANK != 0)
    own["rank"] = np.where(teed, own["tee"], np.where(own["rank"] < 0, own["said_rank"], own["rank"]))
    own["local_rank"] = np.where(teed, ABSENT, own["tee"])
    arrays = {name: text_column(readings.strings(name), own[name]) for name in ("host", "transport")}
    arrays["level"] = text_column(LEVELS, own["level"])
    times = microseconds(own["minute"], own["micros"], latest_minute)
    arrays["time"] = _numbers(times).view(pa.timestamp("us", "UTC"))
    fields = pa.table({name: arrays[name] if name in arrays else _numbers(own[name]) for name in FIELDS})

    keys, units = readings.strings("key"), readings.strings("unit")
    pairs, which = np.unique(readings["key"].astype(np.int64) << 32 | readings["unit"], return_inverse=True)
    series = [series_of(keys[pair >> 32], units[pair & 0xFFFFFFFF]) for pair in pairs.tolist()]
    rows = np.repeat(np.arange(len(fields)), own["points"])
    kept = is_measured(
        np.array([each.kind for each in series], np.int8)[which], rows, own["flags"], own["step"]
    )
    kept &= under_their_header(own["table"], readings.strings("table"), own["flags"], set())[rows]
    rows, which = rows[kept], which[kept]
    metrics = {
        "row": to_arrow(rows),
        "name": text_column([each.name for each in series], which),
        "value": to_arrow(readings["value"][kept]),
        "unit": text_column([each.unit for each in series], which),
        "step": _numbers(own["step"][rows]),
        "rank": _numbers(own["rank"][rows]),
    }
    return fields, pa.table(metrics)
