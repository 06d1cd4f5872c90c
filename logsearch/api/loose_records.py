"""Runs the kernels on strings that belong to no index, and makes tables of what each says by itself."""

import contextlib
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from logsearch.cores import usable_cores
from logsearch.errors import LogsearchError
from logsearch.formats.compiling import compile_formats
from logsearch.formats.files import built_in
from logsearch.indexer.build.extractors.file import Extractor
from logsearch.indexer.build.extractors.running import run_extractors
from logsearch.kernels.loose import read_column
from logsearch.kernels.parse.fields import POINT_COLUMNS
from logsearch.kernels.parse.readings import Readings
from logsearch.kernels.runtime.choosing import choose_engine
from logsearch.kernels.runtime.engine import Array, Engine, Lane
from logsearch.kernels.text.layout import PADDING
from logsearch.runs.metrics.loose import READ, own_tables
from logsearch.tables.arrow_columns import Column, to_arrow

CHUNK = 8 << 20  # bytes for one thread of the CPU engine
_MOST_GPU_THREADS = 8  # each holds a chunk on the device, and then makes its tables


def is_cudf(strings: Any) -> bool:
    return isinstance(strings, getattr(sys.modules.get("cudf"), "Series", ()))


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


class _Chunk(NamedTuple):
    first: int  # row
    end: int
    longest: int  # of its strings, in bytes


def _chunks(offsets: Array, size: int) -> Iterator[_Chunk]:
    first, count = 0, len(offsets) - 1
    while first < count:
        last = int(
            offsets.searchsorted(offsets[first : first + 1] + min(size, int(offsets[-1] - offsets[first])))[0]
        )
        last = count if offsets[last] == offsets[-1] else last
        last = min(max(last, first + 1), first + Lane.most_records * max(size // CHUNK, 1))
        yield _Chunk(first, last, int((offsets[first + 1 : last + 1] - offsets[first:last]).max()))
        first = last


def _readings(lane: Lane, text: Array, offsets: Array, extractors: list[Extractor]) -> Readings:
    """With every column read. `offsets` count from the start of `text`."""
    extract = partial(run_extractors, extractors) if extractors else None
    padded = lane.scratch("strings text", len(text) + PADDING, np.uint8)
    padded[: len(text)], offsets = lane.xp.asarray(text), lane.xp.asarray(offsets)
    readings = read_column(lane, padded, offsets, compile_formats(built_in()), False, extract)
    for name in (*READ, *POINT_COLUMNS):
        readings[name]
    return readings


def _read(
    engine: Engine, text: Array, offsets: Array, chunk: _Chunk, extractors: list[Extractor]
) -> Readings:
    suited = engine.suited_to(chunk.longest)
    with engine.lane() as lane:  # which makes its device this thread's, before a Series is touched
        start, end = int(offsets[chunk.first]), int(offsets[chunk.end])
        text, offsets = text[start:end], offsets[chunk.first : chunk.end + 1].astype(np.int64) - start
        if suited is not engine and not isinstance(text, np.ndarray):
            text, offsets = lane.download(text, offsets)
    with suited.lane() as lane:
        return _readings(lane, text, offsets, extractors)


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
    threads = usable_cores() if engine.name == "cpu" else min(usable_cores(), _MOST_GPU_THREADS)
    tomorrow = int(time.time() // 60) + 1440

    def tables_of(chunk: _Chunk) -> tuple[pa.Table, pa.Table]:
        """At once, since a GPU's fields lie in pinned memory."""
        return _tables(_read(engine, text, offsets, chunk, extractors), chunk.first, tomorrow)

    with contextlib.closing(engine), ThreadPoolExecutor(threads) as pool:
        try:
            parts = list(pool.map(tables_of, _chunks(offsets, engine.batch_size(CHUNK, threads))))
        except MemoryError as error:  # CuPy's OutOfMemoryError is one
            raise LogsearchError(f"out of memory in the {engine.name} engine: {error}") from None
    return [pa.concat_tables(tables).slice(0, 0 if empty else None) for tables in zip(*parts, strict=True)]
