"""Between Arrow tables and plain values, avoiding the calls that import pandas wherever it is installed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from logsearch.tables.arrow_columns import Column, text_column, to_arrow
from logsearch.tables.rows import time_at

_BATCH = 10_000


def _column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if pa.types.is_string(kind):
        return text_column(values, np.arange(len(values)))
    dtype = np.float64 if pa.types.is_floating(kind) else np.int64
    numbers = np.array([0 if value is None else value for value in values], dtype)
    return to_arrow(numbers, np.array([value is not None for value in values], bool)).view(kind)


def table_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """The schema may have strings, and 64-bit integers, floats and timestamps, the last given as integers."""
    columns = [_column([row[place] for row in rows], field.type) for place, field in enumerate(schema)]
    return pa.Table.from_arrays(columns, schema=schema)


def numbers_of(column: pa.ChunkedArray) -> Column:
    """A column of numbers as floats, with NaN for null."""
    array = pa.concat_arrays([pa.nulls(0, pa.float64()), *column.cast(pa.float64(), safe=False).chunks])
    valid, data = array.buffers()
    numbers = np.frombuffer(data or b"", np.float64, len(array))
    if not array.null_count:
        return numbers
    return np.where(
        np.unpackbits(np.frombuffer(valid, np.uint8), count=len(array), bitorder="little"), numbers, np.nan
    )


def _values(array: pa.Array) -> list[Any]:
    if pa.types.is_decimal(array.type):  # DuckDB's type for 2.5, and for a sum of integers
        number = float if array.type.scale else int
        return [None if value is None else number(value) for value in array.to_pylist()]
    if pa.types.is_interval(array.type):  # in seconds, as DuckDB's `epoch` gives it
        return [n and (30 * n.months + n.days) * 86400 + n.nanoseconds / 1e9 for n in array.to_pylist()]
    if array.type != pa.timestamp("us", "UTC"):
        return list(array.to_pylist())
    return list(map(time_at, array.view(pa.int64()).to_pylist()))


def rows_of(table: pa.Table) -> Iterator[dict[str, Any]]:
    names = table.column_names
    for batch in table.to_batches(_BATCH):
        for row in zip(*map(_values, batch.columns), strict=True):
            yield dict(zip(names, row, strict=True))
