"""A part's two Parquet tables, to and from NumPy.

`records` has a row for every CR or LF of the part, and the columns of `logsearch.columns`. `metrics` has
the points in record order: `key`, `unit` and `value`. Text is stored as an index into the list `strings`
in the records table's metadata. A column that is absent throughout is left out.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from logsearch import columns
from logsearch.store.segment import Segment

Column = NDArray[Any]

_SPLIT = ("line", "micros", "bar", "step", "key")  # smaller and quicker with their bytes in separate streams


def to_arrow(column: Column, valid: Column | None = None) -> pa.Array:
    """`pyarrow.array` would import pandas."""
    column = np.ascontiguousarray(column)
    mask = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [mask, pa.py_buffer(column)])


def text_column(texts: Sequence[str | None], which: Column) -> pa.Array:
    """`texts[n]` for each n of `which`, and null where n is negative."""
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    buffers = [pa.py_buffer(data) for data in (valid, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers).take(to_arrow(which, which >= 0))


def _parquet(table: Mapping[str, Column], metadata: dict[str, str]) -> bytes:
    arrays = [to_arrow(column) for column in table.values()]
    schema = pa.schema([pa.field(name, array.type, False) for name, array in zip(table, arrays, strict=True)])
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=False,
        write_statistics=False,
        store_schema=False,
        write_batch_size=1 << 14,
        max_rows_per_page=1 << 20,
        column_encoding={name: "BYTE_STREAM_SPLIT" for name in _SPLIT if name in table},
    ) as writer:
        writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
        writer.add_key_value_metadata(metadata)
    return bytes(sink.getvalue())


def encode_tables(
    fields: Column, keys: Column, units: Column, values: Column, strings: list[str]
) -> list[bytes]:
    present = fields.max(axis=1) != columns.ABSENT
    present[columns.MINUTE] = present[columns.MICROS]  # a minute with no year is negative
    records = {
        name: column for name, column, kept in zip(columns.NAMES, fields, present, strict=True) if kept
    }
    return [
        _parquet(records, {"strings": json.dumps(strings)}),
        _parquet({"key": keys, "unit": units, "value": values}, {}),
    ]


class PartTables:
    """Reads one part's columns as they are asked for."""

    def __init__(self, segment: Segment, part: int) -> None:
        self._segment, self._part = segment, part
        self.blocks = segment.part_blocks(part)
        self._records = self._open("records")
        self._columns: dict[str, Column] = {}

    def _open(self, table: str) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self._segment.table(self._part, table)))

    @cached_property
    def _metrics(self) -> pq.ParquetFile:
        return self._open("metrics")

    @cached_property
    def _present(self) -> set[str]:
        return set(self._records.schema.names)

    @cached_property
    def strings(self) -> list[str]:
        strings: list[str] = json.loads(self._records.metadata.metadata[b"strings"])
        return strings

    def has(self, name: str) -> bool:
        """Whether any record of the part has this field."""
        return name in self._present

    def __getitem__(self, name: str) -> Column:
        """A column of either table."""
        if name not in self._columns:
            if name in columns.NAMES and not self.has(name):
                column = np.broadcast_to(np.int32(columns.ABSENT), len(self["block"]))
            else:
                file = self._records if name in columns.NAMES else self._metrics
                array = file.read([name], use_threads=False).column(0).combine_chunks()
                dtype = np.float64 if name == "value" else np.int32
                column = np.frombuffer(array.buffers()[1] or b"", dtype, len(array))
            self._columns[name] = column
        return self._columns[name]

    @cached_property
    def first_rows(self) -> Column:
        """Each block's first record, and the number of records last."""
        return np.searchsorted(self["block"], np.arange(len(self.blocks) + 1, dtype=np.int32))

    @cached_property
    def first_points(self) -> Column:
        """Each record's first point, and the number of points last."""
        return np.concatenate(([0], np.cumsum(self["points"])))
