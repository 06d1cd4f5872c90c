"""Runs the kernels on strings that belong to no index, and makes tables of what each says by itself."""

import contextlib
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from logsearch.errors import LogsearchError
from logsearch.formats.compiling import compile_formats
from logsearch.formats.files import built_in
from logsearch.indexer.build.builder import usable_cores
from logsearch.indexer.build.extractors.file import Extractor
from logsearch.indexer.build.extractors.running import run_extractors
from logsearch.kernels.loose import read_column
from logsearch.kernels.parse.fields import POINT_COLUMNS
from logsearch.kernels.parse.readings import Readings
from logsearch.kernels.runtime.choosing import choose_engine
from logsearch.kernels.runtime.engine import Array, Engine, Lane
from logsearch.kernels.text.layout import PADDING
from logsearch.runs.arrow_columns import Column, to_arrow
from logsearch.runs.own_tables import READ, own_tables

CHUNK = 8 << 20  # bytes for one thread of the CPU engine


def is_cudf(strings: Any) -> bool:
    return "cudf" in sys.modules and isinstance(strings, sys.modules["cudf"].Series)


def _host_buffers(strings: Any) -> tuple[Column, Column]:
    wrong = "expected a list, a pyarrow array or a cuDF Series of strings"
    if isinstance(strings, str | bytes):
        raise LogsearchError(f"{wrong}, not one string; split it with splitlines()")
    try:
        array = (
            strings
            if isinstance(strings, pa.Array | pa.ChunkedArray)
            else pa.array(strings, pa.large_binary())
        )
        array = array.cast(pa.large_binary()).fill_null(b"")
    except (TypeError, UnicodeError, pa.ArrowException) as error:
        raise LogsearchError(f"{wrong}: {error}") from None
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    _, offsets, text = array.buffers()
    rows = slice(array.offset, array.offset + len(array) + 1)
    return np.frombuffer(text or b"", np.uint8), np.frombuffer(offsets or bytes(8), np.int64)[rows]


def _chunks(offsets: Array, size: int) -> Iterator[tuple[int, int]]:
    first, count = 0, len(offsets) - 1
    while first < count:
        last = int(
            offsets.searchsorted(offsets[first : first + 1] + min(size, int(offsets[-1] - offsets[first])))[0]
        )
        last = count if offsets[last] == offsets[-1] else last
        last = min(max(last, first + 1), first + Lane.most_records * max(size // CHUNK, 1))
        yield first, last
        first = last


def _read(engine: Engine, text: Array, offsets: Array, extractors: list[Extractor]) -> Readings:
    """With every column read, since the lane's memory goes to its next chunk."""
    start, end = int(offsets[0]), int(offsets[-1])
    extract = partial(run_extractors, extractors) if extractors else None
    with engine.lane() as lane:
        padded = lane.scratch("strings text", end - start + PADDING, np.uint8)
        padded[: end - start] = lane.xp.asarray(text[start:end])
        offsets = lane.xp.asarray(offsets).astype(np.int64) - start
        readings = read_column(lane, padded, offsets, compile_formats(built_in()), False, extract)
        for name in (*READ, *POINT_COLUMNS):
            readings[name]
        return readings


def _tables(readings: Readings, first_row: int, latest_minute: int) -> tuple[pa.Table, pa.Table]:
    """A string has the fields of its first statement, and the points of all."""
    fields, metrics = own_tables(readings, latest_minute)
    owners = readings.by_row(np.arange(len(readings.rows_before) - 1)) + first_row
    rows = to_arrow(owners).take(metrics["row"])
    return fields.take(to_arrow(readings.rows_before[:-1])), metrics.set_column(0, "row", rows)


def read_strings(strings: Any, extractors: list[Extractor], requested: str) -> list[pa.Table]:
    """The records table and the metrics table. A stamp with no year is taken to be from the last twelve months."""
    if is_cudf(strings):
        from logsearch.kernels.runtime.cudf_strings import buffers_of

        if requested == "cpu":
            raise LogsearchError(
                "a cuDF Series is read by the GPU engine; pass series.to_arrow() for the CPU's"
            )
        engine = choose_engine("gpu" if requested == "auto" else requested, 0)
        text, offsets = buffers_of(strings)
    else:
        text, offsets = _host_buffers(strings)
        engine = choose_engine(requested, int(offsets[-1] - offsets[0]))
    if empty := len(offsets) < 2:
        text, offsets = np.zeros(0, np.uint8), np.zeros(2, np.int64)
    chunks = list(_chunks(offsets, engine.batch_size(CHUNK, 1)))
    threads = usable_cores() if engine.name == "cpu" else 2
    with contextlib.closing(engine), ThreadPoolExecutor(threads) as pool:
        found = list(
            pool.map(lambda rows: _read(engine, text, offsets[rows[0] : rows[1] + 1], extractors), chunks)
        )
        tomorrow = int(time.time() // 60) + 1440
        parts = list(pool.map(lambda fields, rows: _tables(fields, rows[0], tomorrow), found, chunks))
    return [pa.concat_tables(tables).slice(0, 0 if empty else None) for tables in zip(*parts, strict=True)]
